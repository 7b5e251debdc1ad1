"""The text of a file. Headings and tables come out as Markdown, so that passages keep their place in them."""

import io
import logging
import re
import zipfile
from collections.abc import Callable, Iterator
from html.parser import HTMLParser
from pathlib import Path, PurePath
from typing import Any

from afterwit.errors import InvalidInput, TooLarge
from afterwit.runtime import limits
from afterwit.text import glyphs
from afterwit.text.unicode import shorten

_WIDEST = 63  # columns, as in Word
_HIDDEN = frozenset({"script", "style", "template", "noscript", "svg", "nav", "title"})
_BLOCKS = frozenset(
    "p div section article header footer main aside ul ol dl table blockquote pre figure hr form".split()  # noqa: SIM905
)

# Its remarks on a damaged file name no file. Without a handler, Python would print each.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def load(path: Path, encoding: str = "utf-8") -> str:
    return read(str(path), bytes_of(path), encoding)


def bytes_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limits.FILE + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None


def check_size(name: str, raw: bytes) -> None:
    if len(raw) > limits.FILE:
        raise TooLarge(f"{name} is over {limits.FILE // 2**20} MB, which is the limit for a file.")


def read(name: str, raw: bytes, encoding: str = "utf-8") -> str:
    """Every word of it, by its name's ending: PDF, DOCX or HTML. Anything else is read as text."""
    suffix = PurePath(name).suffix.lower()
    check_size(name, raw)
    if suffix in (".pdf", ".docx"):
        try:
            text = "\n\n".join(_pdf(raw) if suffix == ".pdf" else _docx(raw))
        except TooLarge:
            raise
        except Exception as error:  # each reader has many kinds
            raise InvalidInput(f"Cannot read {name} as {suffix[1:].upper()}: {shorten(str(error), 160)}") from None
    else:
        text = decoded(name, raw, encoding)
        text = markdown_of(text) if suffix in (".html", ".htm", ".xhtml") else text
    if not text.strip():
        advice = " It looks like a scan, which needs OCR first." if suffix == ".pdf" else ""
        raise InvalidInput(f"{name} holds no text." + advice)
    return text


def decoded(name: str, raw: bytes, encoding: str) -> str:
    advice = "Files can be text, Markdown, HTML, PDF or DOCX. Save text as UTF-8, or give its encoding."
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), encoding).read().removeprefix("\ufeff")
    except (ValueError, LookupError) as error:
        raise InvalidInput(f"Cannot read {name} as {encoding} ({error}). {advice}") from None
    if text.count("\0") * 10 > len(text):
        raise InvalidInput(f"{name} is not {encoding} text. {advice}")
    return text


def markdown_of(html: str) -> str:
    return _Page(html).text


def _pdf(raw: bytes) -> list[str]:
    import pypdf

    pages = [page.extract_text().strip() for page in pypdf.PdfReader(io.BytesIO(raw)).pages]
    typed = glyphs.table_for("".join(pages))
    return [page.translate(typed) for page in pages]


def _docx(raw: bytes) -> Iterator[str]:
    import docx
    from docx.table import Table

    def words(element: Any) -> str:
        # Not `.text`, which leaves out tracked insertions, fields and nested tables.
        paragraphs = (part.xpath(".//w:r[not(ancestor::w:del)]") for part in element.xpath("descendant-or-self::w:p"))
        return "\n".join("".join(run.text for run in runs) for runs in paragraphs).strip()

    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(raw)).infolist()) > limits.UNZIPPED_FILE:
        raise TooLarge(f"The DOCX is over {limits.UNZIPPED_FILE // 2**20} MB once unzipped, which is the limit.")
    document = docx.Document(io.BytesIO(raw))
    # A letterhead, or a resume's name and phone, is often in the page's header.
    headers = (header for section in document.sections[:1] for header in (section.first_page_header, section.header))
    header_texts = (words(header._element) for header in headers if not header.is_linked_to_previous)
    yield from dict.fromkeys(filter(None, header_texts))
    for part in document.iter_inner_content():
        if isinstance(part, Table):
            yield markdown_table(list(_cells(part._tbl, lambda cell: words(cell).replace("\n", "<br>"))))
        elif text := words(part._p):
            style = (part.style.name if part.style else None) or ""
            if level := re.fullmatch(r"Heading ([1-6])", style):
                text = f"{'#' * int(level[1])} {text}"
            elif part._p.xpath("./w:pPr/w:numPr") or style.startswith("List "):
                text = f"- {text}"
            yield text


def _cells(table: Any, words: Callable[[Any], str]) -> Iterator[list[str]]:
    """A merged cell's words stand in each place that it covers. The library's `cells` looks for them each time."""
    above: dict[int, str] = {}
    for row in table.tr_lst:
        cells: list[str] = []
        for cell in row.tc_lst:
            place = row.grid_before + len(cells)
            above[place] = above.get(place, "") if cell.vMerge == "continue" else words(cell)
            cells += [above[place]] * min(cell.grid_span, _WIDEST)
        yield cells


def markdown_table(rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(" ".join(cell.split()) for cell in row) + " |" for row in rows if any(row)]
    if len(lines) > 1:
        lines.insert(1, "|---|")
    return "\n".join(lines)


class _Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._tables: list[list[list[str]]] = []
        self._hidden: list[str] = []
        self._verbatim = False
        self.feed(html)
        self.close()
        while self._tables:
            self.handle_endtag("table")
        lines = re.sub(r"[ \xa0]*\n[ \xa0]*", "\n", "".join(self._parts))
        self.text = re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^(-|#+)\n+", r"\1 ", lines)).strip()

    def _write(self, text: str) -> None:
        if self._hidden:
            return
        if self._tables and self._tables[-1] and self._tables[-1][-1]:
            self._tables[-1][-1][-1] += text
        else:
            self._parts.append(text)

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag in _HIDDEN:
            self._hidden.append(tag)
        elif tag == "table":
            self._tables.append([])
        elif self._tables and tag in ("tr", "td", "th"):
            rows = self._tables[-1]
            if tag == "tr" or not rows:
                rows.append([])
            if tag != "tr":
                rows[-1].append("")
        elif re.fullmatch("h[1-6]", tag):
            self._write(f"\n\n{'#' * int(tag[1])} ")
        else:
            self._verbatim |= tag == "pre"
            self._write("\n\n" if tag in _BLOCKS else {"br": "\n", "li": "\n- ", "dt": "\n", "dd": "\n"}.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        if tag in self._hidden:
            del self._hidden[self._hidden.index(tag) :]
        elif tag == "table" and self._tables:
            self._write(f"\n\n{markdown_table(self._tables.pop())}\n\n")
        elif tag in _BLOCKS or re.fullmatch("h[1-6]", tag):
            self._verbatim &= tag != "pre"
            self._write("\n\n")

    def handle_data(self, data: str) -> None:
        self._write(data if self._verbatim else re.sub(r"[ \t\n]+", " ", data))
