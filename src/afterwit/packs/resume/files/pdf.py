"""A PDF as Markdown, column by column, with wrapped lines made whole. A PDF has only letters and their places."""

import io
import logging
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTChar, LTContainer, LTItem
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.psparser import PSLiteral
from pdfminer.utils import decode_text

from afterwit.errors import TooLarge
from afterwit.packs.resume.reader import columns, headings
from afterwit.packs.resume.reader.columns import Box, Row
from afterwit.packs.resume.reader.words import Words
from afterwit.text import glyphs
from afterwit.text.unicode import han_count

_MOST_PAGES = 30
_APART = 0.9  # ems between two boxes
_SPACE = 0.18
_LARGER = 1.12  # than the body's letters, from which a line is a heading of some rank
_HEADINGS_SHARE = 0.15  # of all letters, that one size of heading has at most
_BOLD = re.compile(r"(?i)bold|black|heavy|demi")

logging.getLogger("pdfminer").setLevel(logging.ERROR)  # its remarks name no file


@dataclass(frozen=True)
class _Letter:
    text: str
    left: float
    right: float
    base: float
    size: float
    is_bold: bool


class _Page(PDFPageAggregator):
    """It also notes what a PDF says was typed, where one glyph stands for several characters."""

    def __init__(self, resources: PDFResourceManager) -> None:
        super().__init__(resources)
        self.typed: dict[LTItem, str] = {}
        self._marks: list[tuple[object, int]] = []

    def begin_tag(self, tag: PSLiteral, props: object = None) -> None:
        self._marks.append((props.get("ActualText") if isinstance(props, dict) else None, len(self.cur_item)))

    def end_tag(self) -> None:
        text, start = self._marks.pop() if self._marks else (None, 0)
        if isinstance(text, bytes) and len(self.cur_item) == start + 1:
            self.typed[list(self.cur_item)[start]] = decode_text(text)


def read(raw: bytes) -> str:
    pages = [letters for letters in _pages(raw) if letters]
    if not pages:
        return ""
    body = statistics.median(letter.size for letters in pages for letter in letters)
    sizes = Counter(round(letter.size) for letters in pages for letter in letters)
    rare = (size for size, count in sizes.items() if count < _HEADINGS_SHARE * sizes.total())
    larger = sorted((size for size in rare if size > _LARGER * body), reverse=True)
    rows = [row for letters in pages for row in _rows(letters, body, larger)]
    blocks = columns.in_order(rows, lambda box: headings.is_heading(box.words.text))
    return "\n\n\f\n".join("\n".join(map(_written, block)).strip("\n") for block in blocks) + "\n"


def _pages(raw: bytes) -> Iterator[list[_Letter]]:
    resources = PDFResourceManager()
    device = _Page(resources)
    for number, page in enumerate(PDFPage.get_pages(io.BytesIO(raw))):
        if number == _MOST_PAGES:
            raise TooLarge(f"A resume may have {_MOST_PAGES} pages at most.")
        PDFPageInterpreter(resources, device).process_page(page)
        # Some programs make bold by drawing each letter twice.
        drawn = _letters(device.get_result(), device.typed)
        letters = {(one.text, round(one.left), round(one.base)): one for one in drawn}
        typed = glyphs.table_for("".join(one.text for one in letters.values()))
        yield [replace(one, text=one.text.translate(typed)) for one in letters.values()]


def _letters(item: LTItem, typed: dict[LTItem, str]) -> Iterator[_Letter]:
    if isinstance(item, LTChar):
        is_bold = bool(_BOLD.search(str(item.fontname)))
        yield _Letter(typed.get(item) or item.get_text(), item.x0, item.x1, item.matrix[5], item.size, is_bold)
    elif isinstance(item, LTContainer):
        for child in item:
            yield from _letters(child, typed)


def _rows(letters: list[_Letter], body: float, larger: list[int]) -> Iterator[Row]:
    lines: list[list[_Letter]] = []
    for letter in sorted(letters, key=lambda letter: -letter.base):
        if not lines or lines[-1][0].base - letter.base > 0.4 * body:
            lines.append([])
        lines[-1].append(letter)
    steps = [above[0].base - below[0].base for above, below in pairwise(lines)]
    usual = min((step for step in steps if step >= 1.15 * body), default=body)
    for line, step in zip(lines, [0, *steps], strict=True):
        row = [_box(group, body, larger) for group in _groups(sorted(line, key=lambda letter: letter.left))]
        if row:
            yield from [[], row] if step > max(1.3 * usual, 1.6 * body) else [row]


def _groups(line: list[_Letter]) -> list[list[_Letter]]:
    """Letters that stand together, with a space for each gap between words."""
    groups: list[list[_Letter]] = []
    for letter in (letter for letter in line if letter.text.strip()):
        last = groups[-1][-1] if groups else None
        gap = (letter.left - last.right) / (letter.size or 1) if last else 0
        is_bullet = bool(groups) and columns.BULLET.fullmatch("".join(one.text for one in groups[-1]) + " ")
        if not last or (gap > _APART and not is_bullet):
            groups.append([])
        elif gap > _SPACE:
            groups[-1].append(
                _Letter(" ", last.right, letter.left, last.base, last.size, last.is_bold and letter.is_bold)
            )
        groups[-1].append(letter)
    return groups


def _box(letters: list[_Letter], body: float, larger: list[int]) -> Box:
    size = round(statistics.median(letter.size for letter in letters))
    style = "#" * min(6, larger.index(size) + 1) if size in larger else "plain"
    # Few Chinese fonts have a bold face, so the Latin letters among theirs say nothing.
    han = [one.is_bold for one in letters if han_count(one.text)]
    bold = groupby(letters, lambda one: one.is_bold and (any(han) or not han))
    stretches = (("".join(one.text for one in same), is_bold) for is_bold, same in bold)
    text = "".join(
        f"**{part}**" if is_bold and style == "plain" and part.strip() else part for part, is_bold in stretches
    )
    return Box(Words.of(text), 2 * letters[0].left / body, 2 * letters[-1].right / body, style)


def _written(row: Row) -> str:
    lead = f"{row[0].style} " if row and row[0].style.startswith("#") else ""
    return lead + "\t".join(re.sub(r"\*\*( ?)\*\*", r"\1", box.words.text) for box in row)
