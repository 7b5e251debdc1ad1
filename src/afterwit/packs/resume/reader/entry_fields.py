"""An entry's lines as the fields of a job, a degree or a project."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from afterwit.packs.resume import months
from afterwit.packs.resume.reader import kinds, names
from afterwit.packs.resume.reader.grouping import Entry
from afterwit.packs.resume.reader.headings import Section
from afterwit.packs.resume.reader.layout import Line
from afterwit.packs.resume.reader.pieces import ASIDE, PLACE, WHAT, WHERE, Date, Reading
from afterwit.packs.resume.reader.words import Words

Found = tuple[str, Entry, str | None]  # with its section's kind, and what is in doubt
_SCORE = re.compile(r"(?i)\bgpa\b|grade|first[- ]class|honou?rs|distinction|cum laude|\d[:.]\d|绩点|排名|成绩")
_JOINS = re.compile(r"(?i)\W*(?:at|for|with|as|as an?|in|to|until|till|through|[在于至到任]|担任|\w{2}于)\W*")
_UNLIKELY = -4.0  # the score of a head that no reading fits


@dataclass(frozen=True)
class Field:
    """`caption` goes with it, if it is taken out."""

    value: str | None
    words: Words
    caption: Words

    @classmethod
    def of(cls, words: Words, caption: Words | None = None) -> "Field":
        return cls(words.text.replace("\t", " "), words, caption or Words())

    @classmethod
    def of_date(cls, date: Date) -> "Field":
        """JSON Resume says "present" by giving no end."""
        return cls(None if months.is_present(date.typed) else months.iso(date.typed) or date.typed, date.words, Words())

    @property
    def place(self) -> dict[str, Any]:
        caption = {"caption": self.caption.spans} if self.caption else {}
        return {"read": self.value, "spans": self.words.spans, **caption}


def dated(section: str, start: Any, end: Any) -> dict[str, Any]:
    """A lone date is when a degree was awarded, and is all of a short job or a project."""
    return {"endDate": start} if section == "education" and not end else {"startDate": start, "endDate": end or start}


def only_joins(text: str) -> bool:
    return bool(_JOINS.fullmatch(text))


def of(entry: Entry, section: str) -> dict[str, Any]:
    asides = entry.of(ASIDE)
    if section == "education":
        fields = _degree(entry, asides)
    elif section == "projects":
        roles = [aside for aside in asides if kinds.chance(aside.text, "title") > 0.5]
        asides = [aside for aside in asides if aside not in roles]
        fields = {"name": entry.what, "entity": entry.where, "roles": roles}
    else:
        fields = {"organization" if section == "volunteer" else "name": entry.name, "position": entry.what}
    places = [entry.place] if entry.place else entry.of(PLACE) or (entry.employer.of(PLACE) if entry.employer else [])
    fields |= {"location": Words.joined(places, ", "), "status": Words.joined(entry.of("status"), " ")}
    points, prose = _body(entry)
    if section == "education":
        fields["courses"] = [*asides, *prose, *points]
    else:
        fields |= {
            "description" if section == "projects" else "summary": Words.joined([*asides, *prose], "\n"),
            "highlights": points,
        }
    read: dict[str, Any] = {
        name: list(map(Field.of, words)) if isinstance(words, list) else Field.of(words)
        for name, words in fields.items()
        if words
    }
    return read | _dates(entry, section) | ({"type": "internship"} if section == "internships" else {})


def _dates(entry: Entry, section: str) -> dict[str, Field]:
    start, end = (date and Field.of_date(date) for date in (entry.start, entry.end))
    if not start:
        return {"endDate": end} if end else {}
    goes_on = any(re.match("(?i)since|from|[自从]", words.text) for words in entry.of("label"))
    return {"startDate": start} if goes_on and not end else dated(section, start, end)


def _degree(entry: Entry, asides: list[Words]) -> dict[str, Any]:
    """Takes from `asides` what has a field."""
    said = [entry.what] if entry.what else []
    said += [aside for aside in asides if not _SCORE.search(aside.text) and kinds.chance(aside.text, "degree") > 0.3][
        :1
    ]
    scores = [aside for aside in asides if _SCORE.search(aside.text) and aside not in said]
    asides[:] = [aside for aside in asides if aside not in said + scores]
    if len(said) == 1 and (split := re.fullmatch(r"(.+?)(?: in |, )(.+)|(.+)\((.+)\)", said[0].plain)):
        parts = [said[0][slice(*split.span(at))].strip() for at in (1, 2, 3, 4) if split[at]]
        said = parts if not split[3] or not split[3].isascii() else said
    said.sort(key=lambda words: not names.is_a(words.text, "studyType"))
    is_subject = len(said) == 1 and not names.is_a(said[0].text, "studyType")
    named = dict(zip(("area",) if is_subject else ("studyType", "area"), said, strict=False))
    return {"institution": entry.where, **named, "score": Words.joined(scores, ", ")}


def _body(entry: Entry) -> tuple[list[Words], list[Words]]:
    """Its bullets, and its prose. A line goes on with the one above if it is indented under it, or starts small."""
    points: list[Words] = []
    prose: list[Words] = []
    last: tuple[Line, list[Words]] | None = None
    for line, reading in (pair for pair in entry.read if pair[1].body):
        own = points if line.bullet and reading.body == line.words else prose
        if (
            last
            and not (line.bullet or line.after_gap)
            and (line.indent > last[0].indent + 1 or line.text[0].islower())
        ):
            last[1][-1] = last[1][-1].wrapped_into(reading.body)
        else:
            own.append(reading.body)
            last = line, own
    return points, prose


def head_score(entry: Entry) -> float:
    return sum(reading.score for _, reading in entry.read if reading.of(WHERE) or reading.of(WHAT))


def doubt(entry: Entry) -> str | None:
    """What the person should be asked about a job's reading, if anything."""
    if not (entry.name and entry.what and entry.start):
        return "lacking"
    if entry.rival:
        return "rival"
    is_guessed = entry.employer and not (entry.employer.is_heading or entry.employer.may_have_more_roles)
    _, comma, rest = entry.what.plain.rpartition(",")
    may_name_own = entry.employer and comma and kinds.chance(rest, "employer") > 0.3
    is_odd = may_name_own or min(len(entry.name), len(entry.what)) < 2 or kinds.chance(entry.name.text, "place") > 0.6
    return "unlikely" if is_guessed or is_odd or _may_have_end(entry) or head_score(entry) < _UNLIKELY else None


def _may_have_end(entry: Entry) -> bool:
    """Whether a job that was read with one date has what looks like another."""
    text = "\n".join(line.text for line, reading in entry.read if reading.body != line.words or len(line.text) < 40)
    parts = re.split(r"[\s:：,|()–—-]+", text)
    return not entry.end and (len(re.findall(r"(?:19|20)\d\d", text)) > 1 or any(map(months.is_present, parts)))


def with_proposed(
    own: list[Found], proposed: dict[str, list[Entry]], kind: str, sections: list[Section]
) -> list[Found]:
    """An LLM's entries take the place of ours. A dated job that only we have found is asked about."""
    claimed = {at for entries in proposed.values() for entry in entries for at in _offsets(entry)}
    found: list[Found] = []
    for entry in proposed[kind]:
        same = next(
            (
                one
                for one in own
                if entry.start and one[1].start and one[1].start.words.at[0] == entry.start.words.at[0]
            ),
            None,
        )
        section = same[0] if same else kind
        found.append(
            (
                section,
                _with_lines(entry, same[1] if same else None, claimed, sections),
                "lacking" if kind == "work" and doubt(entry) == "lacking" else None,
            )
        )
    for section, entry, _ in own:
        if claimed.isdisjoint(_offsets(replace(entry, employer=None))) and (entry.start or kind != "work"):
            found.append((section, entry, "job" if kind == "work" else None))
    return sorted(
        found,
        key=lambda one: min(_offsets(replace(one[1], where=None if one[1].what else one[1].where, employer=None))),
    )


def _offsets(entry: Entry) -> set[int]:
    parts = (entry.name, entry.what, *(date.words for date in (entry.start, entry.end) if date))
    return {at for words in parts if words for at in words.at if at >= 0}


def _with_lines(entry: Entry, ours: Entry | None, claimed: set[int], sections: list[Section]) -> Entry:
    """The rest of our own reading of it, or else the lines that follow it."""
    if not ours:
        return replace(
            entry, read=tuple((line, Reading(body=line.words)) for line in _following(entry, claimed, sections))
        )
    read = []
    for line, reading in ours.read:
        parts = tuple(
            (ASIDE if role in (WHERE, WHAT) else role, words)
            for role, words in reading.parts
            if claimed.isdisjoint(words.at)
        )
        read.append((line, Reading(parts=parts, body=reading.body if claimed.isdisjoint(reading.body.at) else Words())))
    return replace(entry, read=tuple(read))


def _following(entry: Entry, claimed: set[int], sections: list[Section]) -> Iterator[Line]:
    own = _offsets(replace(entry, where=None if entry.what else entry.where))
    for section in sections:
        heads = [at for at, line in enumerate(section.lines) if not own.isdisjoint(line.words.at)]
        for line in section.lines[heads[-1] + 1 :] if heads else ():
            if not claimed.isdisjoint(line.words.at):
                break
            yield line
