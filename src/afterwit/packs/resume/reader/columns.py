"""Puts the words of a page in the order in which they are read: by column, and with wrapped lines whole."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from afterwit.packs.resume import months
from afterwit.packs.resume.reader import kinds, names
from afterwit.packs.resume.reader.words import Words

BULLET = re.compile(
    r"(?:[-*+>–] +|[•●▪◦·○‣✓➢◆■\uf0b7\uf0a7] *|-(?=[^\x00-\x7f])|\d\d?[.)] +|\d\d?、|[(（]\d\d?[)）] *)"
)
_FIRST_WORD = re.compile(r"[!-~]+|.[，。；、）]?")
_CAPTION = re.compile(r"\**[^\x00-\x7f]{2,6}:|\**[A-Z][A-Za-z &]{2,24}:\**$|Page \d")
_SENTENCE = re.compile(r"[.。]|[a-z]{4} [a-z]+ [a-z]|[^\x00-\x7f],")
_LEAST_ROWS = 5  # of a column
_SLACK = 1.5  # characters, by which a line may seem to have had room


@dataclass(frozen=True)
class Box:
    """Words that stand together on a line. Widths are in half ems, so that a letter of plain text takes one."""

    words: Words
    left: float
    right: float
    style: str = ""
    last_right: float | None = None  # where its last line ends, if it has several


Row = list[Box]  # an empty one is a blank line
IsHeading = Callable[[Box], bool]


def in_order(rows: list[Row], is_heading: IsHeading, *, may_wrap: bool = True) -> list[list[Row]]:
    """The blocks of rows to read, one after another. The narrower of two columns is first, so the wider can run on."""
    if not (split := _gutter(rows, is_heading)):
        return [_unwrapped(rows, is_heading, may_wrap=may_wrap)]
    gutter, first, last = split
    sides = _sides(rows[first:last], gutter)
    narrow, wide = sorted(sides, key=_width)
    blocks = [rows[:first], narrow, wide, rows[last:]]
    return [_unwrapped(_tight(block) if block in sides else block, is_heading) for block in blocks if any(block)]


def _tight(rows: list[Row]) -> list[Row]:
    """On a page, the other column's lines fall between this one's, and are no blank lines of its own."""
    return [row for row in rows if row] if any(box.style for row in rows for box in row) else rows


def _width(rows: list[Row]) -> float:
    boxes = [box for row in rows for box in row]
    return max(box.right for box in boxes) - min(box.left for box in boxes)


def _gutter(rows: list[Row], is_heading: IsHeading) -> tuple[float, int, int] | None:
    """Where two columns part, and their rows."""
    starts = Counter(round(box.left) for row in rows for box in row)
    best = None
    for start in sorted(start for start, count in starts.items() if count > 1):
        gutter = start - 1
        crossed = [at for at, row in enumerate(rows) if any(box.left < gutter < box.right for box in row)]
        for before, last in zip([-1, *crossed], [*crossed, len(rows)], strict=True):
            sides = _sides(rows[before + 1 : last], gutter)
            is_table = all(sum(len(row) > 1 for row in side) > 2 for side in sides)
            if not is_table and all(_is_column(side, is_heading) for side in sides):
                found = (sum(len(row) for side in sides for row in side), gutter, before + 1, last)
                best = max(best or found, found, key=lambda candidate: candidate[0])
    return best[1:] if best else None


def _sides(rows: list[Row], gutter: float) -> list[list[Row]]:
    return [[[box for box in row if (box.left >= gutter) == is_right] for row in rows] for is_right in (False, True)]


def _is_column(rows: list[Row], is_heading: IsHeading) -> bool:
    """It has headings and text of its own, unlike dates or captions that stand beside their text, or a table."""
    filled = [row for row in rows if row]
    if len(filled) < _LEAST_ROWS or any(len(row) > 2 for row in filled):
        return False
    margin = min(row[0].left for row in filled)
    headings = [row[0] for row in filled if row[0].left - margin < 4 and is_heading(row[0])]
    texts = [row[0].words.text.strip("*") for row in filled if row[0] not in headings]
    beside = [text for text in texts if names.label(text) or (len(text) < 25 and months.find(text))]
    return bool(headings) and len(headings) + len(beside) < 0.6 * len(filled)


def _unwrapped(rows: list[Row], is_heading: IsHeading, *, may_wrap: bool = True) -> list[Row]:
    page = _Page(rows, is_heading)
    kept: list[Row] = []
    for row in rows:
        above = kept[-1] if kept else []
        places = [_place_above(box, above) for box in row]
        # In a table, a new row's cell also stands under a full one. So all of its cells must go on.
        goes_on = may_wrap and all(
            at is not None and page.goes_on(above, at, box) for at, box in zip(places, row, strict=True)
        )
        is_within_row = may_wrap and len(above) > 2 and 0 not in places
        rest = []
        for box, at in zip(row, places, strict=True):
            if at is not None and (
                goes_on or _is_cut(above[at], box) or (is_within_row and page.goes_on(above, at, box))
            ):
                above[at] = replace(above[at], words=above[at].words.wrapped_into(box.words), last_right=box.right)
            else:
                rest.append(box)
        if rest or not row:
            kept.append(rest)
    return kept


def _is_cut(upper: Box, box: Box) -> bool:
    """Whether the line's end falls within an address or a span of dates."""
    if upper.words.is_cut_address(box.words):
        return True
    dates = months.find(upper.words.wrapped_into(box.words).text)
    return bool(dates and dates.match.start() < len(upper.words) < dates.match.end() and dates.end)


def _place_above(box: Box, above: Row) -> int | None:
    """The box that it stands under, or whose text it does after a bullet."""
    for at, other in enumerate(above):
        hang = 4 if BULLET.match(other.words.text) else 0.6
        if -0.6 < box.left - other.left <= hang:
            return at
    return None


class _Page:
    def __init__(self, rows: list[Row], is_heading: IsHeading) -> None:
        self._is_heading = is_heading
        self._margin = max((box.right for row in rows for box in row), default=0)
        # A table's column starts in one place, however long the text before it.
        gaps = {(round(box.left), round(before.right)) for row in rows for before, box in pairwise(row)}
        self._columns = {left for left, count in Counter(left for left, _ in gaps).items() if count > 1}

    def goes_on(self, above: Row, at: int, box: Box) -> bool:
        """Whether its first word would not have fitted on the line above."""
        upper, text = above[at], box.words.text
        if _is_cut(upper, box):
            return True
        limit = above[at + 1].left if above[at + 1 :] else self._margin
        if above[at + 1 :] and (round(limit) not in self._columns or box.right > limit):
            return False
        if not (first := _FIRST_WORD.match(text)) or self._starts_anew(upper, box):
            return False
        needed = (box.right - box.left) * (len(first[0]) + 1) / len(text)
        return (upper.last_right or upper.right) + needed + _SLACK + 2 * bool(above[at + 1 :]) > limit

    def _starts_anew(self, upper: Box, box: Box) -> bool:
        before, text = upper.words.plain, box.words.plain
        if not (upper.words.has_word and box.words.has_word) or BULLET.match(text) or _CAPTION.match(text):
            return True
        if upper.style != box.style or self._is_heading(box) or self._is_heading(upper):
            return True
        if before.endswith("**") != text.startswith("**") and before.startswith("**") == before.endswith("**"):
            return True
        dated, own = months.find(before), months.find(text)
        if dated and dated.end and not text[0].islower() and len(text) > 1:
            return bool(own and own.end) or len(before) - len(dated.match[0]) < 25
        if before.endswith((".", "。")):
            return box.left - upper.left < 1 and (bool(own) or not _SENTENCE.search(text))
        return len(before) < 30 and len(text) > 1 and not before.endswith(",") and kinds.chance(text, "place") > 0.7
