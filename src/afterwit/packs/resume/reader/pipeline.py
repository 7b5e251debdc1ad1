"""Any resume, as a JSON Resume document."""

import re
from typing import Any

from afterwit.errors import InvalidInput
from afterwit.packs import registry
from afterwit.packs.pack import Document
from afterwit.packs.presentation import SOURCE, visible
from afterwit.packs.resume.entries import FIELDS
from afterwit.packs.resume.reader import contact_block, headings, plain_text
from afterwit.packs.resume.reader.custom_keys import reshaped

_TEXT = {"type": "string"}
_WORDS = "name company position institution organization title entity summary description area studyType"
_LISTS = ("highlights", "keywords", "roles")
_ENTRY = dict.fromkeys([*_WORDS.split(), *FIELDS], _TEXT) | {name: {"type": "array", "items": _TEXT} for name in _LISTS}
_SECTION = {"type": "array", "maxItems": 300, "items": {"type": "object", "properties": _ENTRY}}
_BASICS = {"type": "object", "properties": dict.fromkeys(("name", "label", "email", "phone", "summary"), _TEXT)}
SECTIONS = (
    *("work", "projects", "education", "volunteer", "skills", "certificates", "awards", "publications"),
    *("languages", "interests", "references"),
)
# Looser than JSON Resume's own, since the checks are there to mend what that would refuse.
SCHEMA = {"type": "object", "properties": {"basics": _BASICS, **dict.fromkeys(SECTIONS, _SECTION)}}


def _data(text: str) -> Document | None:
    """None for prose, which may well be valid YAML too."""
    if text.lstrip().startswith("{") or re.search(r"(?m)^[\"']?basics[\"']?:|^work:\s+- \w+:", text):
        return registry.structured(text, as_typed=True)
    outer = re.findall(r"(?m)^[^\s#-].*", text)
    if not outer or not all(re.match(r"[\w \"'-]{1,40}:(?:\s|$)", line) for line in outer):
        return None
    has_syntax = re.search(r"(?m): +(?:[\[{\"']|[|>][-+]?$)", text)
    has_entries = all(line[0].islower() for line in outer) and re.search(r"(?m)^[ \t]*- \w+: ", text)
    try:
        found = registry.structured(text, as_typed=True)
    except InvalidInput:
        if has_entries:
            raise
        return None
    # YAML keeps only the last of two keys alike.
    return found if (has_syntax or has_entries) and len(found) == len(outer) else None


def _has_own_keys(source: Document) -> bool:
    others = [str(key).replace("_", " ") for key in source if key not in SECTIONS]
    return "basics" not in source and any(headings.kind_of(key) or contact_block.label(key) for key in others)


def data_in(text: str) -> Document | None:
    """If the text is JSON or YAML."""
    text = text.removeprefix("\ufeff").replace("\xa0", " ").replace("\r\n", "\n")
    fenced = re.fullmatch(r"(?s)```\w*\n(.*)```", text.strip())  # as it is copied from a chat
    return _data(fenced[1] if fenced else text)


def read(source: str | Document) -> Document:
    if isinstance(source, str):
        if (data := data_in(source)) is None:
            return plain_text.parse(source)
        source = visible(data)
    elif SOURCE in source:
        return source
    source = reshaped(_tidied(source)) if _has_own_keys(source) else source
    if not source.keys() & {"basics", *SECTIONS}:
        raise InvalidInput("This is no JSON Resume: it has none of basics, work, education and skills.")
    document: Document = source | {name: _tidied(source[name]) for name in ("basics", *SECTIONS) if name in source}
    document = {name: value for name, value in document.items() if value not in (None, "")}
    if isinstance(skills := document.get("skills"), list):
        document["skills"] = [{"name": skill} if isinstance(skill, str) else skill for skill in skills]
    return document


def _tidied(value: Any) -> Any:
    """Every value of a resume is text, and a null is no value."""
    if isinstance(value, dict):
        tidy = {key: _tidied(item) for key, item in value.items()}
        return {key: item for key, item in tidy.items() if item is not None and not (item == "" and key in _LISTS)}
    if isinstance(value, list):
        return [item for item in map(_tidied, value) if item is not None]
    if value in (None, "null", "~"):
        return None
    return value if isinstance(value, bool) else str(value)
