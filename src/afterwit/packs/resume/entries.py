"""A resume's dated entries, as the checks see them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from afterwit.errors import Unreadable
from afterwit.packs.pack import Changes, Document, Scan
from afterwit.packs.resume import months
from afterwit.packs.resume.months import Tenure
from afterwit.packs.resume.wording import say
from afterwit.runtime.cached import cached_property
from afterwit.text.lexicon import either
from afterwit.text.unicode import plain, shorten

DATED = ("work", "education", "projects", "volunteer", "awards", "certificates", "publications")
FIELDS = ("startDate", "endDate", "date", "releaseDate")
# The words that may stand around a typed date without changing what it says.
CUES = either(
    r"it|it's|i|is|was|ran|should|be|in|on|at|from|to|until|start(?:ed|s)?|end(?:ed|s)?|began|joined|left|date",
    "应[为该]|是|于|在|从|我|开始|结束|入职|离职|时间|的",
)
_OLDEST = 70  # years
_LONGEST_STUDY = 15


@dataclass
class Entry:
    scan: Scan
    section: str
    index: int
    fields: dict[str, Any]

    def path(self, field: str) -> str:
        return f"/{self.section}/{self.index}/{field}"

    @property
    def key(self) -> str:
        return f"{self.section}.{self.index}"

    @property
    def dates(self) -> list[str]:
        return [self.path("startDate"), self.path("endDate")]

    @property
    def title(self) -> str:
        names = ("name", "company", "institution", "organization", "title", "position")
        return next((self.fields[name] for name in names if self.fields.get(name)), f"{self.section} {self.index + 1}")

    @property
    def name(self) -> str:
        return f"“{shorten(self.title, 80)}”"

    def is_plausible(self, field: str, day: str) -> bool:
        """A degree or a contract may end in years to come."""
        ahead = 1
        if field == "endDate":
            ahead = 8 if self.section == "education" else 3
        return self.scan.today.year - _OLDEST <= int(day[:4]) <= self.scan.today.year + ahead

    @cached_property
    def span(self) -> Tenure | None:
        """None unless its dates are clear."""
        start = months.iso(self.fields.get("startDate"))
        end = self.fields.get("endDate") or ""
        has_ended = end.strip() and not months.is_present(end)
        if not start or (has_ended and not months.iso(end)):
            return None
        return Tenure(start, months.iso(end), months.first(self.scan.today.isoformat()))

    def is_sound(self, span: Tenure | None) -> bool:
        if not span or span.is_reversed or not self.is_plausible("startDate", span.start):
            return False
        too_long = self.section == "education" and span.end and int(span.end[:4]) - int(span.start[:4]) > _LONGEST_STUDY
        return not span.end or (self.is_plausible("endDate", span.end) and not too_long)

    @property
    def sound(self) -> Tenure | None:
        """Its dates, unless a question about them has to be answered first."""
        return self.span if self.is_sound(self.span) else None

    def show(self, span: Tenure) -> str:
        return f"{span.start} – {span.end or say(self.scan, 'dates', 'present')}"

    def moved(self, span: Tenure) -> Changes:
        return {self.path("startDate"): span.start, self.path("endDate"): span.end}

    def read(self, typed: str, field: str | None = None, *, is_slip: bool = False) -> Changes:
        """Both of its dates, or `field` alone if that is given and so is only one date."""
        texts = _typed_dates(typed, field)
        if not texts:
            raise self._unreadable("unread" if field else "unread_span", typed)
        mends_a_slip = is_slip and len(texts) == 1
        days = {name: months.iso(text) for name, text in texts.items()}
        for name, day in days.items():
            old = months.iso(self.fields.get(name)) or ""
            if not day and not (name == "endDate" and months.is_present(texts[name])):
                raise self._unreadable("unread", typed)
            if day and not self.is_plausible(name, day):
                raise self._unreadable("still_slip", typed)
            if day and len(day) == 4 and len(old) > 4:
                # A year alone mends a slip in the year. Elsewhere it would only blur the fault.
                if not mends_a_slip:
                    raise self._unreadable("no_month", typed)
                days[name] = day + old[4:]
        changes = {self.path(name): day for name, day in days.items()}
        # While its other date is in question too, that may be the one at fault.
        others = {name: months.iso(self.fields.get(name)) for name in ("startDate", "endDate") if name not in days}
        is_judged = all(day and self.is_plausible(name, day) for name, day in others.items())
        span = self.after(changes).span
        if is_judged and span and not self.is_sound(span):
            if not span.is_reversed:
                raise self._unreadable("still_slip", typed)
            if not mends_a_slip:  # after a slip, that is a question of its own
                raise self._unreadable("still_reversed", typed)
        return changes

    def _unreadable(self, why: str, typed: str) -> Unreadable:
        return Unreadable(say(self.scan, "dates", why, value=shorten(typed, 60)))

    def after(self, changes: Changes) -> "Entry":
        new = {name: changes[self.path(name)] for name in FIELDS if self.path(name) in changes}
        return replace(self, fields=self.fields | new)


def _typed_dates(typed: str, field: str | None) -> dict[str, str]:
    """By field. Empty if the answer holds none, or says more than its dates."""
    dates = months.find(typed)
    if dates and re.search(r"\w", CUES.sub("", plain(typed).replace(dates.match[0], ""))) and not months.iso(typed):
        return {}
    if dates and dates.end and field in (None, "startDate", "endDate"):
        return {"startDate": dates.start, "endDate": dates.end}
    if field and (dates or months.is_present(typed) or months.iso(typed)):
        return {field: dates.start if dates else typed}
    return {}


def basic(document: Document, name: str) -> str:
    """A field of the resume's `basics`, such as its summary."""
    return str(document.get("basics", {}).get(name, ""))


def entries(scan: Scan, *sections: str) -> Iterator[Entry]:
    for section in sections:
        for index, fields in enumerate(scan.document.get(section) or []):
            if fields:  # an empty one was no entry after all
                yield Entry(scan, section, index, fields)
