"""How each version of the app has done on live runs, and how two compare."""

import math
from collections import Counter
from datetime import datetime
from statistics import fmean, median
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, Select, func, select

from afterwit.context import Context
from afterwit.errors import InvalidInput, NotFound
from afterwit.inbox import questions
from afterwit.memory.guidance.lesson_results import Rate
from afterwit.records import Input, Page, Paged, Result
from afterwit.store.schema import findings, reviews, traces
from afterwit.traces import usage
from afterwit.traces.record import AppVersion as VersionName
from afterwit.traces.versions import stated

_MEASURED = 200  # a version's latest runs, from which its latency, tokens and cost are taken
_MOST_FAULTS = 20
_CHANCE = 0.05
_table = traces.c

Verdict = Literal["better", "worse", "unclear"]
Change = Literal["came", "went", "stayed"]


class AppVersion(Result):
    """One version of the app. `faulty` is of its `checked` runs alone. If `fingerprinted`, no caller named it.

    `latency_ms` is the median of its latest runs, and `tokens` and `cost` (in US dollars) their mean for one run.
    Each is None if the runs do not say.
    """

    name: str
    fingerprinted: bool
    model: str | None
    first_seen: datetime
    last_seen: datetime
    runs: int
    checked: int
    faulty: Rate
    dislikes: int
    latency_ms: float | None
    tokens: float | None
    cost: float | None


class FaultChange(Result):
    """A recurring fault, and the checked runs of each version that had it."""

    title: str
    change: Change
    rate: Rate
    rate_against: Rate
    beyond_chance: bool
    question_id: str


class VersionComparison(Result):
    """`change` is the fault rate of `app_version` less that of `against`, and has a 95% interval.

    It is None if either has no checked run. The `verdict` is `unclear` unless the change is `beyond_chance`.
    """

    app_version: AppVersion
    against: AppVersion
    verdict: Verdict
    beyond_chance: bool
    change: float | None
    change_low: float | None
    change_high: float | None
    faults: list[FaultChange]


class VersionPair(Input):
    app_version: VersionName = None
    against: VersionName = None


def page(ctx: Context, conn: Connection, asked: Paged) -> Page[AppVersion]:
    """The newest first."""
    seen = conn.execute(_seen(ctx)).all()
    return asked.page([_described(ctx, conn, row) for row in seen[asked.part]], len(seen))


def in_period(ctx: Context, conn: Connection, start: datetime, end: datetime) -> list[Row[*tuple[Any, ...]]]:
    """Each version's `name`, `first` time, reviewed `runs`, and `checked` and `faulty` ones. The newest is first."""
    first = func.min(_table.time).label("first")
    counts = func.count().label("runs"), func.count(reviews.c.score).label("checked")
    faulty = func.count().filter(reviews.c.score < 100).label("faulty")
    versions = select(_table.app_version.label("name"), first, *counts, faulty).join(
        reviews, reviews.c.trace == _table.id
    )
    versions = versions.where(_table.bank == ctx.bank, _table.app_version > "", _table.time >= start, _table.time < end)
    return list(conn.execute(versions.group_by(_table.app_version).order_by(first.desc(), _table.app_version)))


def need(ctx: Context, conn: Connection, name: str) -> None:
    """A misspelt version must not look like one with no faults."""
    if not conn.scalar(select(_table.id).where(*_of(ctx, name)).limit(1)):
        raise NotFound(f"No run has the app version {name!r}. `afterwit versions` lists them.")


def compare(ctx: Context, conn: Connection, pair: VersionPair) -> VersionComparison:
    new, old = _chosen(ctx, conn, pair)
    is_known = bool(new.checked and old.checked)
    low, high = new.faulty.change_from(old.faulty)
    beyond_chance = differ(new.faulty, old.faulty)
    change = (new.faulty.rate or 0) - (old.faulty.rate or 0)
    direction: Verdict = "worse" if change > 0 else "better"
    return VersionComparison(
        app_version=new,
        against=old,
        verdict=direction if beyond_chance else "unclear",
        beyond_chance=beyond_chance,
        change=change if is_known else None,
        change_low=low if is_known else None,
        change_high=high if is_known else None,
        faults=_fault_changes(ctx, conn, new, old) if is_known else [],
    )


def differ(one: Rate, other: Rate) -> bool:
    """Whether chance does not explain their difference. The interval alone is too bold on a handful of runs."""
    low, high = one.change_from(other)
    return bool(one.total and other.total) and (low > 0 or high < 0) and _exact_tail(one, other) <= _CHANCE / 2


def _exact_tail(one: Rate, other: Rate) -> float:
    """Fisher's test, with half of the chance of the count that was seen: the mid-p."""
    lower, higher = sorted((one, other), key=lambda rate: rate.rate or 0)
    faults = lower.count + higher.count
    all_ways = _log_ways(lower.total + higher.total, faults)
    counts = range(max(0, faults - higher.total), lower.count + 1)
    ways = [_log_ways(lower.total, count) + _log_ways(higher.total, faults - count) for count in counts]
    chances = [math.exp(way - all_ways) for way in ways]
    return sum(chances) - chances[-1] / 2


def _log_ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def _of(ctx: Context, name: str) -> tuple[ColumnElement[bool], ...]:
    return _table.bank == ctx.bank, _table.app_version == name


def _seen(ctx: Context) -> Select[*tuple[Any, ...]]:
    first = func.min(_table.time).label("first")
    versions = select(_table.app_version, first, func.max(_table.time).label("last"))
    named = versions.where(_table.bank == ctx.bank, _table.app_version > "")
    return named.group_by(_table.app_version).order_by(first.desc(), func.min(_table.id).desc())


def _chosen(ctx: Context, conn: Connection, pair: VersionPair) -> tuple[AppVersion, AppVersion]:
    """Unless they are named: the newest, and the one that came before it."""
    for name in filter(None, (pair.app_version, pair.against)):
        need(ctx, conn, name)
    seen = {row.app_version: row for row in conn.execute(_seen(ctx))}
    names = [name for name in seen if name != pair.against]
    new = pair.app_version or next(iter(names), None)
    earlier = names[names.index(new) + 1 :] if new in names else []
    old = pair.against or next(iter(earlier), None)
    if not new or not old or new == old:
        raise InvalidInput("A comparison needs two different app versions. `afterwit versions` lists them.")
    return _described(ctx, conn, seen[new]), _described(ctx, conn, seen[old])


def _described(ctx: Context, conn: Connection, seen: Row[Any]) -> AppVersion:
    its_runs = _of(ctx, seen.app_version)
    counts = select(
        func.count().filter(_table.submitted | reviews.c.id.is_not(None)),
        func.count(reviews.c.score),
        func.count().filter(reviews.c.score < 100),
        func.count().filter(_table.rating == "dislike"),
    )
    with_reviews = counts.select_from(traces).outerjoin(reviews, reviews.c.trace == _table.id)
    runs, checked, faulty, dislikes = conn.execute(with_reviews.where(*its_runs)).one()
    bodies = conn.scalars(select(_table.body).where(*its_runs).order_by(_table.time.desc()).limit(_MEASURED)).all()
    models = Counter(filter(None, map(stated.model, bodies)))
    latencies = [value for value in map(usage.latency_ms, bodies) if value is not None]
    tokens = [value for value in map(usage.tokens, bodies) if value is not None]
    costs = [value for value in map(usage.cost, bodies) if value is not None]
    return AppVersion(
        name=seen.app_version,
        fingerprinted=not any(map(stated.version, bodies)),
        model=max(models, key=models.__getitem__, default=None),
        first_seen=seen.first,
        last_seen=seen.last,
        runs=runs,
        checked=checked,
        faulty=Rate.of(faulty, checked),
        dislikes=dislikes,
        latency_ms=median(latencies) if latencies else None,
        tokens=fmean(tokens) if tokens else None,
        cost=fmean(costs) if costs else None,
    )


def _fault_changes(ctx: Context, conn: Connection, new: AppVersion, old: AppVersion) -> list[FaultChange]:
    """Those that changed most come first."""
    in_new, in_old = _runs_by_cluster(ctx, conn, new.name), _runs_by_cluster(ctx, conn, old.name)
    recurring = sorted(cluster for cluster, runs in (in_new + in_old).items() if runs > 1)
    recurring.sort(key=lambda cluster: -abs(in_new[cluster] / new.checked - in_old[cluster] / old.checked))
    changes: list[FaultChange] = []
    for cluster in recurring[:_MOST_FAULTS]:
        question = questions.about(ctx, conn, questions.cluster_subject(cluster))
        if not question or not question.body:
            continue
        rate, rate_against = Rate.of(in_new[cluster], new.checked), Rate.of(in_old[cluster], old.checked)
        change = FaultChange(
            title=question.body["title"],
            change=_change(rate.count, rate_against.count),
            rate=rate,
            rate_against=rate_against,
            beyond_chance=differ(rate, rate_against),
            question_id=question.name,
        )
        changes.append(change)
    return changes


def _change(runs: int, runs_before: int) -> Change:
    if not runs_before:
        return "came"
    return "stayed" if runs else "went"


def _runs_by_cluster(ctx: Context, conn: Connection, name: str) -> Counter[int]:
    counted = select(findings.c.cluster, func.count(findings.c.trace.distinct()))
    its_findings = counted.join(traces, _table.id == findings.c.trace).where(*_of(ctx, name))
    rows = conn.execute(its_findings.where(findings.c.cluster.is_not(None)).group_by(findings.c.cluster))
    return Counter(dict(rows.all()))
