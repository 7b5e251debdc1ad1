"""A DOCX as Markdown in which each character is known by its place in the file, so that an edit can be made there."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

import docx
from docx.oxml import OxmlElement
from docx.oxml.ns import qn

from afterwit.errors import TooLarge
from afterwit.packs.resume.reader.words import Words
from afterwit.runtime import limits
from afterwit.text.edits import Splice

_P, _T, _TABLE = qn("w:p"), qn("w:t"), qn("w:tbl")
_SPACES = {qn("w:tab"): "\t", qn("w:ptab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# A text box is in the file twice, the second time for old programs.
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_UNREAD = (qn("w:del"), qn("w:moveFrom"), qn("w:pPr"), _FALLBACK)


def _opened(raw: bytes) -> tuple[Any, list[Any], list[Any]]:
    """The document, the headers that stand before its body, and the footers that stand after it."""
    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(raw)).infolist()) > limits.UNZIPPED_FILE:
        raise TooLarge(f"The DOCX is over {limits.UNZIPPED_FILE // 2**20} MB once unzipped, which is the limit.")
    document = docx.Document(io.BytesIO(raw))
    related = [link for link in document.part.rels.values() if not link.is_external]
    parts = sorted(related, key=lambda link: link.target_part.partname)
    headers, footers = (
        [link.target_part.element for link in parts if link.reltype.endswith(kind)] for kind in ("/header", "/footer")
    )
    return document, headers, footers


def _numbered(roots: Iterable[Any]) -> dict[Any, int]:
    """Each text node, with the number of its first character among all of the file's."""
    starts, count = {}, 0
    for node in (node for root in roots for node in root.iter(_T)):
        starts[node] = count
        count += len(node.text or "")
    return starts


def _mark(text: str) -> Words:
    return Words(text, (-1,) * len(text))


def read(raw: bytes) -> Words:
    """`at` has each character's number in the file. Our own marks have none."""
    document, headers, footers = _opened(raw)
    roots = [*headers, document.element.body, *footers]
    reader = _Reader(document, _numbered(roots))
    parts = {words.text: words for root in roots if (words := Words.joined(reader.blocks(root), "\n"))}
    return Words.joined(parts.values(), "\n\n")


class _Reader:
    def __init__(self, document: Any, starts: dict[Any, int]) -> None:
        self._starts = starts
        self._styles = {style.style_id: style for style in document.styles}

    def blocks(self, parent: Any, *, in_table: bool = False) -> Iterator[Words]:
        for child in parent:
            if child.tag == _P:
                yield from self._paragraph(child)
                for box in child.iter(qn("w:txbxContent")):
                    yield from () if _is_unread(box, child) else self.blocks(box, in_table=in_table)
            elif child.tag == _TABLE:
                yield from self._table(child, in_table)
            elif child.tag not in _UNREAD:
                yield from self.blocks(child, in_table=in_table)

    def _table(self, table: Any, is_nested: bool) -> Iterator[Words]:
        for row in (row for row in table.iter(qn("w:tr")) if next(row.iterancestors(_TABLE)) is table):
            own = (cell for cell in row.iter(qn("w:tc")) if next(cell.iterancestors(qn("w:tr"))) is row)
            cells = [[line for line in self.blocks(cell, in_table=True) if line.has_word] for cell in own]
            if is_nested and all(len(lines) < 2 for lines in cells):
                yield Words.joined((line for lines in cells for line in lines), "\t")
            elif is_nested:
                yield from (line for lines in cells for line in lines)
            elif any(cells):
                texts = [Words.joined([_mark("| "), Words.joined(map(_escaped, lines), "<br>")], "") for lines in cells]
                yield Words.joined([*texts, _mark("|")], " ")
        yield _mark(" ")

    def _paragraph(self, paragraph: Any) -> Iterator[Words]:
        lines: list[list[tuple[Words, bool]]] = [[]]
        for node in paragraph.iter(_T, *_SPACES):
            if next(node.iterancestors(_P)) is not paragraph or _is_unread(node, paragraph):
                continue
            if _SPACES.get(node.tag) == "\n":
                lines.append([])
            else:
                words = Words.of(node.text or "", self._starts[node]) if node.tag == _T else _mark(_SPACES[node.tag])
                lines[-1].append(
                    (words, node.getparent().xpath("boolean(./*/*[local-name()='b'][not(@*='0' or @*='false')])"))
                )
        lead = self._lead(paragraph)
        for runs in lines:
            words = Words.joined((words for words, _ in runs), "") if lead.startswith("#") else _with_bold(runs)
            yield Words.joined([_mark(lead), words], "") if words.text.strip() else _mark(" ")
            lead = "  " if lead == "- " else lead

    def _lead(self, paragraph: Any) -> str:
        style = self._styles.get(paragraph.style)
        name = (style.name if style else None) or ""
        if level := re.fullmatch(r"Heading ([1-6])|Title", name):
            return "#" * int(level[1] or 1) + " "
        return "- " if paragraph.xpath("./w:pPr/w:numPr") or name.startswith(("List B", "List N")) else ""


def _is_unread(node: Any, paragraph: Any) -> bool:
    return any(above.tag in _UNREAD for above in node.iterancestors()) and not any(
        above.tag in _UNREAD for above in paragraph.iterancestors()
    )


def _with_bold(runs: list[tuple[Words, bool]]) -> Words:
    stretches: list[tuple[Words, bool]] = []
    for words, is_bold in runs:
        if stretches and stretches[-1][1] == is_bold:
            words = Words.joined([stretches.pop()[0], words], "")
        stretches.append((words, is_bold))
    parts = []
    for words, is_bold in stretches:
        start, end = len(words) - len(words.text.lstrip()), len(words.text.rstrip())
        parts += (
            [words[:start], _mark("**"), words[start:end], _mark("**"), words[end:]] if is_bold and end else [words]
        )
    return Words.joined(parts, "")


def _escaped(words: Words) -> Words:
    bars = [at for at, mark in enumerate(words.text) if mark == "|"]
    return Words.joined((words[start:end] for start, end in zip([0, *bars], [*bars, len(words)], strict=True)), "\\")


def places(words: Words) -> list[tuple[int, int, int]]:
    """Stretches of the text, each as its start, its length and its first character's number in the file."""
    found: list[tuple[int, int, int]] = []
    for at, number in enumerate(words.at):
        start, length, first = found[-1] if found else (0, 0, -2)
        if (start + length, first + length) == (at, number):
            found[-1] = start, length + 1, first
        elif number >= 0:
            found.append((at, 1, number))
    return found


def edited(raw: bytes, stretches: Iterable[tuple[int, int, int]], splices: Iterable[Splice]) -> bytes:
    """New words take the formatting of those that they replace or follow. Nothing else in the file changes."""
    numbers = {start + at: first + at for start, length, first in stretches for at in range(length)}
    written: dict[int, str] = {}  # what stands in place of a character, and \0 in it for the character itself
    for start, end, text in splices:
        gone = [numbers[at] for at in range(start, end) if at in numbers]
        written |= dict.fromkeys(gone, "")
        anchor = gone[0] if gone else numbers[max((at for at in numbers if at < start), default=min(numbers))]
        written[anchor] = written.get(anchor, "\0") + text
    document, headers, footers = _opened(raw)
    starts = _numbered([*headers, document.element.body, *footers])
    twins = _twins(starts)
    for node, first in starts.items():
        old = node.text or ""
        new = "".join(written.get(first + at, "\0").replace("\0", mark) for at, mark in enumerate(old))
        for copy in twins.get(node, [node]) if new != old else ():
            _write(copy, new)
    saved = io.BytesIO()
    document.save(saved)
    return saved.getvalue()


def _twins(starts: dict[Any, int]) -> dict[Any, list[Any]]:
    """The nodes that show the same words: in a text box's second copy, or in the header of other pages."""
    alike: dict[tuple[object, ...], list[Any]] = {}
    for node in starts:
        paragraph, root = next(node.iterancestors(_P)), node.getroottree().getroot()
        holder = next(node.iterancestors(_FALLBACK.replace("Fallback", "AlternateContent")), None)
        if holder is not None or root.tag != qn("w:document"):
            own = list(paragraph.iter(_T))
            key = (root.tag if holder is None else holder, tuple(part.text for part in own), own.index(node))
            alike.setdefault(key, []).append(node)
    return {node: nodes for nodes in alike.values() for node in nodes}


def _write(node: Any, text: str) -> None:
    first, *others = text.split("\n")
    node.text = first
    node.set(qn("xml:space"), "preserve")
    for line in reversed(others):
        following = deepcopy(node)
        following.text = line
        node.addnext(following)
        node.addnext(OxmlElement("w:br"))
    # A paragraph that has lost all of its words goes, unless it holds something else or ends a cell.
    paragraph = next(node.iterancestors(_P))
    is_needed = paragraph.xpath(".//w:sectPr | .//w:drawing | .//w:pict") or paragraph.getnext() is None
    if not is_needed and not any((part.text or "").strip() for part in paragraph.iter(_T)):
        paragraph.getparent().remove(paragraph)
