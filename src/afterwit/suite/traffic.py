"""Keeps a test's calls out of the bank's runs. The app that is tested may report to the very bank that tests it.

A run is a test's if it names the test's user. An app may not pass that on, so it is a test's too if it holds a
question and its answer just as a test did, while that test was running.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, exists, select

from afterwit.context import Context
from afterwit.records import digest
from afterwit.review.timeline import Timeline
from afterwit.store import provenance
from afterwit.store.jobs import Job
from afterwit.store.schema import attempts, reviews, test_runs, traces
from afterwit.suite.drafts import same_words
from afterwit.traces import storage
from afterwit.traces.storage import Stored

USER = "afterwit-test"
RUNNING = "running"
_CLOCKS_APART = timedelta(minutes=5)  # the app's and ours


def question(text: str) -> str:
    return digest(same_words(text))[:8]


def exchange(asked: str, answer: str) -> str:
    return digest(same_words(asked), same_words(answer))


def _last_exchange(stored: Stored) -> tuple[str, str]:
    run = Timeline(stored)
    return (run.answers[-1].asked, run.answers[-1].text) if run.answers else (stored.trace.input, "")


def unless_a_tests(review: Callable[[Context, Job], None], ctx: Context, job: Job) -> None:
    """The job that reviews a run. One that may be a test's is left for the `sweep`, which will know."""
    with ctx.read() as conn:
        row = conn.execute(
            select(traces.c.user, traces.c.time, traces.c.created_at).where(traces.c.id == job.subject)
        ).first()
        tested = _tests_around(ctx, conn, row) if row else []
        is_late = any(
            _is_late(conn, run, job.subject)
            for run in tested
            if run.status != RUNNING and row and row.created_at > run.active_at
        )
    if is_late or (row and row.user in ctx.defense.spellings(USER)):
        with job.commit() as conn:
            ctx.remove(conn, traces, [job.subject])
        return
    if row and any(run.status == RUNNING for run in tested):
        with ctx.write() as conn:  # so that the test cannot end in between
            is_held = any(_is_asked(conn, run, job.subject) for run in _tests_around(ctx, conn, row))
        if is_held:
            return
    review(ctx, job)


def _tests_around(ctx: Context, conn: Connection, trace: Row[Any, Any, Any]) -> Sequence[Row[Any]]:
    """Those that are running, and those that were at the run's own time."""
    was_running = (test_runs.c.created_at <= trace.time) & (test_runs.c.active_at >= trace.time)
    return conn.execute(
        select(test_runs).where(test_runs.c.bank == ctx.bank, was_running | (test_runs.c.status == RUNNING))
    ).all()


def _is_late(conn: Connection, run: Row[Any], trace: int) -> bool:
    """Spans are sent in batches, so a test's may come after its end."""
    stored = storage.by_row(conn, trace)
    return bool(stored and not stored.rating and _exchanges(conn, run)[exchange(*_last_exchange(stored))])


def _is_asked(conn: Connection, run: Row[Any], trace: int) -> bool:
    stored = storage.by_row(conn, trace) if _during(conn, run, traces.c.id == trace) else None
    return bool(stored and question(_last_exchange(stored)[0]) in run.body.get("asked", []))


def _exchanges(conn: Connection, run: Row[Any]) -> Counter[str]:
    return Counter(conn.scalars(select(attempts.c.exchange).where(attempts.c.run == run.id)).all())


def _during(conn: Connection, run: Row[Any], *where: Any) -> list[int]:
    """The runs that came in since a test began, and have no review."""
    is_new = (traces.c.time >= run.created_at - _CLOCKS_APART, traces.c.created_at >= run.created_at)
    is_reviewed = exists().where(reviews.c.trace == traces.c.id)
    return list(conn.scalars(select(traces.c.id).where(traces.c.bank == run.bank, *is_new, ~is_reviewed, *where)))


def sweep(ctx: Context, conn: Connection, run: Row[Any]) -> None:
    """When a test ends, its own runs go, and the real ones that were held are reviewed."""
    provenance.remove(ctx.db, conn, ctx.bank, provenance.USER, ctx.defense.spellings(USER))
    asked = set(run.body.get("asked", []))
    arrived = (storage.by_row(conn, row) for row in (_during(conn, run) if asked else []))
    suspects = [stored for stored in arrived if stored and question(_last_exchange(stored)[0]) in asked]
    # Each call made one run at most, and a real user is likelier to have a name.
    unclaimed = _exchanges(conn, run)
    for stored in sorted(suspects, key=lambda stored: bool(stored.trace.user)):
        said, answer = _last_exchange(stored)
        only_guided = not (answer or stored.submitted or stored.trace.user)
        if not stored.rating and (only_guided or unclaimed[exchange(said, answer)] > 0):
            unclaimed[exchange(said, answer)] -= 1
            ctx.remove(conn, traces, [stored.row])
        elif answer or stored.submitted:
            ctx.enqueue(conn, "review", stored.row)
