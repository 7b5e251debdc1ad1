"""The person's own text with the changes. A field whose value is not what was read becomes an edit of its words."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any

from afterwit.packs.case_state import value_at
from afterwit.packs.pack import Scan
from afterwit.packs.presentation import SOURCE, Passage
from afterwit.packs.resume import durations, months
from afterwit.packs.resume.entries import DATED, Entry, entries
from afterwit.packs.resume.wording import say
from afterwit.text import edits
from afterwit.text.edits import Splice

DATE_FORMAT = f"/{SOURCE}/date_format"  # a date as all others are to be written
_AROUND = 45  # characters of context
_SEPARATOR = r"[ \t\u3000]*(?:[|｜·•,，;；/—]|\s[-–])?[ \t\u3000]*"
_MARKUP = re.compile(r"^[#\s]+|\*\*|\\(?=\W)")
_ENDS = ("startDate", "endDate")


def has_text(scan: Scan) -> bool:
    return SOURCE in scan.document


def text(scan: Scan) -> str:
    return edits.applied(scan.document[SOURCE]["text"], splices(scan))


def shown(scan: Scan) -> str:
    """To be read. A DOCX's table may only be its layout, so its cells follow one another."""
    own = text(scan).removeprefix("\ufeff").replace("\f\n", "")
    return re.sub(r"(?m)^\| (.*) \|$", _unfolded, own) if "content" in scan.document[SOURCE]["file"] else own


def _unfolded(row: re.Match[str]) -> str:
    cells = row[1].replace(" | ", "\n\n" if "<br>" in row[1] else "\t")
    return cells.replace("<br>", "\n").replace("\\|", "|") + "\n"


def splices(scan: Scan) -> list[Splice]:
    return list(dict.fromkeys(_Writer(scan).splices()))  # several roles may share their employer's words


def typed_dates(scan: Scan) -> list[str]:
    """As the source has them."""
    source = scan.document[SOURCE]
    return [_words(source["text"], place) for path, place in source["fields"].items() if path.endswith(_ENDS)]


def commonest_date(scan: Scan) -> str | None:
    """One in the commonest way to write a month. None unless there are several ways."""
    typed = list(filter(months.shape, typed_dates(scan)))
    shapes = Counter(map(months.shape, typed))
    return max(typed, key=lambda date: shapes[months.shape(date)]) if len(shapes) > 1 else None


def _words(source: str, place: dict[str, Any]) -> str:
    return "".join(source[start:end] for start, end in place["spans"])


class _Writer:
    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.source: str = scan.document[SOURCE]["text"]
        self.places: dict[str, dict[str, Any]] = scan.document[SOURCE]["fields"]
        self.format: str | None = value_at(scan, DATE_FORMAT)
        self.samples = typed_dates(scan)

    def splices(self) -> Iterator[Splice]:
        for path, place in self.places.items():
            if not path.endswith(_ENDS) and (now := value_at(self.scan, path)) != place["read"]:
                yield from self._removed(place) if now in (None, "") else self._changed(place, str(now))
        for entry in entries(self.scan, *DATED):
            yield from self._dates(entry)
            yield from self._added_to(entry)
        yield from self._added_skills()
        yield from self._added_basics()

    def _changed(self, place: dict[str, Any], now: str) -> Iterator[Splice]:
        """Only the words that differ, so that line ends and markup between the others stay."""
        offsets = self._offsets(place)
        for start, end, new in edits.between(place["read"], now):
            own = [at for at in offsets[start:end] if at is not None]
            if not own:
                after = next((at + 1 for at in reversed(offsets[:start]) if at is not None), place["spans"][0][0])
                yield Splice(after, after, new)
                continue
            breaks = [
                0,
                *(number for number, (one, other) in enumerate(pairwise(own), 1) if other != one + 1),
                len(own),
            ]
            for number, (first, last) in enumerate(pairwise(breaks)):
                yield Splice(own[first], own[last - 1] + 1, "" if number else new)

    def _offsets(self, place: dict[str, Any]) -> list[int | None]:
        """Of each character that was read. One that only joins two of its spans has none."""
        left = [at for start, end in place["spans"] for at in range(start, end)][::-1]
        found: list[int | None] = []
        for mark in place["read"]:
            is_own = left and (self.source[left[-1]] == mark or (mark == " " and self.source[left[-1]].isspace()))
            found.append(left.pop() if is_own else None)
        return found

    def _removed(self, place: dict[str, Any]) -> Iterator[Splice]:
        """With its caption, and the separator or the line that would be left empty."""
        spans: list[tuple[int, int]] = []
        for start, end in sorted([*place.get("caption", []), *place["spans"]]):
            is_next = spans and re.fullmatch(r"[ \t*_:：]*", self.source[spans[-1][1] : start])
            spans.append((spans.pop()[0] if is_next else start, end))
        for start, end in spans:
            first = self.source.rfind("\n", 0, start) + 1
            before, after = self.source[first:start], self.source[end:].partition("\n")[0]
            if not re.search(r"[\w|]", before + after):
                underline = re.match(r"[^\n]*\n?(?:[-=]{3,}\s*?\n)?", self.source[end:])
                yield Splice(first, end + (underline.end() if underline else 0), "")
            elif self.source[start - 1 : start] in "(（" and self.source[end : end + 1] in ")）":
                yield Splice(start - 1 - before[:-1].endswith(" "), end + 1, "")
            elif before.lstrip().startswith("|") or re.search(r"\s{3}$", before) or re.match(r"\s{3}", after):
                yield Splice(start, end, "")  # in a table or a column, what follows keeps its place
            elif re.search(r"\w$|\w\W*[|｜·•,，;；/\s]$", before):
                lead = re.search(f"{_SEPARATOR}$", before)
                yield Splice(start - len(lead[0] if lead else ""), end, "")
            else:
                tail = re.match(_SEPARATOR, after)
                yield Splice(start, end + len(tail[0] if tail else ""), "")

    def _dates(self, entry: Entry) -> Iterator[Splice]:
        first, last = (self.places.get(entry.path(name)) for name in _ENDS)
        start, end = (entry.fields.get(name) for name in _ENDS)
        if first and last and first["spans"] != last["spans"]:
            is_moved = (start, end) != (first["read"], last["read"])
            yield from self._date(first, start, is_moved=is_moved)
            yield from self._date(last, end, is_moved=is_moved, after=first)
            yield from self._duration(entry, first["read"], last) if is_moved and last["spans"] else ()
        elif lone := first or last:
            was = (first["read"] if first else None, last["read"] if last else None)
            if start and start != end and (start, end) != was and ((first and last) or end != was[1] or not first):
                both = f"{self._written(start, lone)} – {self._written(end, lone)}"
                yield Splice(lone["spans"][0][0], lone["spans"][-1][1], both)
            else:
                yield from self._date(lone, start if first else end, is_moved=False)

    def _duration(self, entry: Entry, started: str, last: dict[str, Any]) -> Iterator[Splice]:
        ended = months.iso(last["read"])
        if not (entry.sound and months.iso(started) and (ended or not last["read"])):
            return
        was = replace(entry.sound, start=started, end=ended)
        (old_start, old_end), (start, end) = was.widest, entry.sound.widest
        change = 0 if was.is_reversed else (end - start) - (old_end - old_start)
        if splice := durations.lengthened(self.source, last["spans"][-1][1], change):
            yield splice

    def _date(
        self, place: dict[str, Any], day: str | None, *, is_moved: bool, after: dict[str, Any] | None = None
    ) -> Iterator[Splice]:
        """Where a span `is_moved`, an end that borrowed the other's year needs its own."""
        typed = _words(self.source, place)
        is_as_read = day == place["read"] or (day in months.readings(typed))
        is_odd = self.format and months.shape(typed) not in ("", months.shape(self.format))
        if is_as_read and not is_odd and not (is_moved and day and not months.readings(typed)):
            return
        if place["spans"]:
            yield Splice(place["spans"][0][0], place["spans"][-1][1], self._written(day, place))
        elif after and (dash := re.match(r"[^-–—~]*[-–—~] ?", self.source[after["spans"][-1][1] :])):
            at = after["spans"][-1][1] + dash.end()
            yield Splice(at, at, self._written(day, after))

    def _written(self, day: str | None, place: dict[str, Any]) -> str:
        if not day:
            return say(self.scan, "dates", "present").capitalize()
        return months.written_like(day, [self.format or _words(self.source, place), *self.samples])

    def _end_of(self, prefix: str, names: tuple[str, ...] = ("",)) -> int | None:
        own = (place for path, place in self.places.items() if path.startswith(prefix) and path.endswith(names))
        return max((place["spans"][-1][1] for place in own if place["spans"]), default=None)

    def _added_to(self, entry: Entry) -> Iterator[Splice]:
        """A field that the source lacks goes after the entry's other names."""
        names = ("name", "position", "institution", "studyType", "area", "entity")
        new = [entry.fields[name] for name in names if entry.fields.get(name) and entry.path(name) not in self.places]
        if not any(entry.path(name) in self.places for name in _ENDS) and (
            days := [entry.fields.get(name) for name in _ENDS]
        ) != [None, None]:
            new.append(" – ".join(self._written(day, {"spans": []}) for day in days[0 if days[0] else 1 :]))
        if new and (at := self._end_of(entry.path(""), names) or self._end_of(entry.path(""))):
            yield Splice(at, at, "".join(self._comma + text for text in new))

    @property
    def _comma(self) -> str:
        return "，" if self.scan.language == "zh" else ", "

    def _added_skills(self) -> Iterator[Splice]:
        new = [skill.fields["name"] for skill in entries(self.scan, "skills") if skill.path("name") not in self.places]
        between = "、" if self.scan.language == "zh" else ", "
        if new and (at := self._end_of("/skills/")):
            yield self._after_skills(at, new, between)
        elif new:
            yield self._last_line(
                say(self.scan, "summary", "evidence", name=say(self.scan, "sections", "skills"), text=between.join(new))
            )

    def _after_skills(self, at: int, new: list[str], between: str) -> Splice:
        """They join a plain list. After a caption or a level that is not theirs, they get a line of their own."""
        start = self.source.rfind("\n", 0, at) + 1
        line = self.source[start:].partition("\n")[0].rstrip("\r")
        lists = self.scan.document[SOURCE]["lists"]
        paths = next((paths for paths in lists if self.places[paths[-1]]["spans"][-1][1] == at), [""])
        is_plain = paths[0].endswith("/name") and self.places[paths[0]]["spans"][0][0] >= start
        if is_plain or line.startswith("|"):
            at -= self.source[at - 1] in ".。；;"
            return Splice(at, at, between + between.join(new))
        bullet = None if "content" in self.scan.document[SOURCE]["file"] else re.match(r"\s*[-*•] ", line)
        end = start + len(line)
        return Splice(end, end, self._line_end + (bullet[0] if bullet else "") + between.join(new))

    @property
    def _line_end(self) -> str:
        return "\r\n" if "\r\n" in self.source else "\n"

    def _added_basics(self) -> Iterator[Splice]:
        for name in ("name", "label", "email", "phone", "summary"):
            if (value := value_at(self.scan, f"/basics/{name}")) and f"/basics/{name}" not in self.places:
                at = self._end_of("/basics/", ("email", "phone")) or self._end_of("/basics/name")
                yield Splice(at, at, f" | {value}") if at else self._last_line(value)

    def _last_line(self, line: str) -> Splice:
        at = len(self.source.rstrip())
        return Splice(at, at, self._line_end * 2 + line)


def passages(old: Scan, new: Scan) -> list[Passage]:
    """One for each line that differs."""
    before, after = shown(old).splitlines(), shown(new).splitlines()
    found = []
    for kind, first, last, start, end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        gone, come = before[first:last], after[start:end]
        if kind != "equal":
            pairs = zip(gone, come, strict=True) if len(gone) == len(come) else [("\n".join(gone), "\n".join(come))]
            found += [_passage(*(_MARKUP.sub("", line) for line in pair)) for pair in pairs]
    return found


def _passage(old: str, new: str) -> Passage:
    changes = edits.between(old, new) or [Splice(0, len(old), new)]
    start, end = changes[0].start, changes[-1].end
    before, after = (re.sub(r"\s+", " ", part) for part in (old[:start], old[end:]))
    before = "…" + before[-_AROUND:] if len(before) > _AROUND else before
    after = after[:_AROUND] + "…" if len(after) > _AROUND else after
    return Passage(before=before, old=old[start:end], new=new[start : len(new) - len(old) + end], after=after)
