"""A CSV file or a workbook. Questions and answers give a part for each row, and any other sheet is a table."""

import io
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from afterwit.errors import InvalidInput
from afterwit.loading import page_dates
from afterwit.loading.page import Page, Part, answer_row
from afterwit.memory.retain import files
from afterwit.runtime import limits
from afterwit.text.unicode import shorten
from afterwit.traces.readers import fields, tables

_HEAD_ROWS = 30
_SIMILAR = re.compile(
    r"^(?:similar|alternat|other|related|extended|sample|example).*(?:question|wording|phras)|questionvariant"
    r"|^(?:variant|variation|paraphrase|synonym|utterance)|(?:相似|相近|类似|扩展|其他|同义)问|^问法"
)
_QUESTION = re.compile(r"(?:^(?:q|faq|query|问|问法)|questions?|(?:问题|問題|提问|问句|标准问法?)(?:描述|标题|名称)?)$")
_ANSWER = re.compile(r"(?:^(?:a|答)|answers?|reply|response|答案|回答|回复|回覆|答复|解答|话术)$")
# These ask and answer only in a pair.
_TROUBLE = re.compile(r"^(?:problem|issue|symptom|故障|故障现象|现象)$")
_REMEDY = re.compile(r"^(?:solution|resolution|解决方[案法]|解决办法|处理方[法式])$")
_QUALIFIER = re.compile(r"[(/\[【].*|(?:text|content|body|内容|\d|en|zh|cn)+$")
# Columns for those who keep the sheet. The others say what a row is about, as a category or a plan does.
_BOOKKEEPING = re.compile(
    r"id$|^no$|number|status|state|author|owner|editor|by$|date|time|created|updated|url|link|source|views|count|note"
    r"|comment|remark|tags|keyword|enabled|序号|编号|状态|[人者]$|时间|日期|链接|来源|次数|备注|标签|关键[词字]|启用"
)
_UNNAMED = re.compile(r"(?:Sheet|工作表) ?\d*")
_LONGEST_LABEL = 60
_ASKING_SHARE = 0.6  # of a column's cells, for it to hold questions whatever its name
_NEXT_WORDING = re.compile(r"\s*(?:\n|\|+|[;；]|##+|(?<=[?？]))\s*")
_MOST_ROWS_NAMED = 10
_OUR_NAMES = ("row", "sheet", "category", "source", "title", "format", "date", "address", "lesson")


class Record(NamedTuple):
    number: int
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass
class _Layout:
    """Which columns hold what. A sheet in two languages has two `pairs` of a question and its answers."""

    names: list[str]
    pairs: list[tuple[int, list[int]]]
    similar: list[int] = field(default_factory=list)

    def others(self, record: Record) -> dict[str, str]:
        used = {*self.similar, *(column for question, answers in self.pairs for column in (question, *answers))}
        return {name: record.at(at) for at, name in enumerate(self.names) if at not in used and name and record.at(at)}


@dataclass
class _Entry:
    record: Record
    questions: list[str]
    answer: str


def from_csv(name: str, text: str, title: str) -> Page:
    records = []
    inner_lines = 0  # the owner sees rows in a spreadsheet, and a cell may have several lines
    for number, cells in tables.csv_records(text.removeprefix(_separator_line(text))):
        if cells is None:
            raise InvalidInput(f"Cannot read {name}: a quote is opened on line {number} and never closed.")
        if any(cells):
            records.append(Record(number - inner_lines, cells))
        inner_lines += sum(cell.count("\n") for cell in cells)
    return _page(name, {"": records}, title, "csv")


def _separator_line(text: str) -> str:
    """Excel's own first line, without its end, so that the lines keep their numbers."""
    line = re.match(r"sep=.(?=\n)", text)
    return line[0] if line else ""


def from_workbook(name: str, raw: bytes, title: str) -> Page:
    try:
        with tables.visible_sheets(io.BytesIO(raw), limits.UNZIPPED_FILE) as visible:
            read = {
                sheet.title: [Record(*row) for row in tables.sheet_records(sheet, with_units=True)] for sheet in visible
            }
    except InvalidInput as error:
        why = shorten(str(error.__context__ or error), 160)
        raise type(error)(f"Cannot read {name} as XLSX: {why}") from None
    filled = {sheet: records for sheet, records in read.items() if records}
    return _page(name, {"": next(iter(filled.values()))} if len(filled) == 1 else filled, title, "xlsx")


def _page(name: str, sheets: dict[str, list[Record]], title: str, format: str) -> Page:
    page = Page([], title, format)
    captions = []
    for sheet, records in sheets.items():
        start, layout = _layout(records)
        above = [" ".join(filter(None, record.cells)) for record in records[:start]]
        captions += above
        if not layout:
            table = _table(records[start:])
            page.parts.append(Part("\n\n".join(filter(None, [sheet and f"## {sheet}", *above, table])) + "\n"))
            continue
        body = records[start + bool(layout.names) :]
        if format == "csv":
            _check_widths(name, layout, body)
        entries = [entry for pair in layout.pairs for entry in _entries(layout, body, *pair)]
        entries.sort(key=lambda entry: entry.record.number)
        page.parts += [_part(entry, layout, sheet) for entry in entries if entry.questions and entry.answer]
        if halves := sorted({entry.record.number for entry in entries if not (entry.questions and entry.answer)}):
            rows = ", ".join(map(str, halves[:_MOST_ROWS_NAMED])) + ("…" if halves[_MOST_ROWS_NAMED:] else "")
            place = f"{name} ({sheet})" if sheet else name
            page.notices.append(f"{place}: rows with no question or no answer were left out: {rows}.")
    page.day = page_dates.own_date("\n".join(captions))
    return page


def _table(records: list[Record]) -> str:
    if all(len(record.cells) == 1 for record in records):
        return "\n\n".join(record.cells[0] for record in records)
    records = _with_one_header(records)
    columns = sorted({at for record in records for at, cell in enumerate(record.cells) if cell})
    return files.markdown_table([[record.at(at).replace("|", "\\|") for at in columns] for record in records])


def _with_one_header(records: list[Record]) -> list[Record]:
    """Names of groups may stand above the columns' own, each in the first cell that it covers."""
    if len(records) < 3:
        return records
    groups, names, *rows = records
    has_gaps = any(name and not groups.at(at) for at, name in enumerate(names.cells) if at)
    if not has_gaps or any(map(str.isdigit, "".join(names.cells))):
        return records
    group = ""
    joined = []
    for at in range(max(len(groups.cells), len(names.cells))):
        group = groups.at(at) or group
        joined.append(f"{group} {names.at(at)}".strip())
    return [Record(groups.number, joined), *rows]


def _layout(records: list[Record]) -> tuple[int, _Layout | None]:
    """The place of the header, and its columns if the sheet is of questions and answers."""
    head = [record.cells for record in records[:_HEAD_ROWS]]
    for place, names in enumerate(head):
        if layout := _named(names, _QUESTION, _ANSWER) or _named(names, _TROUBLE, _REMEDY):
            return place, layout
    start = tables.header_place(head) or 0
    body = records[start:]
    for column in range(len(head[start]) - 1 if head else 0):
        asking = [record.at(column).endswith(("?", "？")) for record in body]
        rows = asking[0 if asking[0] else 1 :]
        # With more columns after it, a question heads a row of a comparison.
        is_last_pair = not any(any(record.cells[column + 2 :]) for record in body)
        if rows and is_last_pair and sum(rows) >= _ASKING_SHARE * len(rows):
            return start, _Layout([] if asking[0] else head[start], [(column, [column + 1])])
    return start, None


def _named(names: list[str], asks: re.Pattern[str], answers: re.Pattern[str]) -> _Layout | None:
    stems = {at: _QUALIFIER.sub("", fields.fold(name)) for at, name in enumerate(names) if len(name) <= _LONGEST_LABEL}
    similar = [at for at, stem in stems.items() if _SIMILAR.search(stem)]
    asking = [at for at, stem in stems.items() if asks.search(stem) and at not in similar]
    answering = [at for at, stem in stems.items() if answers.search(stem) or (asking and _REMEDY.search(stem))]
    if not (asking and answering):
        return None
    if len(asking) == len(answering):
        return _Layout(
            names, [(question, [answer]) for question, answer in zip(asking, answering, strict=True)], similar
        )
    return _Layout(names, [(asking[0], answering)], [*asking[1:], *similar])


def _check_widths(name: str, layout: _Layout, body: list[Record]) -> None:
    """An answer that a bare comma has cut in two would otherwise lose its end."""
    for record in body:
        if layout.names and any(record.cells[len(layout.names) :]):
            raise InvalidInput(
                f"Cannot read {name}: row {record.number} has more cells than the header. "
                "Put quotes around text that holds the delimiter."
            )


def _entries(layout: _Layout, body: list[Record], question: int, answers: list[int]) -> list[_Entry]:
    """A row with no question goes on from the one above, as under a merged cell."""
    entries: list[_Entry] = []
    for record in body:
        if record.cells == layout.names:
            continue
        asked = record.at(question)
        similar = [wording for at in layout.similar for wording in _NEXT_WORDING.split(record.at(at)) if wording]
        given = [
            (f"{layout.names[at]}: " if len(answers) > 1 else "") + record.at(at) for at in answers if record.at(at)
        ]
        if asked or (given and not entries):
            entries.append(_Entry(record, [asked, *similar] if asked else [], "\n".join(given)))
        elif entries and not (given and layout.others(record)):
            entries[-1].questions += similar
            entries[-1].answer = "\n".join([entries[-1].answer, *given]).strip()
        elif given:  # another answer to the same question, for another plan or region
            entries.append(_Entry(record, [*entries[-1].questions[:1], *similar], "\n".join(given)))
    return entries


def _part(entry: _Entry, layout: _Layout, sheet: str) -> Part:
    others = layout.others(entry.record)
    topic = "" if _UNNAMED.fullmatch(sheet) else sheet
    folded = {fields.fold(name): value for name, value in others.items()}
    labels = [value for name, value in folded.items() if not _BOOKKEEPING.search(name) and _is_label(value)]
    part = answer_row(entry.record.number, entry.questions, entry.answer, others)
    ours = {"row": part.metadata["row"], "sheet": sheet, "category": " > ".join(filter(None, [topic, *labels]))}
    part.metadata = {name: value for name, value in others.items() if name not in _OUR_NAMES}
    part.metadata |= {name: value for name, value in ours.items() if value}
    part.day = page_dates.own_date("", {name: folded[name] for name in page_dates.UPDATE_FIELDS if name in folded})
    return part


def _is_label(value: str) -> bool:
    return len(value) <= _LONGEST_LABEL and any(map(str.isalpha, value))
