"""Removes the traces that are past a bank's `trace_days`. Proposed lessons stay, and approved ones' quotes."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, select

from afterwit.context import Context
from afterwit.inbox.questions import change, cluster_of, stand_alone
from afterwit.inbox.records import Quote
from afterwit.store import jobs, provenance, schema
from afterwit.store.database import Database
from afterwit.store.jobs import Job
from afterwit.store.schema import asks, banks, findings, kept_quotes, lessons, questions, traces
from afterwit.traces import storage

_AT_ONCE = 200


def queue(db: Database) -> None:
    with db.read() as conn:
        wanting = conn.scalars(select(banks.c.id).where(banks.c.config["trace_days"].as_integer().is_not(None))).all()
    for bank in wanting:
        with db.write(bank) as conn:
            jobs.enqueue(db, conn, bank, "expire", priority=100)


def run(ctx: Context, job: Job) -> None:
    if not ctx.config.trace_days:
        return
    limit = ctx.db.now() - timedelta(days=ctx.config.trace_days)
    total = 0
    with job.step({}) as conn:
        _keep_proposed(ctx, conn, limit)
    oldest = select(traces.c.id, traces.c.created_at).where(traces.c.bank == ctx.bank).order_by(traces.c.id)
    while True:
        counts = {"traces": 0}
        with job.step(counts) as conn:
            old = [row.id for row in conn.execute(oldest.limit(_AT_ONCE)).all() if row.created_at < limit]
            if old:
                keep_quotes(ctx, conn)
                _remove_asks(ctx, conn, old)
                ctx.remove(conn, traces, old)
                counts["traces"] = len(old)
                total += len(old)
            elif total:
                ctx.audit(conn, "expire", traces=total)
                ctx.enqueue(conn, "purge", delay=5)
        if not old:
            return


def _keep_proposed(ctx: Context, conn: Connection, limit: datetime) -> None:
    """A proposed lesson whose runs are all about to go still waits for the owner's word, without their quotes."""
    proposing = select(questions).where(
        questions.c.bank == ctx.bank, questions.c.status == "open", questions.c.proposes
    )
    for row in conn.execute(proposing.where(questions.c.body.is_not(None))).all():
        quoted = (storage.find(ctx, conn, quote["trace_id"] or "") for quote in row.body["quotes"])
        members = select(findings.c.trace).where(findings.c.cluster == (cluster_of(row.subject) or 0))
        its_runs = traces.c.id.in_(members) | traces.c.id.in_([run.row for run in quoted if run])
        runs = conn.execute(select(traces.c.id, traces.c.created_at).where(its_runs)).all()
        if runs and all(run.created_at < limit for run in runs):
            stand_alone(ctx, conn, row, [run.id for run in runs])
            change(conn, row, body=row.body | {"quotes": []})


def _remove_asks(ctx: Context, conn: Connection, runs: list[int]) -> None:
    named = select(schema.aliases.c.alias).where(schema.aliases.c.trace.in_(runs))
    ctx.remove(conn, asks, conn.scalars(select(asks.c.id).where(asks.c.bank == ctx.bank, asks.c.trace.in_(named))))


def keep_quotes(ctx: Context, conn: Connection, *where: ColumnElement[bool]) -> None:
    """All of a question's at once, since losing one run blanks it. Erasing a run's user still takes its quote."""
    taught = questions.c.name.in_(select(lessons.c.question).where(lessons.c.bank == ctx.bank, *where))
    quoting = select(questions).where(questions.c.bank == ctx.bank, taught, questions.c.body.is_not(None))
    for row in conn.execute(quoting).all():
        if _kept(ctx, conn, row.name):
            continue  # or a fault that goes on would have more kept for ever
        for quote in row.body["quotes"]:
            if quote["trace_id"] and (run := storage.find(ctx, conn, quote["trace_id"])):
                ctx.add(conn, kept_quotes, provenance.of_run(conn, run.row), question=row.name, body=quote)


def _kept(ctx: Context, conn: Connection, question: str | None) -> list[Quote]:
    own = select(kept_quotes.c.body).where(kept_quotes.c.bank == ctx.bank, kept_quotes.c.question == question)
    return [Quote.model_validate(body) for body in conn.scalars(own.order_by(kept_quotes.c.id))]


def quotes(ctx: Context, conn: Connection, question: str | None, live: list[Quote]) -> list[Quote]:
    """A lesson's evidence. What was kept has no `trace_id` once its run is gone."""
    shown = {quote.trace_id for quote in live}
    older = []
    for quote in _kept(ctx, conn, question):
        if quote.trace_id not in shown:
            has_run = storage.find(ctx, conn, quote.trace_id or "")
            older.append(quote if has_run else quote.model_copy(update={"trace_id": None}))
    return older + live
