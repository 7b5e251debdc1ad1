"""What a model's statement must pass before it enters memory."""

import math
import re
from collections.abc import Collection
from datetime import date
from itertools import combinations

from afterwit.text.figures import figures
from afterwit.text.tokens import terms
from afterwit.text.unicode import language, plain

_LONGEST = 1000
_NUMBERED = re.compile(r"[A-Za-z\d]*\d[A-Za-z\d]*", re.ASCII)
_SHORT_DATE = re.compile(r"(?<![\d.])(?:\d\d?号|\d\d?/\d\d?(?:/\d{4})?|\d{4}-\d\d)(?!\d)")


def degenerate(statement: str) -> bool:
    """Whether it is next to nothing, or a model's loop."""
    words = terms(statement)
    return len(statement) > _LONGEST or len(set(words)) < max(2, len(words) / 3)


def loops(answer: str) -> bool:
    words = terms(answer)
    return len(set(words)) < math.sqrt(len(words)) / 2


def ungrounded(
    statement: str, given: str, days: Collection[date] = (), *, sums: Collection[float] | None = None
) -> list[str]:
    """Its figures and identifiers that are not given, nor among the `sums` that it may have worked out.

    `days` give their years. A day of the month gives a date, and never an amount. With `sums`, dates add up too.
    """
    amounts = {figure.written for figure in figures(given) if figure.written is not None} | {day.year for day in days}
    missing = _numbered(statement) - _known(given, amounts.union(sums or ()))
    in_dates = missing - _numbered(_without_dates(statement))
    if not in_dates:
        return sorted(missing)
    parts = amounts | {part for day in days for part in (day.month, day.day)}
    return sorted(missing - (in_dates & _known(given, parts if sums is None else _with_sums(parts))))


def _without_dates(statement: str) -> str:
    rest = plain(statement)
    spans = [(figure.start, figure.end) for figure in figures(rest) if figure.kind == "date"]
    for start, end in [*spans, *(match.span() for match in _SHORT_DATE.finditer(rest))]:
        rest = rest[:start] + " " * (end - start) + rest[end:]
    return rest


def _with_sums(amounts: set[float]) -> set[float]:
    return amounts | {abs(a + sign * b) for a, b in combinations(sorted(amounts)[:200], 2) for sign in (1, -1)}


def _known(given: str, amounts: set[float]) -> set[str]:
    written = (f"{amount:f}".rstrip("0").rstrip(".") for amount in amounts)
    return _numbered(" ".join([given, *written, *(f"{amount:.2f}" for amount in amounts if amount % 1)]))


def stays_within(statement: str, source: str, also: str = "", days: Collection[date] = ()) -> bool:
    """Whether its figures and identifiers, and a fair share of its words, are the source's or in `also`.

    A true quote does not make true the sentence that is written beside it.
    """
    given = f"{source}\n{also}"
    if ungrounded(statement, given, days):
        return False
    words = set(terms(statement))
    known = set(terms(" ".join([given, *(f"{day:%Y %m %d}" for day in days)])))
    return language(statement) != language(source) or len(words & known) >= 0.3 * len(words)


def _numbered(text: str) -> set[str]:
    without_commas = re.sub(r"(?<=\d),(?=\d{3})", "", plain(text))
    return {word.lower().lstrip("0") or "0" for word in _NUMBERED.findall(without_commas)}
