"""Where to draw the fault rate over time. Places are percentages, so that the chart fits any width."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from afterwit.memory.guidance.lesson_results import Rate
from afterwit.reports.weekly import Day, rate_of

_MOST_DAYS = 45  # that are drawn one by one
_WEEK = 7
_TOPS = (0.04, 0.08, 0.2, 0.4, 0.6, 0.8, 1)  # each of which quarters into whole percentages
_HEADROOM = 1.25
_LEVELS = 4
_DATES = 5  # along the foot, at most


@dataclass(frozen=True)
class Point:
    """A day or a week. `y` is None if none of its runs was checked."""

    day: date
    rate: Rate
    unchecked: int
    approvals: int
    x: float
    y: float | None
    y_low: float
    y_high: float


@dataclass(frozen=True)
class Chart:
    is_weekly: bool
    points: list[Point]
    lines: list[tuple[Point, Point]]
    levels: list[tuple[float, float]]  # a rate, and its place
    dated: list[Point]


def of(days: list[Day]) -> Chart:
    size = 1 if len(days) <= _MOST_DAYS else _WEEK
    parts = [days[start : start + size] for start in range(0, len(days), size)]
    rates = list(map(rate_of, parts))
    highest = min(1, max(rate.rate or 0 for rate in rates) * _HEADROOM)
    top = next(top for top in _TOPS if highest <= top)

    def place(rate: float) -> float:
        return round(100 - 100 * min(1, rate / top), 2)

    points = [
        Point(
            day=part[0].day,
            rate=rate,
            unchecked=sum(day.unchecked for day in part),
            approvals=sum(day.approvals for day in part),
            x=round(100 * (number + 0.5) / len(parts), 2),
            y=None if rate.rate is None else place(rate.rate),
            y_low=place(rate.low),
            y_high=place(rate.high),
        )
        for number, (part, rate) in enumerate(zip(parts, rates, strict=True))
    ]
    levels = [top * step / _LEVELS for step in range(_LEVELS + 1)]
    apart = -(-len(points) // _DATES)
    return Chart(
        is_weekly=size == _WEEK,
        points=points,
        lines=[(one, other) for one, other in pairwise(points) if one.rate.total and other.rate.total],
        levels=[(level, place(level)) for level in levels],
        dated=points[apart // 2 :: apart],
    )
