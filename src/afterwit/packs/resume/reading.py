"""How a resume was read: its fields in words, questions where that is in doubt, and the person's corrections."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from afterwit.errors import InvalidInput, Unreadable
from afterwit.packs.case_state import changed, value_at
from afterwit.packs.pack import Changes, Choice, Problem, Scan
from afterwit.packs.presentation import SOURCE, ReadField, in_words
from afterwit.packs.resume import months
from afterwit.packs.resume.entries import Entry, entries
from afterwit.packs.resume.reader.pipeline import SECTIONS
from afterwit.packs.resume.reader.words import Words
from afterwit.packs.resume.wording import has, say
from afterwit.text.unicode import plain, shorten

_BASICS = ("name", "label", "email", "phone", "summary")
_OF_ENTRY = {
    "work": ("name", "position", "startDate", "endDate"),
    "education": ("institution", "studyType", "area", "startDate", "endDate"),
    "projects": ("name", "entity", "startDate", "endDate"),
}
_PARTS = re.compile(r"\s*[|\t;]\s*")


def label(scan: Scan, path: str) -> str:
    """Such as "“Harbour Foods”, end"."""
    section, *rest = path.strip("/").split("/")
    if section == "basics" or not rest:
        return _field_name(scan, section, rest[0] if rest else section)
    entry = next((entry for entry in entries(scan, section) if str(entry.index) == rest[0]), None)
    if not entry or section == "skills":
        return _field_name(scan, section, section)
    return (
        say(scan, "reading", "of", entry=entry.name, field=_field_name(scan, section, rest[1]))
        if rest[1:]
        else entry.name
    )


def _field_name(scan: Scan, section: str, name: str) -> str:
    known = (("fields", f"{section}_{name}"), ("fields", name), ("sections", name))
    return next((say(scan, table, key) for table, key in known if has(table, key)), name)


def fields(scan: Scan) -> list[ReadField]:
    """Those that can be corrected, even where they are empty, and then whatever else has a place in the text."""
    places = scan.document.get(SOURCE, {}).get("fields", {})
    paths = [f"/basics/{name}" for name in _BASICS]
    paths += [
        entry.path(name) for section, names in _OF_ENTRY.items() for entry in entries(scan, section) for name in names
    ]
    found = []
    for path in dict.fromkeys([*paths, *places]):
        section, index, *rest = path.strip("/").split("/")
        title = (
            _field_name(scan, "", "contact")
            if section == "basics"
            else f"{_field_name(scan, '', section)} {int(index) + 1}"
        )
        value, spans = in_words(value_at(scan, path)), places.get(path, {}).get("spans", [])
        if path.endswith("endDate") and not value and value_at(scan, path.replace("endDate", "startDate")):
            value = say(scan, "dates", "present")
        found.append(
            ReadField(
                path=path,
                entry=title,
                label=_field_name(scan, section, rest[0] if rest and section != "basics" else index),
                value=value,
                spans=spans,
            )
        )
    return found


def _place_of(path: str) -> str:
    return f"/{SOURCE}/fields/{path.replace('/', '~1')}"


def correction(scan: Scan, path: str, typed: str) -> Changes:
    """Words that the resume has are only read otherwise. Any others are written into it, in the field's place."""
    section, _, rest = path.strip("/").partition("/")
    index, _, name = rest.partition("/")
    count = len(scan.document.get(section) or []) if section in SECTIONS else 0
    is_new = section in _OF_ENTRY and index == str(count) and name in _OF_ENTRY[section] and typed.strip()
    if not is_new and path not in (field.path for field in fields(scan)):
        raise InvalidInput(
            f"The case has no field {shorten(path, 60)!r}. Its `fields` list those that can be corrected."
        )
    value = _value(scan, name, typed.strip())
    changes: dict[str, Any] = {f"/{section}": [*(scan.document.get(section) or []), {}]} if is_new else {}
    changes[path] = value
    if SOURCE not in scan.document:
        return changes
    if not typed.strip() and name not in ("startDate", "endDate"):  # it was no such field, and its words stay
        return changes | {_place_of(path): None}
    if words := _found(scan, path, typed.strip(), value):
        return changes | {_place_of(path): {"read": value, "spans": words.spans}}
    if is_new:
        raise Unreadable(say(scan, "reading", "not_there", value=shorten(typed, 60)))
    return changes | dict.fromkeys(_sharing_words(scan, path), value)


def _sharing_words(scan: Scan, path: str) -> list[str]:
    """The fields that change with it, as the employer of several roles does."""
    places = scan.document[SOURCE]["fields"]
    spans = places[path]["spans"] if path in places and not path.endswith("Date") else None
    return [other for other, place in places.items() if spans and place["spans"] == spans]


def _value(scan: Scan, name: str, typed: str) -> str | None:
    if name not in ("startDate", "endDate") or not typed:
        return typed or None
    if name == "endDate" and months.is_present(typed):
        return None
    if not (day := months.iso(typed)):
        raise Unreadable(say(scan, "dates", "unread", value=shorten(typed, 60)))
    return day


def _found(scan: Scan, path: str, typed: str, value: str | None) -> Words | None:
    """Where the resume has these words, nearest to the rest of their entry. Not in another entry's own field."""
    source, prefix = scan.document[SOURCE], path.rpartition("/")[0] + "/"
    text, is_date = plain(source["text"]), path.endswith("Date")
    if is_date:
        spans = [
            span
            for span in _date_spans(text)
            if months.iso(text[slice(*span)]) == value and (value or months.is_present(text[slice(*span)]))
        ]
    else:
        spans = [match.span() for match in re.finditer(r"[\s*]+".join(map(re.escape, plain(typed).split())), text)]
    near = [
        start for other, place in source["fields"].items() if other.startswith(prefix) for start, _ in place["spans"]
    ]
    is_shared = path.startswith("/work/") and path.endswith("/name")
    taken = [
        span
        for other, place in source["fields"].items()
        if other != path
        and (is_date or not other.startswith(prefix))
        and not (is_shared and other.startswith("/work/") and other.endswith("/name"))
        if not other.endswith("summary") and "/highlights/" not in other
        for span in place["spans"]
    ]
    free = [(start, end) for start, end in spans if not any(first < end and start < last for first, last in taken)]
    if not free or (path.startswith("/basics/") and path in source["fields"] and path.endswith(("phone", "email"))):
        return None
    start, end = min(free, key=lambda span: min((abs(span[0] - at) for at in near), default=0))
    return Words.of(source["text"][start:end], start)


def _date_spans(text: str) -> Iterator[tuple[int, int]]:
    for match in months.SPAN.finditer(text):
        yield from (match.span(name) for name in ("start", "end") if match[name])


def doubts(scan: Scan) -> Iterator[Problem]:
    """A job whose layout could be read two ways, or lacks a part."""
    jobs = {job.path("").rstrip("/"): job for job in entries(scan, "work")}
    for doubt in scan.document.get(SOURCE, {}).get("doubts", []):
        if job := jobs.get(doubt["path"]):
            yield _doubt(scan, job, doubt)


def _doubt(scan: Scan, job: Entry, doubt: dict[str, Any]) -> Problem:
    words = partial(say, scan, "reading")
    lacking = words("lacking")
    dates = job.show(job.span) if job.span else job.fields.get("startDate") or lacking
    name, position = (f"“{job.fields[key]}”" if job.fields.get(key) else lacking for key in ("name", "position"))
    choices = []
    if len(rival := doubt["rival"]) == 2:
        changes = {job.path(key): place["read"] for key, place in rival.items()}
        changes |= {_place_of(job.path(key)): place for key, place in rival.items()}
        choices.append(Choice(words("other", name=rival["name"]["read"], position=rival["position"]["read"]), changes))
    if doubt["kind"] in ("job", "lacking"):
        choices.append(Choice(words("no_job"), _unread(scan, job)))
    text = words("doubt", name=name, position=position, dates=dates)
    return Problem(f"reading.{job.key}", text, [], "block", choices, partial(_typed_job, job), words("type_job"))


def _unread(scan: Scan, job: Entry) -> Changes:
    """Its words stay in the text. Its place in the list stays too, since other answers name theirs."""
    own = [path for path in scan.document[SOURCE]["fields"] if path.startswith(job.path(""))]
    return {job.path("").rstrip("/"): {}, **dict.fromkeys(map(_place_of, own))}


def _typed_job(job: Entry, typed: str) -> Changes:
    parts = [part.text for part in Words.of(typed.strip()).split(_PARTS)]
    dates = months.find(parts[2]) if len(parts) == 3 else None
    if len(parts) != 2 + bool(dates):
        raise Unreadable(say(job.scan, "reading", "unread", value=shorten(typed, 60)))
    values = dict(
        zip(_OF_ENTRY["work"], [*parts[:2], *([dates.start, dates.end or dates.start] if dates else [])], strict=False)
    )
    changes: dict[str, Any] = {}
    for name, value in values.items():
        changes |= correction(changed(job.scan, changes), job.path(name), value)
    return changes
