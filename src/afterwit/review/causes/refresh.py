"""The job that names causes again, once the owner has answered or pages have been loaded. It reviews nothing again."""

from typing import Any

from sqlalchemy import Connection, Row, select, update

from afterwit.context import Context
from afterwit.review import conclusion, suggestions
from afterwit.review.causes import of_findings
from afterwit.review.causes.logged import Logged
from afterwit.review.causes.of_findings import Explainer
from afterwit.review.result import Found, Review
from afterwit.review.timeline import Timeline
from afterwit.store import jobs, schema
from afterwit.store.jobs import Job
from afterwit.store.schema import findings, reviews
from afterwit.traces import storage

_MOST_FINDINGS = 2000  # the latest
_AT_ONCE = 20  # runs that are diagnosed before other jobs get a turn
_WRITERS = ("intake", "retain", "embed")


def queue(ctx: Context, conn: Connection, trace: int | None = None) -> None:
    """For one run, or for all. A job outlives an erasure, so it has the run's row and not its id."""
    only: dict[str, Any] = {"traces": [trace]} if trace else {}
    ctx.enqueue(conn, "causes", priority=2, **only)


def run(ctx: Context, job: Job) -> None:
    with ctx.read() as conn:
        is_early = any(jobs.is_running(conn, ctx.bank, kind) for kind in _WRITERS)  # some pages cannot be found yet
        waiting = [] if is_early else _faulty_runs(ctx, conn, job)
    logged = Logged(ctx)
    done = 0
    while waiting and done < _AT_ONCE:
        done += _refresh(ctx, job, waiting.pop(), logged)
    if is_early or waiting:
        rest = {"last": waiting[-1]} if waiting else {}
        with job.commit() as conn:
            ctx.enqueue(conn, job.kind, delay=2 * is_early, priority=2, **job.payload | rest)


def _faulty_runs(ctx: Context, conn: Connection, job: Job) -> list[int]:
    """Their rows, up to the one at which an earlier job stopped."""
    if "traces" in job.payload:
        return list(job.payload["traces"])
    latest = select(findings.c.trace).where(findings.c.bank == ctx.bank).order_by(findings.c.time.desc())
    rows = set(conn.scalars(latest.limit(_MOST_FINDINGS)))
    return sorted(row for row in rows if row <= job.payload.get("last", row))


def _refresh(ctx: Context, job: Job, trace: int, logged: Logged) -> bool:
    """Returns whether there was anything to do."""
    with ctx.read() as conn:
        stored = storage.by_row(conn, trace)
        rows = conn.execute(select(findings).where(findings.c.trace == trace).order_by(findings.c.id)).all()
        review = conn.execute(select(reviews).where(reviews.c.trace == trace)).first()
    if not (stored and review and review.version == stored.version):
        return False  # its review is still to come
    run = Timeline(stored)
    old = [Found.model_validate(row.body) for row in rows]
    new = Explainer(ctx, run, logged).explained(old)
    if new == old:
        return False
    with job.step({}) as conn:
        is_current = conn.scalar(select(reviews.c.result).where(reviews.c.id == review.id)) == review.result
        sources = of_findings.sources_of(ctx, conn, new)
        if sources is None:
            queue(ctx, conn, stored.row)
        elif is_current:
            for row, found in zip(rows, new, strict=True):
                conn.execute(update(findings).where(findings.c.id == row.id).values(body=found.model_dump(mode="json")))
            _rewrite(ctx, conn, review, run, old, new)
            ctx.cite(conn, reviews, review.id, sources)
    return True


def _rewrite(ctx: Context, conn: Connection, row: Row[Any], run: Timeline, old: list[Found], new: list[Found]) -> None:
    """The review's findings, and the advice that follows from them."""
    review = Review.model_validate(row.result)
    before, after = conclusion.advice_for(run, old), conclusion.advice_for(run, new)
    advice = [*(suggestion for suggestion in review.suggestions if suggestion not in (*before, *after)), *after]
    changed = review.model_copy(update={"findings": [found.finding for found in new], "suggestions": advice})
    conn.execute(update(reviews).where(reviews.c.id == row.id).values(result=changed.model_dump(mode="json")))
    table = schema.suggestions.c
    withdrawn = [suggestion.text for suggestion in before if suggestion not in after]
    ctx.remove(
        conn,
        schema.suggestions,
        conn.scalars(select(table.id).where(table.review == row.id, table.text.in_(withdrawn))),
    )
    added = [suggestion for suggestion in after if suggestion not in review.suggestions]
    suggestions.keep(ctx, conn, added, row.id, run.stored.id, row.time)
