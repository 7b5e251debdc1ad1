"""Splits a CSV file or an Excel workbook into rows, each with its line. A title may stand above the header."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from afterwit.errors import InvalidInput, TooLarge
from afterwit.text.unicode import shorten
from afterwit.traces.readers import fields
from afterwit.traces.readers.rows import Row, Sheet

_DELIMITERS = ",;\t|，"
_HEAD_ROWS = 30  # among which the header is looked for
_LONGEST_NAME = 200
_MOST_COLUMNS = 1000  # of a sheet, whose one stray cell would otherwise make each row 16,384 wide
_SAMPLE_LINES = 2000  # that show the delimiter
_FORMAT_MARKS = re.compile(r'\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].|["\\]')  # all but a currency's sign is layout
_UNIT = re.compile(r"[%$£¥￥€₹₩]|[^\W\dE_]")

csv.field_size_limit(2**31 - 1)


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    place: int  # among the lines that are not blank


def header_in(lines: list[str], *, known_only: bool) -> Header | None:
    """By the names in it, or else by its shape: the delimiter is the one that makes most rows equally wide."""
    for place, line in enumerate(lines[:_HEAD_ROWS]):
        for delimiter in _DELIMITERS:
            names = _cells(line, delimiter)
            if len(names) > 1 and _names_a_run(names):
                return Header(names, delimiter, place)
    if known_only:
        return None
    delimiter = max(_DELIMITERS, key=lambda delimiter: _evenness(lines, delimiter))
    records = [_cells(line, delimiter) for line in lines[:_HEAD_ROWS]]
    width = _evenness(lines, delimiter)[1]
    found = header_place([cells if len(cells) >= width - 1 else [] for cells in records])
    return None if found is None else Header(records[found], delimiter, found)


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _names_a_run(names: list[str]) -> bool:
    known = fields.match(tuple(names)).keys() if max(map(len, names), default=0) <= _LONGEST_NAME else set()
    return {"input", "output"} <= known or "messages" in known or {"speaker", "text"} <= known


def _evenness(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(cells) for cells in records if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def header_place(records: list[list[str]]) -> int | None:
    """The first row that is about as full as any. A title fills a cell or two."""
    filled = [sum(map(bool, cells)) for cells in records]
    least = max(2, max(filled, default=0) * 0.6)
    return next((place for place, count in enumerate(filled) if count >= least), None)


def from_csv(text: Iterable[str], header: Header) -> Iterator[Row]:
    columns = _Columns(header.names)
    lines = enumerate(text, 1)
    deque(islice((line for _, line in lines if not line.isspace()), header.place + 1), maxlen=0)
    for number, cells in _records(lines, header.delimiter):
        if cells is None:
            yield Row(number, problem="a quote is opened and never closed")
        elif any(cells[len(header.names) :]):
            extra = f"it has {len(cells)} cells under {len(header.names)} columns"
            yield Row(number, problem=f"{extra}; put quotes around text that holds {header.delimiter!r}")
        elif any(cells) and len(cells) < columns.fewest_cells:
            yield Row(number, problem=f"it has only {len(cells)} of {len(header.names)} cells")
        else:
            yield from columns.row(number, cells)


def _records(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line and its cells, which are None if a quote is left open."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def take() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, None):
            if taken or not line[1].isspace():
                taken.append(line)
                yield line[1]

    while True:
        taken.clear()
        try:
            cells = next(csv.reader(take(), delimiter=delimiter, skipinitialspace=True, strict=True), None)
        except csv.Error:
            # Text or a space after a closing quote is harmless on one line. Across lines, a stray
            # quote has swallowed other rows, so reading starts again at the next line.
            (number, first), *swallowed = taken
            again.extendleft(reversed(swallowed))
            yield number, None if first.count('"') % 2 else _cells(first, delimiter)
            continue
        if cells is None:
            return
        yield taken[0][0], [cell.strip() for cell in cells]


class _Columns:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        for name, count in Counter(names).items():
            if count > 1 and fields.match((name,)):
                raise InvalidInput(f"has two columns named {name!r}. Rename one.")
        known = fields.match(tuple(names))
        self.fewest_cells = 1 + max(known.get("input", 0), known.get("output", 0))

    def row(self, number: int, cells: list[str]) -> Iterator[Row]:
        """Nothing for a blank row, or for the header again."""
        if any(cells) and cells[: len(self.names)] != self.names:
            yield Row(number, {name: cell for name, cell in zip(self.names, cells, strict=False) if cell})


def csv_records(text: str) -> Iterator[tuple[int, list[str] | None]]:
    """Every row, with its line, of a file that is no log. Its cells are None if a quote is left open."""
    lines = io.StringIO(text).readlines()
    delimiter = max(_DELIMITERS, key=lambda delimiter: _evenness(lines[:_SAMPLE_LINES], delimiter))
    return _records(enumerate(lines, 1), delimiter)


def from_workbook(stream: IO[bytes], most: int) -> Iterator[Sheet]:
    """Each visible sheet that has a header."""
    with visible_sheets(stream, most) as visible:
        for sheet in visible:
            records = sheet_records(sheet)
            head = list(islice(records, _HEAD_ROWS))
            named = (place for place, (_, cells) in enumerate(head) if _names_a_run(cells))
            place = next(named, header_place([cells for _, cells in head]))
            if place is not None:
                columns = _Columns(head[place][1])
                rows = (row for record in chain(head[place + 1 :], records) for row in columns.row(*record))
                yield Sheet(rows, columns.names, sheet.title if len(visible) > 1 else None)


@contextmanager
def visible_sheets(stream: IO[bytes], most: int) -> Iterator[list[Any]]:
    import openpyxl  # which is slow to import

    try:
        if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > most:
            raise TooLarge(f"is over {most / 2**20:g} MB once unzipped.")
        with warnings.catch_warnings(action="ignore"):  # of styles and the like, which are not read
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    except TooLarge:
        raise
    except Exception as error:  # the library has many kinds
        raise InvalidInput(
            f"is a zip file, but no Excel workbook that can be read: {shorten(str(error), 160)}"
        ) from None
    with closing(book):
        yield [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]


def sheet_records(sheet: Any, *, with_units: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their numbers."""
    sheet.reset_dimensions()  # some programs write them wrongly
    try:
        for number, values in enumerate(sheet.iter_rows(values_only=not with_units), 1):
            cells = list(map(_with_unit if with_units else _cell_text, values[:_MOST_COLUMNS]))
            if any(cells):
                yield number, cells
    except Exception as error:
        raise InvalidInput(
            f"is a zip file, but no Excel workbook that can be read: {shorten(str(error), 160)}"
        ) from None


def _with_unit(cell: Any) -> str:
    """Excel stores 15% as 0.15, and $6 as 6. The rest is in the cell's format."""
    if type(cell.value) not in (int, float):
        return _cell_text(cell.value)
    form = (cell.number_format or "").partition(";")[0]
    before, *_, after = re.split(r"[0#?][0#?,.]*|General|$", _FORMAT_MARKS.sub(r"\1", form), maxsplit=1)
    scale = 100 if "%" in re.sub(r'"[^"]*"', "", form) else 1
    number = f"{cell.value * scale:.15g}".zfill(len(form) if set(form) == {"0"} else 0)
    return f"{before}{number}{after}".strip() if _UNIT.search(before + after) else number


def _cell_text(value: Any) -> str:
    """As a person sees it. Excel makes a time of an answer such as 19:30."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, time):
        return value.isoformat("seconds" if value.second else "minutes")
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return "" if value is None else str(value).replace("_x000D_", "").strip()  # as Excel stores a carriage return
