"""Places in a page's Markdown: whole sentences, where an addition goes, and the words that an edit changes."""

import re
from itertools import pairwise

from afterwit.text.sentences import Offsets, sentences
from afterwit.text.unicode import HAN

_BLOCK = r"[^\S\n]*(?:[#|>]|[-*+•]\s|\d{1,2}(?:[.)]\s|、)|```|[-=]{3}|(?:\*\*)?[QA问答][:：])"
_STARTS_BLOCK = re.compile(_BLOCK)
_IS_ONE_LINE = re.compile(r"\s*(?:[#|]|```|[-=]{3})")
_ENDS = re.compile(r"""[.!?:。！？：|][*_"'”’）)\]]*\s*$|\*\*$| {2}$""")
_GOES_ON = re.compile(r"\s*[a-z(]")
_LABEL = re.compile(r"[^:：\n]{1,30}(?:: |：)")
_FULL_LINE = 50  # columns, from which a line that does not end its sentence has been wrapped
_HEADING = re.compile(r"^(#{1,6}) +(.*\S)", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_TOKEN = re.compile(rf"\d+(?:[.,:]\d+)*|[^\W\d_{HAN}]+|\s+|.", re.DOTALL)


def of_passage(text: str) -> str:
    """Without the fields of its record, which stand on a line below it."""
    return text.partition("\n\t{")[0]


def unwrapped(text: str) -> str:
    """With a space for each line break inside a sentence, so that offsets hold."""
    lines = text.split("\n")
    joints = [" " if _is_wrapped(line, following) else "\n" for line, following in pairwise(lines)]
    return "".join(line + joint for line, joint in zip(lines, [*joints, ""], strict=True))


def _is_wrapped(line: str, following: str) -> bool:
    if not (line.strip() and following.strip()) or _IS_ONE_LINE.match(line) or _STARTS_BLOCK.match(following):
        return False
    columns = len(line) + len(re.findall(f"[{HAN}]", line))
    is_full = columns >= _FULL_LINE and not _LABEL.match(following)
    return not _ENDS.search(line) and (is_full or bool(_GOES_ON.match(following)))


def whole_sentences(text: str) -> list[Offsets]:
    """A sentence may be wrapped over lines, and a table's row is one."""
    flat = unwrapped(text)
    rows = [row.span(1) for row in re.finditer(r"^[^\S\n]*(\|.*\S)", flat, re.MULTILINE)]
    prose = [span for span in sentences(flat) if not any(start <= span[0] < end for start, end in rows)]
    return sorted(rows + prose)


def widened(text: str, start: int, end: int) -> Offsets:
    """To the ends of the sentences that it touches."""
    first = max(0, text.rfind("\n\n", 0, start))
    last = paragraph_end(text, end)
    spans = [(first + opening, first + closing) for opening, closing in whole_sentences(text[first:last])]
    touched = [span for span in spans if span[0] < end and start < span[1]]
    return (touched[0][0], touched[-1][1]) if touched else (start, end)


def paragraph_end(text: str, at: int) -> int:
    blank = _BLANK_LINE.search(text, at)
    return blank.start() if blank else max(at, len(text.rstrip()))


def section_end(text: str, heading: str | None) -> tuple[int, int]:
    """Where the text under a heading ends, and that heading's level. With no such heading it is the whole page."""
    headings = list(_HEADING.finditer(text))
    trail = (heading or "").split(" > ")
    named = [found for title in reversed(trail) for found in headings if found[2].strip("# ") == title]
    level = len(named[0][1]) if named else 1
    later = [found for found in headings if named and found.start() > named[0].start() and len(found[1]) <= level]
    return len(text[: later[0].start() if later else len(text)].rstrip()), level


def table_header(text: str, at: int) -> str:
    """The first row of the table that this place is in."""
    above = re.search(r"(?:^[^\S\n]*\|.*\n)+[^\S\n]*\Z", text[max(0, at - 20_000) : at], re.MULTILINE)
    return above[0].strip().partition("\n")[0] if above else ""


def changed_words(old: str, new: str) -> tuple[int, int, str]:
    """The stretch of `old` that differs, in whole words, and what takes its place."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    same_start = _alike(before, after)
    same_end = _alike(before[same_start:][::-1], after[same_start:][::-1])
    start = len("".join(before[:same_start]))
    kept = len("".join(before[len(before) - same_end :]))
    return start, len(old) - kept, new[start : len(new) - kept]


def _alike(one: list[str], other: list[str]) -> int:
    """How many they start with."""
    differing = (at for at, (own, theirs) in enumerate(zip(one, other, strict=False)) if own != theirs)
    return next(differing, min(len(one), len(other)))
