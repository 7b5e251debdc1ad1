"""Each entry's own dates: one format, no slip in a year, and no end before its start."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from afterwit.packs.pack import Changes, Choice, Fix, Problem, Scan
from afterwit.packs.resume import months, own_text
from afterwit.packs.resume.entries import DATED, FIELDS, Entry, entries
from afterwit.packs.resume.months import Tenure
from afterwit.packs.resume.wording import say
from afterwit.text.unicode import shorten


def day_order(scan: Scan) -> Iterator[Fix]:
    """01/04/2022 is read as the resume's other dates are, if they show an order and agree on it."""
    typed = {entry.path(field): text for entry, field, text in _all_dates(scan)}
    as_typed = own_text.typed_dates(scan) if own_text.has_text(scan) else typed.values()
    examples = {months.is_day_first(text): text for text in as_typed}
    examples.pop(None, None)
    if len(examples) == 1:
        [(day_first, example)] = examples.items()
        readings = {path: months.readings(text) for path, text in typed.items()}
        changes = {path: both[1] if day_first else both[0] for path, both in readings.items() if len(both) == 2}
        yield Fix("order", say(scan, "dates", "order", value=example), changes)


def one_format(scan: Scan) -> Iterator[Fix]:
    changes: dict[str, str | None] = {}
    for entry, field, typed in _all_dates(scan):
        if _is_absent(field, typed):
            changes[entry.path(field)] = None  # which is how JSON Resume says "present"
        elif (day := months.iso(typed)) and day != typed:
            changes[entry.path(field)] = day
    if own_text.has_text(scan) and (commonest := own_text.commonest_date(scan)):
        changes[own_text.DATE_FORMAT] = commonest
    yield Fix("dates", say(scan, "dates", "format"), changes)


def _all_dates(scan: Scan) -> list[tuple[Entry, str, str]]:
    dated = entries(scan, *DATED)
    return [(entry, field, entry.fields[field]) for entry in dated for field in FIELDS if field in entry.fields]


def _is_absent(field: str, typed: str) -> bool:
    return not typed.strip() or (field == "endDate" and months.is_present(typed))


def each_date(scan: Scan) -> Iterator[Problem]:
    for entry in entries(scan, *DATED):
        odd = [problem for field in FIELDS if (problem := _odd(scan, entry, field))]
        yield from odd
        if not odd and entry.span and not entry.sound:
            yield _reversed(scan, entry, entry.span) if entry.span.is_reversed else _slip(scan, entry, "startDate")


def _odd(scan: Scan, entry: Entry, field: str) -> Problem | None:
    typed = entry.fields.get(field) or ""
    if _is_absent(field, typed):
        return None
    if day := months.iso(typed):
        return None if entry.is_plausible(field, day) else _slip(scan, entry, field)
    year = re.search(r"(?<!\d)(?:19|20)\d\d(?!\d)", typed)
    return _date_problem(scan, entry, field, "unclear", months.readings(typed) or ([year[0]] if year else []))


def _slip(scan: Scan, entry: Entry, field: str) -> Problem:
    return _date_problem(scan, entry, field, "slip", _meant(entry, field)[:3])


def _date_problem(scan: Scan, entry: Entry, field: str, kind: str, likely: list[str]) -> Problem:
    values = {"field": say(scan, "dates", field), "name": entry.name, "value": shorten(entry.fields[field], 60)}
    text = say(scan, "dates", kind, **values)
    hint = say(scan, "dates", "type_date")
    choices = [Choice(say(scan, "dates", "use", value=day), {entry.path(field): day}) for day in likely]
    read = partial(entry.read, field=field, is_slip=True)
    return Problem(f"date.{entry.key}.{field}", text, [entry.path(field)], choices=choices, read=read, hint=hint)


def _meant(entry: Entry, field: str) -> list[str]:
    """The dates that are one slip of the finger away and make sense, the nearest to its other date first."""
    day = months.iso(entry.fields[field]) or ""
    year, rest = day[:4], day[4:]
    swaps = [year[:at] + year[at + 1] + year[at] + year[at + 2 :] for at in range(3)]
    others = [year[:at] + digit + year[at + 1 :] for at in range(4) for digit in "0123456789"]
    other = months.iso(entry.fields.get("endDate" if field == "startDate" else "startDate"))
    near = int(other[:4]) if other else entry.scan.today.year

    def fits(meant: str) -> bool:
        span = replace(entry, fields=entry.fields | {field: meant + rest}).span
        past = int(meant) <= entry.scan.today.year or entry.section == "education"
        return meant != year and past and entry.is_plausible(field, meant) and (not span or entry.is_sound(span))

    years = [meant for meant in dict.fromkeys([*swaps, "20" + year[2:], *others]) if fits(meant)]
    years.sort(key=lambda meant: (meant not in swaps, abs(int(meant) - near)))
    return [meant + rest for meant in years if abs(int(meant) - near) <= 20 or not other]


def _reversed(scan: Scan, entry: Entry, span: Tenure) -> Problem:
    swapped = replace(span, start=span.end or "", end=span.start)
    likely = [replace(span, end=day) for day in _meant(entry, "endDate")[:1]]
    likely += [replace(span, start=day) for day in _meant(entry, "startDate")[:1]]
    choices = [Choice(say(scan, "dates", "swap", span=entry.show(swapped)), entry.moved(swapped))]
    choices += [Choice(say(scan, "dates", "span", span=entry.show(meant)), entry.moved(meant)) for meant in likely]

    def read(typed: str) -> Changes:
        dates = months.find(typed)
        cue = re.search("(?i)(start|began|join|开始|入职)|end|left|结束|离职", typed)
        if dates and not dates.end and cue:
            return entry.read(typed, "startDate" if cue[1] else "endDate")
        # One date alone can mend only the end if it is after the start, and only the start if it is before the end.
        day = months.iso(dates.start if dates else typed)
        may_end = months.is_present(typed) or bool(day and months.last(day) >= months.first(span.start))
        may_start = bool(day and months.first(day) <= months.last(span.end or ""))
        if may_end == may_start:
            return entry.read(typed)
        return entry.read(typed, "endDate" if may_end else "startDate")

    text = say(scan, "dates", "reversed", name=entry.name, start=span.start, end=span.end)
    hint = say(scan, "dates", "type_span")
    return Problem(f"reversed.{entry.key}", text, entry.dates, choices=choices, read=read, hint=hint)
