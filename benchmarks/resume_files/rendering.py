"""Sets a resume in a layout, and saves that as plain text, Markdown, DOCX or PDF."""

import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

import docx
import jinja2
import lxml.html
from docx.enum.text import WD_TAB_ALIGNMENT
from docx.shared import Inches

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WIDTH = 96  # columns of plain text
_BLOCKS = ("h1", "h2", "h3", "p", "ul", "hr", "table")
STYLE = """<!doctype html><meta charset="utf-8"><style>@page { margin: 18mm }
body { font: 10pt/1.35 "DejaVu Sans", "WenQuanYi Micro Hei" }
h1 { font-size: 19pt } h2 { font-size: 13.5pt } h3 { font-size: 11.5pt } h1, h2, h3 { margin: .7em 0 .25em }
p, ul { margin: .35em 0 } ul { list-style: "•  "; padding-left: 1.4em } .right { float: right; margin-left: 2em }
table { width: 100%; border-collapse: collapse; table-layout: fixed }
td { vertical-align: top; padding: 3pt 7pt; overflow-wrap: anywhere }</style>"""


@dataclass
class Page:
    """`printed` has each date that it shows, as precisely as it does."""

    html: str = ""
    printed: dict[str, str] = field(default_factory=dict)


def page(layout: Path, resume: dict[str, Any]) -> Page:
    made = Page()

    def date(day: str, pattern: str) -> str:
        month = int(day[5:7] or 1)
        parts = {
            "YYYY": day[:4],
            "Month": _MONTHS[month - 1],
            "Mon": _MONTHS[month - 1][:3],
            "MM": f"{month:02}",
            "M": str(month),
        }
        made.printed[day] = max(made.printed.get(day, ""), day if "M" in pattern else day[:4])
        return re.sub("|".join(parts), lambda part: parts[part[0]], pattern)

    def length(start: str, end: str | None = None) -> tuple[int, int]:
        first, last = (int(day[:4]) * 12 + int(day[5:7] or 1) for day in (start, end or "2026-12"))
        return divmod(max(0, last - first) + 1, 12)

    template = jinja2.Environment(autoescape=True).from_string(layout.read_text(encoding="utf-8"))
    sections = {"education": [], "projects": [], "skills": []} | resume
    made.html = template.render(**sections, employers=list(_employers(resume["work"])), date=date, length=length)
    return made


def _employers(jobs: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for name, group in groupby(jobs, lambda job: job["name"]):
        roles = list(group)
        latest = {key: roles[0][key] for key in ("location", "endDate") if key in roles[0]}
        yield {"name": name, "startDate": roles[-1]["startDate"], "roles": roles, **latest}


@dataclass
class _Paragraph:
    """A run is its text and whether it is bold. A tab stands before what is at the right margin."""

    kind: str
    runs: list[tuple[str, bool]]

    def text(self, bold: str = "") -> str:
        merged = (
            ("".join(text for text, _ in same), is_bold) for is_bold, same in groupby(self.runs, lambda run: run[1])
        )
        marked = (
            re.sub(r"[^\s](?:[^\t\n]*[^\s])?", lambda words: f"{bold}{words[0]}{bold}", text) if is_bold else text
            for text, is_bold in merged
        )
        return re.sub(r" *([\n\t]) *", r"\1", re.sub(" +", " ", "".join(marked))).strip(" \n")


_Table = list[list[tuple[float, list["_Paragraph"]]]]  # rows of cells, each with its share of the width


def _runs(element: Any, is_bold: bool = False) -> Iterator[tuple[str, bool]]:
    is_bold |= element.tag == "b"
    yield (
        {"br": "\n"}.get(element.tag, "\t" if element.get("class") == "right" else "") + _spaced(element.text),
        is_bold,
    )
    for child in element:
        yield from _runs(child, is_bold)
        yield _spaced(child.tail), is_bold


def _spaced(text: str | None) -> str:
    return re.sub(r"[ \n\t]+", " ", text or "")


def _blocks(parent: Any) -> Iterator[Any]:
    loose = [(_spaced(parent.text), False)]
    for child in [*parent, None]:
        if child is not None and child.tag not in _BLOCKS:
            loose += [*_runs(child), (_spaced(child.tail), False)]
            continue
        if any(text.strip() for text, _ in loose):
            yield _Paragraph("p", loose)
        if child is None:
            return
        if child.tag == "table":
            yield [_cells(row) for row in child.iter("tr")]
        else:
            yield from (_Paragraph(one.tag, list(_runs(one))) for one in (child if child.tag == "ul" else [child]))
        loose = [(_spaced(child.tail), False)]


def _cells(row: Any) -> list[tuple[float, list[_Paragraph]]]:
    return [(float(cell.get("width", "0").rstrip("%")) / 100 or 1 / len(row), list(_blocks(cell))) for cell in row]


def _parsed(html: str) -> list[Any]:
    return list(_blocks(lxml.html.fragment_fromstring(html, create_parent="div")))


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(mark) in "WF") for mark in text)


def _wrapped(text: str, width: int, hang: str) -> Iterator[str]:
    line = ""
    for word in re.findall(r"[!-~]+ *|.[，。；、）]? *", text):
        if line.strip() and _width(line + word.rstrip()) > width:
            yield line.rstrip()
            line = hang
        line += word
    yield line.rstrip()


def _plain_lines(blocks: list[Any], width: int) -> Iterator[str]:
    for at, block in enumerate(blocks):
        if isinstance(block, list):
            for row in block:
                widths = [round(share * width) for share, _ in row]
                cells = [list(_plain_lines(own, room - 3)) for (_, own), room in zip(row, widths, strict=True)]
                for texts in zip_longest(*cells, fillvalue=""):
                    yield "".join(
                        text + " " * max(2, room - _width(text)) for text, room in zip(texts, widths, strict=True)
                    ).rstrip()
            continue
        yield from [""] if at and block.kind in ("h1", "h2", "h3") else []
        for line in (
            f"- {block.text()}" if block.kind == "li" else "-" * width if block.kind == "hr" else block.text()
        ).split("\n"):
            left, _, right = line.partition("\t")
            first, *others = _wrapped(
                left, max(12, width - _width(right) - 2 * bool(right)), "  " * (block.kind == "li")
            )
            yield from (first + (" " * max(2, width - _width(first + right)) + right) * bool(right), *others)


def as_text(html: str) -> bytes:
    return ("\n".join(_plain_lines(_parsed(html), _WIDTH)) + "\n").encode()


def _marked(block: _Paragraph) -> str:
    lead = {"h1": "# ", "h2": "## ", "h3": "### ", "li": "- ", "hr": "---"}.get(block.kind, "")
    return lead + block.text("" if block.kind[0] == "h" else "**").replace("\t", " | ")


def as_markdown(html: str) -> bytes:
    parts = []
    for block in _parsed(html):
        if isinstance(block, list):
            rows = [
                ["<br>".join(map(_marked, own)).replace("\n", "<br>").replace("|", "\\|") for _, own in row]
                for row in block
            ]
            lines = [f"| {' | '.join(row)} |" for row in rows]
            parts.append("\n".join([*lines[:1], "|" + "---|" * len(rows[0] if rows else []), *lines[1:]]))
        else:
            parts.append(_marked(block).replace("\n", "  \n"))
    return ("\n\n".join(parts) + "\n").encode()


def as_docx(html: str) -> bytes:
    document = docx.Document()

    def add(holder: Any, block: _Paragraph) -> None:
        style = {"h1": "Heading 1", "h2": "Heading 2", "h3": "Heading 3", "li": "List Bullet"}.get(block.kind)
        paragraph = holder.add_paragraph(style=style)
        paragraph.paragraph_format.tab_stops.add_tab_stop(Inches(6), WD_TAB_ALIGNMENT.RIGHT)
        for text, is_bold in block.runs:
            paragraph.add_run(text).bold = is_bold or None

    for block in _parsed(html):
        if not isinstance(block, list):
            add(document, block)
            continue
        table = document.add_table(len(block), max(map(len, block), default=1))
        for row, cells in zip(table.rows, block, strict=True):
            places = [row.cells[0].merge(row.cells[-1])] if len(cells) == 1 else row.cells
            for cell, (_, own) in zip(places, cells, strict=False):
                for paragraph in own:
                    add(cell, paragraph)
                if own:
                    cell._tc.remove(cell.paragraphs[0]._p)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def as_pdf(html: str, browser_page: Any) -> bytes:
    """Chromium prints it."""
    browser_page.set_content(STYLE + html)
    return browser_page.pdf(prefer_css_page_size=True, format="A4")
