"""The jobs that review traces, and the reviews that they store."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, update

from afterwit.context import Context
from afterwit.gate.verdicts import latest
from afterwit.memory.facts import all_exist
from afterwit.review import clusters, topics
from afterwit.review.judge import Judged, judge, wants_llm
from afterwit.review.result import TOPIC, Review, Reviewed
from afterwit.review.topics import Topic
from afterwit.store import provenance, schema
from afterwit.store.jobs import Job, Later
from afterwit.store.schema import facts, findings, reviews, traces, verdicts
from afterwit.traces import storage
from afterwit.traces.record import Trace
from afterwit.traces.storage import Stored


def submit(ctx: Context, conn: Connection, trace: Trace) -> tuple[int, str, bool]:
    """Store a trace, and queue what is left to do for it. Returns its row, its id, and whether anything was."""
    row, name, changed = storage.save(ctx, conn, trace, submitted=True)
    if changed:
        return row, name, True
    old = conn.execute(select(reviews).where(reviews.c.trace == row)).first()
    if old is None:  # its job may have been cancelled, or have failed
        ctx.enqueue(conn, "review", row)
    elif old.status == "local" and not old.result["had_references"] and _learned_since(ctx, conn, old.created_at):
        storage.reopen(ctx, conn, row)
    elif old.status in ("local", "unchecked") and ctx.settings.llm_for("reviewer"):
        ctx.enqueue(conn, "reread", row)
    else:
        return row, name, False
    return row, name, True


def _learned_since(ctx: Context, conn: Connection, time: datetime) -> bool:
    newest = select(facts.c.stored_at).where(facts.c.bank == ctx.bank).order_by(facts.c.id.desc()).limit(1)
    return bool((conn.scalar(newest) or time) > time)


def run(ctx: Context, job: Job) -> None:
    """Review a trace as it now stands. A `reread` is a review whose LLM reading is still owed."""
    with ctx.read() as conn:
        stored = storage.by_row(conn, job.subject)
        if not stored:
            return
        old = conn.execute(select(reviews.c.version, reviews.c.status).where(reviews.c.trace == stored.row)).first()
        gated = latest(ctx, conn, storage.names(conn, stored.row), upheld=True)
    current = old is not None and old.version == stored.version
    owed = old is not None and old.status in ("local", "unchecked") and wants_llm(ctx, stored)
    if (job.kind == "review" and current) or (job.kind == "reread" and not (current and owed)):
        return
    encoder = ctx.encoder.get()
    judged = judge(ctx, stored, gated, encoder)
    failure = judged.failure
    if failure and failure.passing and job.kind == "reread":
        raise Later(str(failure), failure.until)
    model = encoder.name if encoder else None
    about = {
        index: Topic.of([each], model, [topics.vector(encoder, each)] if encoder else [])
        for index, each in enumerate(judged.found)
        if each.cause == TOPIC and each.asked.strip()
    }
    with job.commit() as conn:
        if conn.scalar(select(traces.c.version).where(traces.c.id == stored.row)) != stored.version:
            return  # erased, or changed and queued again
        if not all_exist(conn, judged.facts):
            ctx.enqueue(conn, job.kind, stored.row)  # it may quote a fact that has just been erased
            return
        _store(ctx, conn, stored, judged, about)
        if failure and failure.passing:
            wait = max(0, (failure.until - ctx.db.now()).total_seconds()) if failure.until else 5
            ctx.enqueue(conn, "reread", stored.row, delay=wait, error=str(failure))


def _store(ctx: Context, conn: Connection, stored: Stored, judged: Judged, about: dict[int, Topic]) -> None:
    result = judged.review.model_dump(mode="json")
    values = {"version": stored.version, "status": judged.review.status, "result": result, "created_at": ctx.db.now()}
    review = conn.scalar(update(reviews).where(reviews.c.trace == stored.row).values(values).returning(reviews.c.id))
    review = review or ctx.add(conn, reviews, [], trace=stored.row, **values)
    gated = select(verdicts.c.id).where(
        verdicts.c.bank == ctx.bank, verdicts.c.trace.in_(storage.names(conn, stored.row))
    )
    sources = [(traces, stored.row), *((facts, fact) for fact in judged.facts)]
    provenance.forget_sources(conn, reviews, review)
    ctx.cite(conn, reviews, review, [*sources, *((verdicts, verdict) for verdict in conn.scalars(gated).all())])

    # The new go in before the old go out, so that a cluster of one keeps its question.
    old = conn.execute(select(findings.c.id, findings.c.cluster).where(findings.c.review == review)).all()
    placed: dict[tuple[str | None, str], int] = {}
    for index, found in enumerate(judged.found):
        topic, cluster = about.get(index), None
        if found.cause and (topic or found.cause != TOPIC):
            key = (found.cause, topics.question(found) if topic else "")
            cluster = placed[key] = placed.get(key) or clusters.place(ctx, conn, found, topic)
        row = {"review": review, "trace": stored.row, "user": stored.trace.user, "body": found.model_dump(mode="json")}
        row |= {"model": topic.model, "vector": topic.centre} if topic else {}
        finding = ctx.add(conn, findings, [(reviews, review)], cluster=cluster, **row)
        if cluster:
            ctx.cite(conn, schema.clusters, cluster, [(findings, finding)])
    ctx.remove(conn, findings, [row.id for row in old])
    for cluster in {*placed.values(), *(row.cluster for row in old if row.cluster)}:
        clusters.refresh(ctx, conn, cluster)


def get(ctx: Context, name: str) -> Reviewed:
    with ctx.read() as conn:
        stored = storage.get(ctx, conn, name)
        names = storage.names(conn, stored.row)
        gated = latest(ctx, conn, names)
        current = (reviews.c.trace == stored.row) & (reviews.c.version == stored.version)
        result = conn.scalar(select(reviews.c.result).where(current))
    known: dict[str, Any] = {"rating": stored.rating, "comment": stored.comment, "given": stored.given}
    known |= {"aliases": [alias for alias in names if alias != stored.id]}
    return Reviewed.model_construct(
        **vars(stored.trace) | known, gate=gated and gated[1], review=result and Review.model_validate(result)
    )
