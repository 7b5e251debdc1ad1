"""Dates as people type them in a resume, and the months that they cover."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from afterwit.text import numerals
from afterwit.text.unicode import plain

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_NAMES = [month[:3].lower() for month in _MONTHS]
_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|(?:oct|nov|dec)(?:ober|ember)?)"
)
_MONTH = r"(?:1[0-2]|0?[1-9])"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_YEAR = r"\d{4}"
_FORMS = [
    rf"(?P<y>{_YEAR}) ?年 ?(?:(?P<m>{_MONTH}|十[一二]?|[一二三四五六七八九])"
    rf"(?: ?月(?: ?(?P<d>{_DAY}) ?[日号])?|(?=$| ?[-–—~至到] ?{_MONTH} ?月)))?",
    rf"(?P<y>{_YEAR})(?P<s>[-./])(?P<m>{_MONTH})(?P=s)(?P<d>{_DAY})(?:T[\d:.+Z-]+)?(?![\d]|[./]\d)",
    rf"(?P<y>{_YEAR})[-./](?P<m>{_MONTH})(?!\d|/\d{{4}})月?",
    rf"(?:(?P<d>{_DAY})(?:st|nd|rd|th)? )?(?P<n>{_NAME})\.?,?[ /-]?(?P<y>{_YEAR})",
    rf"(?P<n>{_NAME})\.? (?P<d>{_DAY})(?:st|nd|rd|th)?,? (?P<y>{_YEAR})",
    rf"(?P<y>{_YEAR}) (?P<n>{_NAME})(?![a-z]|\.? ?\d)",
    rf"(?P<a>\d\d?)[-./](?P<b>\d\d?)[-./](?P<y>{_YEAR})",
    rf"(?P<m>{_MONTH})[-./](?P<y>{_YEAR})",
    rf"(?P<y>{_YEAR})(?![-./]\d\d?(?!\d|/\d{{4}}))",
]
_READERS = [re.compile(form, re.IGNORECASE) for form in _FORMS]
# Also what is meant as a date and is none, such as 2019.13, so that it is asked about and not lost in a name.
_ODD = rf"{_YEAR}[./]\d\d?|(?:spring|summer|autumn|fall|winter|q[1-4]) {_YEAR}|{_NAME}\.?[ -]?'\d\d"
_ONE = "|".join([*(re.sub(r"\(\?P=s\)", "[-./]", re.sub(r"\?P<\w>", "?:", form)) for form in _FORMS), _ODD])
_PRESENT = (
    r"(?:the )?present(?: day)?|current(?:ly)?|now|today|ongoing|still (?:employed"
    r"|working|here|there)|(?:till |to )?date|[至迄]今|现在|現在|目前|仍?在[职職]|今"
)
_DATE = rf"(?<![\da-z$¥£€.])(?:{_ONE})(?![\da-z%])"
_TO = r" *(?:[-–—~〜至到→]+|to|until|till|through|thru) *"
SPAN = re.compile(
    rf"(?:(?P<early>(?<![a-z]){_NAME}\.?){_TO}(?={_NAME}))?(?P<start>{_DATE})"
    rf"(?:(?:{_TO}| ?(?=至今))(?:(?:expected|anticipated|预计) ?)?(?P<end>{_DATE}|(?:{_PRESENT})(?![a-z]))"
    rf"|{_TO}(?P<late>{_MONTH} ?月|{_NAME}\.?(?=$|[,;)|\t]|  ))"
    r"|(?P<open> *[-–—~] *(?=$|[)|])))?",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[+/]|[kK]\b| ?[元块万亿人名位个家户台件次条份单余多]| (?:USD|EUR|GBP|RMB|INR)"
    r"| (?!(?:a[nst]?|and|by|for|from|in|on|to|the|until|when|with|expected|is|was)\b)[a-z]"
)


def is_present(text: str) -> bool:
    return bool(re.fullmatch(_PRESENT, plain(text).strip(" .-"), re.IGNORECASE))


def readings(text: str) -> list[str]:
    """In ISO form, as precise as typed. 03/04/2019 has two, month first then day first. What is no date has none."""
    typed = re.sub(r"(?i)\(?(?:expected|anticipated|预计)\)?", "", " ".join(plain(text).split())).strip(" .")
    typed = re.sub(r"^(\d{4})(0[1-9]|1[0-2])$", r"\1-\2", typed)
    typed = re.sub(r"(?i)^(?:spring|summer|autumn|fall|winter) (?=\d{4}$)", "", typed)
    typed = re.sub(r"(?<=[A-Za-z.])[ -]?'(\d\d)$", lambda year: f" {20 if int(year[1]) < 50 else 19}{year[1]}", typed)
    parts = next((match.groupdict() for reader in _READERS if (match := reader.fullmatch(typed))), None)
    if not parts:
        return []
    if parts.get("a"):
        pairs = [(parts["a"], parts["b"]), (parts["b"], parts["a"])]
    else:
        month = str(_NAMES.index(parts["n"][:3].lower()) + 1) if parts.get("n") else parts.get("m")
        pairs = [(month or "", parts.get("d") or "")]
    found = []
    for pair in pairs:
        numbers = [int(numerals.value(number)) for number in pair if number]
        with suppress(ValueError):
            date(2000, *[*numbers, 1, 1][:2])  # raises if even a leap year has no such day
            found.append("-".join([f"{int(parts['y']):04}", *(f"{number:02}" for number in numbers)]))
    return list(dict.fromkeys(found))


def is_day_first(text: str) -> bool | None:
    """The order that a date such as 31/03/2022 shows. None if it shows none."""
    parts = re.fullmatch(r"(\d\d?)[-./](\d\d?)[-./]\d{4}", plain(text).strip())
    return int(parts[1]) > 12 if parts and iso(text) and int(parts[1]) != int(parts[2]) else None


def iso(text: object) -> str | None:
    return _only_reading(text) if isinstance(text, str) else None


@lru_cache(1024)  # each pass of each check reads the same few dates
def _only_reading(text: str) -> str | None:
    found = readings(text)
    return found[0] if len(found) == 1 else None


def _is_amount(found: re.Match[str]) -> bool:
    """Four digits with no month may count something, as in "1200 accounts" and "1000-2000人"."""
    typed = list(filter(None, found.group("start", "end")))
    if not all(map(str.isdigit, typed)):
        return False
    likely = [1950 <= int(digits) < 2050 for digits in typed]
    if re.search(r"\d{3}[-.]$", found.string[: found.start()]):  # the end of a phone number
        return True
    has_unit = bool(_UNIT.match(found.string, found.end()))
    if found["end"]:  # one of the two may be a slip
        return not all(likely) and (has_unit or all(digits.endswith("00") for digits in typed))
    before, after = found.string[: found.start()], found.string[found.end() :]
    apart = re.search(r"(?:^|[,|(\t–—-] ?|  )$", before[-3:]) and re.match(r"$|[,|)\t ]", after)
    return has_unit or not (likely[0] or apart or found["open"])


class Dates(NamedTuple):
    """Where they stand in a line, and each as it was typed."""

    match: re.Match[str]
    start: str
    end: str | None

    @property
    def places(self) -> tuple[tuple[int, int], tuple[int, int] | None]:
        """Of each one's own words. Those of an open end are none, just after its dash."""
        if not (groups := self.match.groupdict()):
            return self.match.span(1), self.match.span(2)
        named = [self.match.span(name) for name in ("early", "start", "end", "late") if groups[name]]
        return named[0], named[1] if named[1:] else (self.match.end(),) * 2 if groups["open"] else None


def find(text: str) -> Dates | None:
    """The dates in a line. A range beats a lone year."""
    matches = (match for match in SPAN.finditer(plain(text)) if not _is_amount(match))
    best = min(matches, key=lambda match: (not (match["end"] or match["late"]), len(match["start"]) == 4), default=None)
    years = re.search(r"(?<![\d.])((?:19|20)\d\d)[-–/](1[3-9]|[2-9]\d)(?![\d./-])", plain(text))  # 2014-15
    if years and not (best and best["end"]) and years[2] > years[1][2:]:
        return Dates(years, years[1], years[1][:2] + years[2])
    if not best:
        return None
    early, start, late = best.group("early", "start", "late")
    if early or late:  # "Jun – Aug 2019" and "2019年3月-12月" give their year once
        year = (iso(start) or "")[:4]
        if early:
            return Dates(best, f"{early} {year}", start)
        return Dates(best, start, f"{year}年{late}" if "月" in late else f"{late} {year}")
    return Dates(best, start, best["end"] or ("present" if best["open"] else None))


def shape(typed: str) -> str:
    """How a month is written, such as "N Y" for "Mar 2019". Empty unless it is a month with its year."""
    if len(iso(typed) or "") != len("2019-03"):
        return ""
    return re.sub(r"\d+", "M", re.sub(r"\d{4}|(?<=')\d\d", "Y", re.sub(r"[A-Za-z]+\.?", "N", plain(typed))))


def written_like(day: str, samples: list[str]) -> str:
    """An ISO date, in the way of the first of these that has a month."""
    sample = next(filter(shape, samples), None)
    if not sample or len(day) != len("2019-03") or not iso(day):
        return day
    alike = [plain(other) for other in samples if shape(other) == shape(sample)]
    month = int(day[5:])
    is_padded = not any(re.search(r"(?<!\d)\d(?!\d)", other) for other in alike)
    is_padded &= "年" not in sample or any(re.search(r"年 ?0", other) for other in alike)
    name = _MONTHS[month - 1]
    is_short = any(re.search(r"(?i)\b(?!may)[a-z]{3}\b", other) for other in alike)
    name = name[:3] if is_short else name

    def part(match: re.Match[str]) -> str:
        if match["name"]:
            return name.upper() if match[0].isupper() else name
        if match["year"]:
            return day[4 - len(match[0]) : 4] if len(match[0]) <= 4 else day.replace("-", "")
        return f"{month:02}" if is_padded else str(month)

    return re.sub(r"(?P<name>[A-Za-z]+)|(?P<year>\d{4,}|(?<=')\d\d)|\d+|[一二三四五六七八九十]+", part, sample)


def first(day: str) -> int:
    """The earliest month that an ISO date may mean, counted from year 0."""
    return int(day[:4]) * 12 + int(day[5:7] or 1) - 1


def last(day: str) -> int:
    return int(day[:4]) * 12 + int(day[5:7] or 12) - 1


@dataclass(frozen=True)
class Tenure:
    """In ISO form. With no `end` it goes on until `now`."""

    start: str
    end: str | None
    now: int

    @property
    def widest(self) -> tuple[int, int]:
        return first(self.start), last(self.end) if self.end else max(self.now, first(self.start))

    @property
    def narrowest(self) -> tuple[int, int]:
        """A year alone may mean any of its months."""
        return last(self.start), first(self.end) if self.end else self.now

    @property
    def is_reversed(self) -> bool:
        return bool(self.end) and last(self.end or "") < first(self.start)
