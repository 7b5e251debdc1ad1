"""What a model's statement must pass before it enters memory."""

import math
import re
from itertools import combinations

from afterwit.text.figures import figures
from afterwit.text.tokens import terms
from afterwit.text.unicode import language, plain

_LONGEST = 1000
_NUMBERED = re.compile(r"[A-Za-z\d]*\d[A-Za-z\d]*", re.ASCII)


def degenerate(statement: str) -> bool:
    """Whether it is next to nothing, or a model's loop."""
    words = terms(statement)
    return len(statement) > _LONGEST or len(set(words)) < max(2, len(words) / 3)


def loops(answer: str) -> bool:
    words = terms(answer)
    return len(set(words)) < math.sqrt(len(words)) / 2


def ungrounded(statement: str, given: str, *, sums: bool = False) -> list[str]:
    """Its figures and identifiers that are not given. With `sums`, a sum or a difference of two is given too."""
    amounts = {each.written for each in figures(given) if each.written is not None}
    if sums:
        amounts |= {abs(a + sign * b) for a, b in combinations(sorted(amounts)[:200], 2) for sign in (1, -1)}
    known = _numbered(" ".join([given, *(f"{each:f}".rstrip("0").rstrip(".") for each in amounts)]))
    return sorted(_numbered(statement) - known)


def stays_within(statement: str, source: str, also: str = "") -> bool:
    """Whether its figures and identifiers, and a fair share of its words, are the source's or in `also`.

    A true quote does not make true the sentence that is written beside it.
    """
    given = f"{source}\n{also}"
    if ungrounded(statement, given):
        return False
    words = set(terms(statement))
    return language(statement) != language(source) or len(words & set(terms(given))) >= 0.3 * len(words)


def _numbered(text: str) -> set[str]:
    return {
        each.lower().lstrip("0") or "0" for each in _NUMBERED.findall(re.sub(r"(?<=\d),(?=\d{3})", "", plain(text)))
    }
