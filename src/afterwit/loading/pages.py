"""Reads one file as a page: its text, its title and its own date."""

import re
import tomllib
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import yaml

from afterwit.errors import InvalidInput
from afterwit.loading import sheets, web_pages
from afterwit.loading.page import Page, Part
from afterwit.loading.page_dates import own_date
from afterwit.memory.retain import files
from afterwit.memory.retain.items import Item
from afterwit.text import boilerplate, dialogue
from afterwit.text.unicode import clean

_ENDINGS = {
    "markdown": ".md .markdown .mdx",
    "text": ".txt .rst .adoc",
    "html": ".html .htm .xhtml",
    "pdf": ".pdf",
    "docx": ".docx",
    "xlsx": ".xlsx .xlsm",
    "csv": ".csv .tsv",
}
FORMATS = {ending: format for format, endings in _ENDINGS.items() for ending in endings.split()}
_NEWER = {".xls": "XLSX", ".ods": "XLSX", ".doc": "DOCX", ".odt": "DOCX", ".rtf": "DOCX"}

_FIRST_HEADING = re.compile(r"\s*(?:(#{1,6}) +(.*\S)|(\S.*)\n[=-]{3,}[ \t]*$)", re.MULTILINE)
_TOP_HEADING = re.compile(r"^```(?s:.*?)^```|^# +(.*\S)", re.MULTILINE)
_TITLE_LINE = re.compile(r"\s*([^\s|<>-][^\n:：，。|]{1,78}(?<![.!,;！；]))\n\s*(?![a-z])\S")
_SPOKEN_SHARE = 0.7  # of a text, for it to be a transcript and not a page that quotes one


def read(name: str, raw: bytes, encoding: str = "utf-8") -> Page:
    """By its name's ending. A file of an unknown kind is read as text."""
    path = PurePath(name)
    ending = path.suffix.lower()
    if ending in _NEWER:
        raise InvalidInput(f"Cannot read {name}. Save it as {_NEWER[ending]} first.")
    format = FORMATS.get(ending, "text")
    files.check_size(name, raw)
    stem = title_of_file(path) if ending else ""
    if format == "xlsx":
        page = sheets.from_workbook(name, raw, stem)
    elif format == "csv":
        page = sheets.from_csv(name, files.decoded(name, raw, encoding), stem)
    elif format == "html":
        page = _from_html(clean(files.decoded(name, raw, encoding)), stem)
    else:
        page = from_text(files.read(name, raw, encoding), stem, format)
    page.parts = [part for part in page.parts if part.text.strip()]
    if not page.parts:
        raise InvalidInput(" ".join([f"{name} holds no text.", *page.notices]))
    return page


def title_of_file(path: PurePath) -> str:
    stem = path.parent.name if path.stem.lower() in ("index", "_index", "readme") and path.parent.name else path.stem
    return " ".join(re.sub(r"_|(?<!\d)-|-(?!\d)", " ", stem).split())


def from_text(text: str, untitled: str, format: str) -> Page:
    """`untitled` is its title if it gives itself none."""
    described = _front_matter(text)
    body = _without(text, boilerplate.spans(text, untitled))
    given = described.get("title")
    title = str(given) if isinstance(given, str | int) and given else _title_in(body, format) or untitled
    is_prose = format not in ("text", "markdown") or not _is_transcript(text, format)
    return Page([Part(text)], title if is_prose else untitled, format, own_date(text, described), is_prose=is_prose)


def _from_html(html: str, untitled: str) -> Page:
    web = web_pages.read(html)
    title = web.title or _title_in(web.text, "html") or untitled
    day = own_date(web.text, web.described) or own_date(web.whole)
    return Page([Part(web.text)], title, "html", day, web.address)


def _without(text: str, spans: list[tuple[int, int]]) -> str:
    """A line that may underline a heading stays."""
    pieces = []
    at = 0
    for start, end in spans:
        if text[start:end].strip("=- "):
            pieces.append(text[at:start])
            at = max(at, end)
    return "".join([*pieces, text[at:]])


def _front_matter(text: str) -> dict[Any, Any]:
    front = boilerplate.FRONT_MATTER.match(text)
    if not front:
        return {}
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        described = tomllib.loads(front[2]) if front[1] == "+++" else yaml.load(front[2], yaml.BaseLoader)
        return described if isinstance(described, dict) else {}
    # One bad line, such as a title with a colon, need not cost the page its date.
    lines = (line.partition(":") for line in front[2].splitlines())
    return {name: value.strip(" \"'") for name, _, value in lines}


def _title_in(text: str, format: str) -> str:
    """Its one top heading, or else a heading or a short line that it starts with."""
    tops = [heading[1] for heading in _TOP_HEADING.finditer(text) if heading[1]]
    first = _FIRST_HEADING.match(text)
    if first:
        has_peers = first[1] and len(re.findall(rf"(?m)^{first[1]} ", text)) > 1  # then it heads only its own part
        return "" if has_peers else (first[2] or first[3]).strip("# ")
    line = _TITLE_LINE.match(text) if format not in ("markdown", "html") else None
    if len(tops) == 1 and not line:
        return str(tops[0]).strip("# ")
    return line[1].strip() if line else ""


def _is_transcript(text: str, format: str) -> bool:
    """What a user says in one is not the owner's word. Named speakers count only in plain text."""
    if Item(content=text).messages():
        return True
    [turns] = dialogue.turns([text])
    spoken = [turn for turn in turns if turn.speaker]
    speakers = [turn.speaker for turn in spoken]
    has_user = any(turn.role == "user" for turn in spoken)
    take_turns = format == "text" and 1 < len(set(speakers)) < len(speakers)
    said = [text[turn.start : turn.end] for turn in spoken]
    if format == "markdown":  # where a turn would run on to the end of the page
        said = [words.partition("\n\n")[0] for words in said]
    return (has_user and format == "text") or (
        (has_user or take_turns) and sum(map(len, said)) >= _SPOKEN_SHARE * len(text)
    )
