"""How one text differs from another, word by word."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from afterwit.text.unicode import HAN

_TOKEN = re.compile(rf"[^\W{HAN}]+|.", re.DOTALL)


class Splice(NamedTuple):
    """`text` takes the place of what is between `start` and `end`."""

    start: int
    end: int
    text: str


def between(old: str, new: str) -> list[Splice]:
    """Changes that only a space or a mark keeps apart are one."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    at = [0, *accumulate(map(len, before))]
    found: list[Splice] = []
    for kind, first, last, start, end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        splice = Splice(at[first], at[last], "".join(after[start:end]))
        if found and len(gap := old[found[-1].end : splice.start]) == 1 and not gap.isalnum() and gap != "\n":
            earlier = found.pop()
            splice = Splice(earlier.start, splice.end, earlier.text + gap + splice.text)
        found.append(splice)
    return found


def applied(text: str, splices: Iterable[Splice]) -> str:
    """They must not overlap. Those at one place keep their order."""
    parts, at = [], 0
    for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
        parts += [text[at:start], new]
        at = max(at, end)
    return "".join([*parts, text[at:]])


def rebased(old: str, new: str, now: str) -> str:
    """`now`, with the change that made `new` of `old`. What that changed in words which are gone is left out."""
    since = between(old, now)
    moved = []
    for start, end, text in between(old, new):
        if not any(other.start < end and start < other.end for other in since):
            shift = sum(len(other.text) - (other.end - other.start) for other in since if other.end <= start)
            moved.append(Splice(start + shift, end + shift, text))
    return applied(now, moved)
