"""Keeps a test's calls out of the bank's runs. The app that is tested may report to the very bank that tests it.

A run is a test's if it names the test's user. An app may not pass that on, so it is a test's too if it holds a
question and its answer just as a test did, while that test was running.
"""

from collections.abc import Callable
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
    running = select(test_runs.c.body).where(test_runs.c.bank == ctx.bank, test_runs.c.status == "running")
    with ctx.read() as conn:
        user = conn.scalar(select(traces.c.user).where(traces.c.id == job.subject))
        is_testing = conn.scalar(running.exists().select())
    if user in ctx.defense.spellings(USER):
        with job.commit() as conn:
            ctx.remove(conn, traces, [job.subject])
        return
    if is_testing:
        with ctx.write() as conn:  # so that the test cannot end in between
            is_held = _is_asked(conn, ctx, job.subject)
        if is_held:
            return
    review(ctx, job)


def _is_asked(conn: Connection, ctx: Context, trace: int) -> bool:
    stored = storage.by_row(conn, trace)
    running = select(test_runs).where(test_runs.c.bank == ctx.bank, test_runs.c.status == "running")
    for run in conn.execute(running).all() if stored else []:
        if stored and trace in _during(conn, run, traces.c.id == trace):
            return question(_last_exchange(stored)[0]) in run.body.get("asked", [])
    return False


def _during(conn: Connection, run: Row[Any], *where: Any) -> list[int]:
    """The runs that came in since a test began, and have no review."""
    is_new = (traces.c.time >= run.created_at - _CLOCKS_APART, traces.c.created_at >= run.created_at)
    is_reviewed = exists().where(reviews.c.trace == traces.c.id)
    return list(conn.scalars(select(traces.c.id).where(traces.c.bank == run.bank, *is_new, ~is_reviewed, *where)))


def sweep(ctx: Context, conn: Connection, run: Row[Any]) -> None:
    """When a test ends, its own runs go, and the real ones that were held are reviewed."""
    provenance.remove(ctx.db, conn, ctx.bank, provenance.USER, ctx.defense.spellings(USER))
    asked = set(run.body.get("asked", []))
    exchanges = set(conn.scalars(select(attempts.c.exchange).where(attempts.c.run == run.id)))
    for row in _during(conn, run) if asked else []:
        stored = storage.by_row(conn, row)
        said, answer = _last_exchange(stored) if stored else ("", "")
        if not stored or question(said) not in asked:
            continue
        if exchange(said, answer) in exchanges or not (answer or stored.trace.user):
            ctx.remove(conn, traces, [row])
        elif answer or stored.submitted:
            ctx.enqueue(conn, "review", row)
