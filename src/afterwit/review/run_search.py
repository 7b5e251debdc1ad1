"""Lists and searches a bank's runs."""

from datetime import datetime
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Row, Select, delete, func, insert, select

from afterwit.context import Context
from afterwit.memory import times
from afterwit.records import LocalTime, Page, Paged, Result
from afterwit.review.result import Finding, Review, Status
from afterwit.review.timeline import Timeline
from afterwit.store.postings import columns, numbers
from afterwit.store.schema import aliases, clusters, findings, reviews, trace_terms, traces
from afterwit.text.tokens import terms
from afterwit.text.unicode import shorten
from afterwit.traces.record import Rating

# Terms that no word starts with. A finding's type follows the first.
_FAULTY = "!"
_SOUND = "="
_UNCHECKED = "unchecked"  # is sought as if it were a finding's type
_MOST_TERMS = 5000
_MOST_SOUGHT = 30
_MOST_SORTED = 2000
_table = traces.c


class RunFilter(Paged):
    """`q` is words that were said in a run, or its id, user or conversation. `finding` is a finding's type.

    `fault` is a recurring fault's id.

    A run that could not be checked is neither `faulty` nor not. `finding="unchecked"` lists those.
    """

    q: str = ""
    faulty: bool | None = None
    finding: str | None = None
    fault: str | None = None
    rating: Rating | None = None
    user: str | None = None
    app_version: str | None = None
    since: LocalTime | None = None
    until: LocalTime | None = None


class Listed(Result):
    """A run in brief. `status` is its review's, and None until that is made."""

    id: str
    time: datetime
    input: str
    output: str
    user: str | None
    conversation: str | None
    rating: Rating | None
    app_version: str | None = None
    status: Status | None = None
    overall_score: int | None = None
    summary: str | None = None
    findings: list[Finding] = []


def index(ctx: Context, conn: Connection, run: Timeline, review: Review) -> None:
    """With its review and not with its write, which must be quick."""
    texts = [run.trace.input, run.trace.output, run.trace.expected, run.stored.comment or ""]
    texts += [event.text for event in run.of("user", "answer")]
    indexed = list(dict.fromkeys(terms("\n".join(dict.fromkeys(texts)), characters=True)))[:_MOST_TERMS]
    if review.findings:
        indexed += [_FAULTY, *(_FAULTY + finding.type[:200] for finding in review.findings)]
    else:
        indexed.append(_FAULTY + _UNCHECKED if review._is_unchecked else _SOUND)
    conn.execute(delete(trace_terms).where(trace_terms.c.trace == run.stored.row))
    if rows := [{"bank": ctx.bank, "term": term, "trace": run.stored.row} for term in dict.fromkeys(indexed)]:
        conn.execute(insert(trace_terms), rows)


def page(ctx: Context, conn: Connection, asked: RunFilter) -> Page[Listed]:
    """The latest first."""
    latest = select(_table.id).where(_table.bank == ctx.bank).order_by(_table.time.desc(), _table.id.desc())
    if (wanted := _wanted(ctx, conn, asked)) is None:
        ids = list(conn.scalars(latest.limit(asked.limit).offset(asked.offset)))
        total = conn.execute(select(func.count()).where(_table.bank == ctx.bank)).scalar_one()
    else:
        ids = _in_order(conn, latest, wanted, asked.offset + asked.limit)[asked.part]
        total = len(wanted)
    current = (reviews.c.trace == _table.id) & (reviews.c.version == _table.version)
    listed = select(traces, reviews.c.result).outerjoin(reviews, current).where(_table.id.in_(ids))
    rows = {row.id: row for row in conn.execute(listed)}
    return asked.page([_listed(rows[trace]) for trace in ids if trace in rows], total)


def _wanted(ctx: Context, conn: Connection, asked: RunFilter) -> NDArray[np.int64] | None:
    """Each condition is one range of an index, and they meet here. A planner would probe row by row."""

    def where(*conditions: ColumnElement[bool]) -> NDArray[np.int64]:
        return numbers(conn, _table.id, _table.bank == ctx.bank, *conditions)

    def holding(term: str) -> NDArray[np.int64]:
        return numbers(conn, trace_terms.c.trace, trace_terms.c.bank == ctx.bank, trace_terms.c.term == term)

    matches = []
    if asked.faulty is not None:
        matches.append(holding(_FAULTY if asked.faulty else _SOUND))
    if asked.finding:
        matches.append(holding(_FAULTY + asked.finding))
    if asked.fault:
        named_cluster = select(clusters.c.id).where(clusters.c.bank == ctx.bank, clusters.c.name == asked.fault)
        matches.append(
            np.unique(numbers(conn, findings.c.trace, findings.c.cluster == named_cluster.scalar_subquery()))
        )
    if asked.rating:
        matches.append(where(_table.rating == asked.rating))
    if asked.user:
        matches.append(where(_table.user.in_(ctx.defense.spellings(asked.user))))
    if asked.app_version:
        matches.append(where(_table.app_version == asked.app_version))
    period = [_table.time >= times.in_utc(asked.since, ctx.config.zone)] if asked.since else []
    period += [_table.time < times.in_utc(asked.until, ctx.config.zone)] if asked.until else []
    if period:
        matches.append(where(*period))
    if sought := asked.q.strip():
        names = ctx.defense.spellings(sought)
        named = [where(column.in_(names)) for column in (_table.user, _table.conversation)]
        named.append(numbers(conn, aliases.c.trace, aliases.c.bank == ctx.bank, aliases.c.alias.in_(names)))
        if words := list(dict.fromkeys(terms(sought)))[:_MOST_SOUGHT]:
            named.append(_common([holding(term) for term in words]))
        matches.append(np.unique(np.concatenate(named)))
    return _common(matches) if matches else None


def _common(lists: list[NDArray[np.int64]]) -> NDArray[np.int64]:
    return reduce(lambda kept, other: kept[np.isin(kept, other)], sorted(lists, key=len))


def _in_order(conn: Connection, latest: Select[int], wanted: NDArray[np.int64], count: int) -> list[int]:
    """A few are sorted. Many are met soon enough on the way down the list of all."""
    if len(wanted) <= _MOST_SORTED:
        few = conn.execute(select(_table.time, _table.id).where(_table.id.in_(wanted.tolist()))).all()
        return [row.id for row in sorted(few, reverse=True)]
    found: list[int] = []
    passed, size = 0, max(5000, 2 * count)
    while len(found) < count:
        ids = columns(conn, [latest.limit(size).offset(passed).subquery().c.id])[0]
        if not len(ids):
            break
        found += ids[np.isin(ids, wanted)].tolist()
        passed, size = passed + size, size * 4
    return found


def _listed(row: Row[Any]) -> Listed:
    texts = {name: shorten(row.body.get(name, ""), 300) for name in ("input", "output")}
    review = dict(Review.model_validate(row.result)) if row.result else {}
    return Listed.model_validate(
        row._asdict() | review | texts | {"id": row.name, "app_version": row.app_version or None}
    )
