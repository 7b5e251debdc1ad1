"""A resume as Markdown, and as a page to print. Nothing in the document is left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

from afterwit.packs.case_state import strings
from afterwit.packs.pack import Scan
from afterwit.packs.presentation import SOURCE
from afterwit.packs.resume import own_text
from afterwit.packs.resume.entries import Entry, basic, entries
from afterwit.packs.resume.reader.pipeline import SECTIONS
from afterwit.packs.resume.wording import say
from afterwit.text.markdown import escape
from afterwit.text.templates import render
from afterwit.text.unicode import shorten

_NAMES = ("name", "company", "institution", "organization", "title", "language")
_ROLES = ("position", "roles", "entity", "studyType", "area")
_PROSE = ("description", "summary", "reference")
_INLINE = ("skills", "languages", "interests")


@dataclass
class SectionItem:
    title: str = ""
    dates: str = ""
    prose: list[str] = field(default_factory=list)
    points: list[str] = field(default_factory=list)


def _item(scan: Scan, entry: Entry) -> SectionItem:
    rest = dict(entry.fields)

    def take(*names: str) -> list[str]:
        return [text for name in names for text in strings(rest.pop(name, None)) if text.strip()]

    start, end = take("startDate"), take("endDate")
    end = [" ".join([*take("status"), *end])] if end else end
    if start and not end:
        end = [say(scan, "dates", "present")]
    dates = " – ".join(dict.fromkeys([*start, *end, *take("date", "releaseDate")]))
    title = " | ".join(take(*_NAMES, *_ROLES))
    points = take("highlights", "courses")
    prose = [line for text in take(*_PROSE) for line in text.splitlines() if line.strip()]
    if others := [", ".join(texts) for texts in map(take, list(rest)) if texts]:
        prose.append(" · ".join(others))
    return SectionItem(title, dates, prose, points)


def _sections(scan: Scan) -> Iterator[tuple[str, list[SectionItem]]]:
    document = scan.document
    if summary := [line for line in basic(document, "summary").strip().splitlines() if line.strip()]:
        yield say(scan, "sections", "summary"), [SectionItem(prose=summary)]
    for name in SECTIONS:
        items = [_item(scan, entry) for entry in entries(scan, name)]
        if not items:
            continue
        if name in _INLINE or not any(item.dates or item.prose or item.points for item in items):
            points = [": ".join(filter(None, [item.title, *item.prose, *item.points, item.dates])) for item in items]
            items = [SectionItem(points=points)]
        yield say(scan, "sections", name), items
    for heading, lines in _unplaced(scan):
        yield heading or say(scan, "sections", "other"), [SectionItem(prose=lines)]
    for name, value in document.items():
        if name not in ("basics", "meta", "$schema", "unplaced", *SECTIONS) and (lines := list(strings(value))):
            yield name, [SectionItem(prose=lines)]


def _unplaced(scan: Scan) -> Iterator[tuple[str, list[str]]]:
    for block in _as_list(scan.document.get("unplaced") or []):
        if isinstance(block, dict) and block.keys() == {"heading", "lines"}:
            yield str(block["heading"]), list(strings(block["lines"]))
        else:
            yield "", list(strings(block))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _header(scan: Scan) -> dict[str, Any]:
    basics = scan.document.get("basics", {})
    others = [value for name, value in basics.items() if name not in ("name", "label", "summary", "image", "profiles")]
    contact = [", ".join(filter(None, strings(value))) for value in others + _as_list(basics.get("profiles"))]
    return {"name": basics.get("name", ""), "label": basics.get("label", ""), "contact": list(filter(None, contact))}


def markdown(scan: Scan) -> str:
    """The person's own text, if there is one."""
    if own_text.has_text(scan):
        return own_text.shown(scan)
    header = _header(scan)
    name = f"# {escape(header['name'])}" if header["name"] else ""
    blocks = [name, escape(header["label"]), " | ".join(map(escape, header["contact"]))]
    for heading, items in _sections(scan):
        blocks.append(f"## {escape(heading)}")
        for item in items:
            if title := " | ".join(escape(part) for part in (*item.title.split(" | "), item.dates) if part):
                blocks.append(f"### {title}")
            blocks += map(escape, item.prose)
            blocks.append("\n".join(f"- {escape(point)}" for point in item.points))
    return "\n\n".join(filter(None, blocks)) + "\n"


def html(scan: Scan) -> str:
    if own_text.has_text(scan):
        own = {"language": scan.language, "name": basic(scan.document, "name"), "own": _own_page(scan)}
        return render("packs/resume/page.html", **own) + "\n"
    sections = list(_sections(scan))
    return render("packs/resume/page.html", language=scan.language, sections=sections, **_header(scan)) + "\n"


def _own_page(scan: Scan) -> Markup:
    """Markdown is set, with no links or images. Plain text keeps its columns."""
    text = markdown(scan)
    if scan.document[SOURCE]["file"]["suffix"] != ".docx" and not re.search(r"(?m)^#+ |\*\*", text):
        return Markup("<pre>{}</pre>").format(text)
    reader = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
    reader.disable(["link", "image", "autolink", "reference", "code"])
    return Markup(reader.render(text.replace("\t", "\u2003")))


def notices(scan: Scan) -> Iterator[str]:
    for heading, lines in _unplaced(scan):
        yield say(scan, "sections", "unplaced", text=shorten(" / ".join(filter(None, [heading, *lines])), 300))
    if not any(job.fields.get("startDate") for job in entries(scan, "work")):
        yield say(scan, "sections", "no_jobs")
