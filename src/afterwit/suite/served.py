"""Runs the suite in the background, on the app that the server's settings name."""

from contextlib import closing
from datetime import timedelta
from functools import partial

from sqlalchemy import select

from afterwit.context import Context
from afterwit.errors import Conflict, InvalidInput
from afterwit.store import jobs
from afterwit.store.database import Database
from afterwit.store.jobs import Job
from afterwit.store.schema import test_runs
from afterwit.suite import apps, calls, runs
from afterwit.suite.calls import Call
from afterwit.suite.runner import Runner
from afterwit.suite.runs import RUNNING, RunOptions

_ABANDONED = timedelta(minutes=15)  # with no answer marked


def start(ctx: Context, options: RunOptions) -> str:
    """The app is the owner's setting, and never a caller's."""
    end_abandoned(ctx)
    with closing(apps.of(**ctx.settings.tested_app())) as app:
        options.app_version = options.app_version or ctx.settings.app.version
        plan = calls.plan(ctx, app.name, options)
    with ctx.write() as conn:
        planned = [call.model_dump() for call in plan.calls]
        ctx.enqueue(conn, "test", plan.run_id, calls=planned, concurrency=options.concurrency)
    return plan.run_id


def run(ctx: Context, job: Job) -> None:
    """After a crash it goes on with the calls that are left."""
    name = job.subject
    with ctx.read() as conn:
        row = runs.row_of(ctx, conn, name)
        made = runs.made(conn, row)
    planned = [Call.model_validate(call) for call in job.payload["calls"]]
    left = [call for call in planned if (call.test_id, call.wording_id, call.round) not in made]
    if row.status != RUNNING:
        return
    try:
        with closing(apps.of(**ctx.settings.tested_app())) as app:
            runner = Runner(
                app, partial(calls.request, ctx), partial(calls.record, ctx, name), job.payload["concurrency"]
            )
            runner.run(left, lambda done, total: None)
    except Conflict:  # someone has stopped it
        return
    except InvalidInput as error:
        runs.finish(ctx, name, str(error))
    runs.finish(ctx, name)


def end_abandoned(ctx: Context, job: Job | None = None) -> None:
    """Runs whose process has died. Real runs of the app may be held for them."""
    stale = (test_runs.c.status == RUNNING, test_runs.c.active_at < ctx.db.now() - _ABANDONED)
    with ctx.read() as conn:
        names = conn.scalars(select(test_runs.c.name).where(test_runs.c.bank == ctx.bank, *stale)).all()
    for name in names:
        runs.finish(ctx, name, "It was abandoned before its end.")


def queue_ending(db: Database) -> None:
    with db.read() as conn:
        banks = conn.scalars(select(test_runs.c.bank).where(test_runs.c.status == RUNNING).distinct()).all()
    for bank in banks:
        with db.write(bank) as conn:
            jobs.enqueue(db, conn, bank, "end_tests", priority=100)
