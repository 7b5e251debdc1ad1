"""A resume's text as lines, in the order in which they are read, with its markup set aside."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from afterwit.errors import TooLarge
from afterwit.packs.resume.reader import columns
from afterwit.packs.resume.reader.columns import BULLET, Box, Row
from afterwit.packs.resume.reader.words import Words
from afterwit.text.unicode import HAN, shorten

_LONGEST = 4000  # a line is at most a paragraph, and the patterns for one are not linear
_WIDEST_WRAP = 140  # columns, beyond which a text's lines are its paragraphs
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_RULE = re.compile(r"([-=_*─━—~+] ?){3,}|\|?(?: *:?-+:? *\|)+ *:?-*:? *")
_BOX = re.compile(r"(?:[A-Z&] {1,3}){3,}[A-Z](?!\S)|[^\s](?:[^\s]|[ \xa0\u3000](?!\s))*")
_PAGE_NUMBER = re.compile(r"(?i)page \d{1,2}(?: ?(?:of|/) ?\d{1,2})?|\d ?/ ?\d|第 ?\d+ ?页.{0,8}")
_CELL_END = re.compile(r"(?<!\\)\|")
_BREAK = re.compile(r"(?i)<br ?/?>")
_HASHES = re.compile(r"#+(?: +|(?![\x00-\x7f]))")
# Each group of a match is markup.
_MARKUP = [
    re.compile(rf"(?<![^\s*])[{HAN}](\s+)(?=[{HAN}][:：])"),  # a caption that is spread to the width of others
    re.compile(r"(\[)[^\]]+(\]\((?:mailto|tel):[^)]*\))"),
    re.compile(r"(<)(?:\S+@\S+|https?://\S+)(>)"),
    re.compile(r"(\[)[^\]]+(\])\(\S+\)"),
    *(re.compile(rf"(?<![\\*])({mark})(?=[^\s*]).+?(?<=[^\s\\])({mark})") for mark in (r"\*\*\*", r"\*\*", "__", "`")),
    re.compile(r"(?<![\d\\*])(\*)(?=[^\s*]).+?(?<=[^\s\\])(\*)"),
    re.compile(r"(?<![\w\\])(_)(?=[^\s_])[^_@]+(_)(?!\w)"),
    re.compile(r"(\\)(?:[!-/:-@\[-`{-~]|$)|([\u200b\ufeff])"),
]


@dataclass
class Line:
    """It has several `cells` if they stand apart. `style` says how it is set off. It is the `top` of a column.

    In a table, `cells` may be empty, and a cell may hold lines of its own, which are then its `inner` ones.
    """

    cells: list[Words]
    style: str = ""
    bullet: bool = False
    indent: float = 0
    after_gap: bool = False
    is_top: bool = False
    in_table: bool = False
    inner: list[list["Line"]] = field(default_factory=list)
    label: str | None = None  # the field that its column's caption names
    opens: bool = False  # it is the first cell of a table's row, and so of an entry

    @property
    def words(self) -> Words:
        return Words.joined(self.cells, "\t")

    @property
    def text(self) -> str:
        return "\t".join(cell.text for cell in self.cells if cell)


def lines(text: str, is_heading: Callable[[str], bool], *, is_laid_out: bool) -> list[Line]:
    """In a text that `is_laid_out`, spaces make columns, and a line may have been wrapped."""
    raw = [Words.of(match[1], match.start()) for match in _LINE.finditer(text)]
    for words in raw:
        if len(" ".join(words.text.split())) > _LONGEST:
            raise TooLarge(f"The line {shorten(words.text, 30)!r} is over {_LONGEST:,} characters, which is the limit.")
    found: list[Line] = []
    for is_table, group in groupby(raw, lambda words: words.text.lstrip().startswith("|")):
        own = list(group)
        read = _table(own) if is_table else _prose(own, is_heading, is_laid_out)
        found += [replace(line, after_gap=True) if not at else line for at, line in enumerate(read)]
    return [line for line in found if not _PAGE_NUMBER.fullmatch(line.text)]  # which stays in the text


def _table(raw: list[Words]) -> Iterator[Line]:
    for words in (words.strip() for words in raw if not _RULE.fullmatch(words.text.strip())):
        cells = list(words.cut_at(match.span() for match in _CELL_END.finditer(words.text)))[1:]
        inner = [_in_cell(cell) for cell in (cells[:-1] if cells and not cells[-1] else cells)]
        if any(inner):
            firsts = [Words.joined((line.words for line in own), " ") for own in inner]
            yield Line(firsts, in_table=True, inner=inner)


def _in_cell(cell: Words) -> list[Line]:
    parts = cell.cut_at(match.span() for match in _BREAK.finditer(cell.text))
    return list(_read([_boxes(part) for part in parts]))


def _prose(raw: list[Words], is_heading: Callable[[str], bool], is_laid_out: bool) -> Iterator[Line]:
    rows = list(map(_boxes, raw))
    if not is_laid_out:  # a form feed stands where a PDF's next column starts
        tops = [at for at, words in enumerate(raw) if words.text == "\f"]
        for first, last in pairwise([0, *tops, len(rows)]):
            yield from (replace(line, is_top=bool(first) and not at) for at, line in enumerate(_read(rows[first:last])))
        return
    ends = sorted(row[-1].right for row in rows if row)
    # Where a text was wrapped, several lines end near its margin.
    is_wrapped = len(ends) > 3 and 50 < ends[-1] <= _WIDEST_WRAP and ends[-3] > 0.9 * ends[-1]
    blocks = columns.in_order(rows, lambda box: is_heading(_unmarked(box.words).text), may_wrap=is_wrapped)
    for number, block in enumerate(blocks):
        for at, line in enumerate(_read(block)):
            yield replace(line, is_top=not at and 0 < number < len(blocks) and len(blocks) > 1)


def _boxes(words: Words) -> Row:
    def column(at: int) -> int:
        return sum(1 + (unicodedata.east_asian_width(mark) in "WF") for mark in words.text[:at].expandtabs())

    spans = [match.span() for match in _BOX.finditer(words.text)]
    # A bullet belongs to what follows it, however far off.
    if len(spans) > 1 and BULLET.fullmatch(words.text[slice(*spans[0])] + " "):
        spans[:2] = [(spans[0][0], spans[1][1])]
    return [Box(words[start:end], column(start), column(end)) for start, end in spans]


def _read(rows: list[Row]) -> Iterator[Line]:
    after_gap = True
    for row, below in pairwise([*rows, []]):
        boxes = [box for box in row if not _RULE.fullmatch(box.words.text)]
        is_underlined = any(re.fullmatch(r"[-=─━]{3,}", box.words.text) for box in below[:1])
        # What stands beside a bullet, such as a date in the margin, is no part of it.
        starts = [at for at, box in enumerate(boxes) if not at or BULLET.match(box.words.text)]
        for first, last in pairwise([*starts, len(boxes)]):
            if line := _line(boxes[first:last], is_underlined):
                yield replace(line, after_gap=after_gap and not first)
        after_gap = not boxes


def _line(boxes: Row, is_underlined: bool) -> Line | None:
    first = boxes[0].words.strip("\ufeff")
    bullet = BULLET.match(first.text.replace("\t", " "))
    first = first[bullet.end() :].strip() if bullet else first
    hashes = _HASHES.match(first.text)
    first = first[hashes.end() :] if hashes else first
    style = (
        hashes[0].strip() if hashes else "_" if is_underlined else "*" if first.text.startswith(("**", "__")) else ""
    )
    words = _unmarked(Words.joined([first, *(box.words for box in boxes[1:])], "\t"))
    inner = BULLET.match(words.text) if style else None  # a number or a dot, in bold with its line
    cells = words[inner.end() if inner else 0 :].split(re.compile("\t"))
    return Line(cells, style, bool(bullet), boxes[0].left) if any(cell.has_word for cell in cells) else None


def _unmarked(words: Words) -> Words:
    for pattern in _MARKUP:
        matches = pattern.finditer(words.text)
        words = words.without(match.span(group) for match in matches for group in range(1, pattern.groups + 1))
    return words.strip()
