"""The share of runs with a fault has risen beyond chance.

This is a window-limited generalised likelihood ratio test. It tries stretches of the latest runs against the runs
before them. Each run is another try, so the evidence that it demands grows with the logarithm of the traffic.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, func, select

from afterwit.alerts import evidence, storage
from afterwit.alerts.records import Ending
from afterwit.alerts.storage import Raised, Trouble
from afterwit.context import Context
from afterwit.memory.guidance.lesson_results import Rate
from afterwit.store import last_heard
from afterwit.store.schema import reviews, traces
from afterwit.store.types import AnyRow

_WINDOW = 2000  # runs
_STRETCHES = [round(10 * 1.4**step) for step in range(14)]
_VOTES = 2  # the most runs that one person counts for, on each side
_FEWEST_BEFORE = 20
_FEWEST_FAULTS = 5
_RISE = 1.5  # times the usual rate. In heavy traffic a smaller rise is beyond chance too, and is no alarm
_BACK = 1.25  # times the usual rate, and then `_SLACK` more
_SLACK = 0.02
_TRIES_A_RUN = 0.3  # neighbouring looks share most of their runs
_LEAST_EVIDENCE = 6.5  # as the logarithm of a likelihood ratio
_MONTH = timedelta(days=30)
_FRESH = timedelta(days=7)
_CLOCKS_DIFFER = timedelta(days=1)
_AT_ONCE = timedelta(seconds=0.5)

Rows = Sequence[AnyRow]


class _Tally(NamedTuple):
    """In votes. What is neither `faulty` nor `sound` had nothing to be checked against."""

    faulty: float
    sound: float
    total: float

    @property
    def rate(self) -> float:
        return self.faulty / self.total if self.total else 0

    @property
    def rate_of_checked(self) -> float:
        return self.faulty / (self.faulty + self.sound) if self.faulty else 0

    def against(self, rate: float) -> float:
        """How much better its own rate explains it than this one does, as a log-likelihood ratio."""
        sides = [(self.faulty, rate), (self.total - self.faulty, 1 - rate)]
        return sum(seen * math.log(seen / self.total / share) for seen, share in sides if seen > 1e-9)


@dataclass
class _Runs:
    """Reviewed runs, in order of time."""

    rows: Rows

    def __post_init__(self) -> None:
        numbers: dict[object, int] = {}
        people = [numbers.setdefault(who or row, len(numbers)) for row, who, _, _ in self.rows]
        # An id that every run has names the app, and no person.
        self._people = np.array(people if len(numbers) > 1 else range(len(people)), np.int64)
        scores = np.array([score for _, _, _, score in self.rows], np.float64)  # None is neither of these
        self.faulty, self._sound = scores < 100, scores == 100

    def tally(self, start: int, end: int | None = None) -> _Tally:
        people = self._people[start:end]
        votes = np.minimum(1, _VOTES / np.bincount(people)[people])
        return _Tally(votes[self.faulty[start:end]].sum(), votes[self._sound[start:end]].sum(), votes.sum())

    def count_before(self, time: datetime) -> int:
        return sum(row.time < time for row in self.rows)

    @property
    def enough(self) -> float:
        """The evidence at which steady traffic at this pace gives well under one alarm a month."""
        span = self.rows[-1].time - self.rows[0].time
        shortest = timedelta(minutes=10) if len(self.rows) == _WINDOW else timedelta(days=1)
        monthly_runs = len(self.rows) * (_MONTH / max(span, shortest))
        return max(_LEAST_EVIDENCE, math.log(monthly_runs * _TRIES_A_RUN))


def find(ctx: Context, conn: Connection) -> Trouble | None:
    last = storage.last_about(ctx, conn, "rate")
    if last and not last.closed_at:
        return None
    rows = _latest(ctx, conn)
    if last and last.closed_at:
        rows = _after_alert(rows, last, last.closed_at)
    if len(rows) <= _FEWEST_BEFORE or rows[-1].time < ctx.db.now() - _FRESH:
        return None
    runs = _Runs(rows)
    earliest = runs.count_before(last.closed_at) if last and last.closed_at else 0
    starts = [start for start in _starts(ctx, conn, rows) if start >= earliest]
    weighed = [(_evidence(runs.tally(0, start), runs.tally(start)), start) for start in starts]
    weight, start = max(weighed, default=(0, 0))
    if weight < runs.enough:
        return None
    start = _likeliest_start(runs, start, earliest)
    faulty = [row.trace for row, is_faulty in zip(rows[start:], runs.faulty[start:], strict=True) if is_faulty]
    usual = {"usual_count": int(runs.faulty[:start].sum()), "usual_total": start}
    trouble = evidence.shown_by(ctx, conn, faulty, total=len(rows) - start, since=rows[start].time, **usual)
    return trouble.model_copy(update={"app_version": _version_that_came(conn, rows, runs, start)})


def follow(ctx: Context, conn: Connection, alert: Raised) -> Trouble | Ending:
    """It is over once the latest runs are near the usual rate, and beyond chance under the risen one."""
    if alert.dismissed_at:
        return "dismissed"
    trouble = alert.trouble
    usual = trouble.usual_count / trouble.usual_total
    back = usual * _BACK + _SLACK
    rows = _latest(ctx, conn)
    runs = _Runs(rows)
    start = runs.count_before(trouble.since)
    end = sum(row.time <= trouble.until for row in rows)
    is_in_view = start > 0 or len(rows) < _WINDOW
    halfway = (trouble.count + usual * trouble.total) / 2
    if is_in_view and runs.faulty[start:end].sum() <= halfway:  # its findings were marked wrong, or its runs erased
        return "withdrawn"
    risen = min(0.99, max(Rate.of(trouble.count, trouble.total).low, min(2 * usual, (1 + usual) / 2)))
    latest = (runs.tally(len(rows) - stretch) for stretch in _STRETCHES if stretch <= len(rows) - end)
    if any(tally.rate <= min(back, risen) and tally.against(risen) >= runs.enough for tally in latest):
        return "passed"
    return trouble


def _latest(ctx: Context, conn: Connection) -> Rows:
    """Without those whose review failed, or that had no answer."""
    who = func.coalesce(traces.c.user, traces.c.conversation)
    columns = select(reviews.c.trace, who, reviews.c.time, reviews.c.score)
    in_bank = (reviews.c.bank == ctx.bank) & (reviews.c.time < ctx.db.now() + _CLOCKS_DIFFER)
    was_read = reviews.c.score.is_not(None) | (reviews.c.status == "local")
    query = columns.join(traces, traces.c.id == reviews.c.trace).where(in_bank, was_read)
    rows = conn.execute(query.order_by(reviews.c.time.desc()).limit(_WINDOW)).all()
    return sorted(rows, key=lambda row: (row[2], row[0]))  # the index orders those of one time by their scores


def _after_alert(rows: Rows, last: Raised, closed_at: datetime) -> Rows:
    """A rate that the owner dismissed is the usual one from then on. One that passed is no part of the usual."""
    if last.dismissed_at:
        return [row for row in rows if row.time >= last.trouble.since]
    return [row for row in rows if not last.trouble.since <= row.time <= closed_at]


def _starts(ctx: Context, conn: Connection, rows: Rows) -> set[int]:
    """Where a rise may have begun. A log with no times may be sorted by anything, so none begins inside one."""
    starts = {len(rows) - stretch for stretch in _STRETCHES if len(rows) - stretch >= _FEWEST_BEFORE}
    uploaded = last_heard.latest(conn, ctx.bank).get("logs")
    if not starts or not uploaded or uploaded < rows[0].time - _CLOCKS_DIFFER:
        return starts
    pauses = [at for at in range(_FEWEST_BEFORE, len(rows)) if rows[at].time - rows[at - 1].time >= _AT_ONCE]
    return {min(pauses, key=lambda at: abs(at - start)) for start in starts} if pauses else set()


def _evidence(before: _Tally, since: _Tally) -> float:
    """That the rate has risen. Nothing, if more faults are found only because more runs can be checked."""
    is_enough = before.total >= _FEWEST_BEFORE and since.faulty >= _FEWEST_FAULTS
    has_risen = since.rate >= min(_RISE * before.rate, (1 + before.rate) / 2) and since.rate > before.rate
    if not (is_enough and has_risen) or since.rate_of_checked < before.rate_of_checked:
        return 0
    common = (before.faulty + since.faulty) / (before.total + since.total)
    return before.against(common) + since.against(common)


def _likeliest_start(runs: _Runs, near: int, earliest: int) -> int:
    """The stretches are coarse. It is the faulty run around there from which the rise is plainest."""
    count = len(runs.rows)
    reach = (count - near) // 2
    around = range(max(earliest, _FEWEST_BEFORE, near - reach), near + reach)
    starts = [near, *(start for start in around if runs.faulty[start])]
    return max(starts, key=lambda start: _evidence(runs.tally(0, start), runs.tally(start)))


def _version_that_came(conn: Connection, rows: Rows, runs: _Runs, start: int) -> str | None:
    """The version with most of the added faults, if it was new then."""
    of_runs = select(traces.c.id, traces.c.app_version).where(traces.c.id.in_([row.trace for row in rows]))
    by_run: dict[int, str | None] = dict(conn.execute(of_runs).all())
    versions = [by_run[row.trace] for row in rows]
    usual = runs.faulty[:start].mean()
    added: dict[str | None, float] = dict.fromkeys(versions[start:], 0)
    for version, is_faulty in zip(versions[start:], runs.faulty[start:], strict=True):
        added[version] += is_faulty - usual
    worst = max(added, key=added.__getitem__)
    is_new = versions[:start].count(worst) <= min(len(rows) - start, start / 2)
    return worst if worst and is_new and added[worst] > sum(added.values()) / 2 else None
