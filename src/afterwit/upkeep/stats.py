"""Counts of what a bank holds, and of the work that waits."""

from datetime import datetime
from typing import Any

from sqlalchemy import func, select

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.models import budget
from afterwit.records import Result
from afterwit.store import last_heard, operations, schema
from afterwit.store.database import Database


class Stats(Result):
    """`pending_operations` are due, debounced or running. `retrying_operations` wait for an outage to end.

    `last_heard` is when each way in, such as `gate` or `otlp`, was last used, to within a minute.
    """

    bank_id: str
    total_documents: int
    total_facts: int
    total_observations: int
    total_mental_models: int
    total_traces: int
    open_questions: int
    pending_operations: int
    retrying_operations: int
    failed_operations: int
    oldest_waiting_at: datetime | None
    spend: budget.Spend
    last_heard: dict[str, datetime]


def stats(ctx: Context, name: str) -> Stats:
    with ctx.read() as conn:
        # First, so that when it says no work is pending, the counts include all that the work made.
        backlog = operations.backlog(ctx.db, conn, ctx.bank)
        held = (schema.documents, schema.facts, schema.observations, schema.mental_models, schema.traces)
        queries = {f"total_{table.name}": select(func.count()).where(table.c.bank == ctx.bank) for table in held}
        counts = {field: conn.scalar(query) for field, query in queries.items()}
        counts["open_questions"] = questions.count(ctx, conn)
        spend = budget.today(ctx.db, conn, ctx.settings, ctx.bank)
        heard = last_heard.latest(conn, ctx.bank)
    return Stats.model_validate({"bank_id": name, "spend": spend, "last_heard": heard, **counts, **backlog})


def summary(ctx: Context) -> dict[str, Any]:
    """For a list of banks."""
    latest = select(func.max(schema.documents.c.updated_at)).where(schema.documents.c.bank == ctx.bank)
    with ctx.read() as conn:
        return {
            "created_at": conn.scalar(select(schema.banks.c.created_at).where(schema.banks.c.id == ctx.bank)),
            "fact_count": conn.scalar(select(func.count()).where(schema.facts.c.bank == ctx.bank)),
            "last_document_at": conn.scalar(latest),
        }


def graph_counts(ctx: Context) -> dict[str, Any]:
    """Facts as nodes. A link is a turn's to the one before it, or a fact's to an entity or a cause."""
    facts = schema.facts.c
    sums = {
        "temporal": func.count(facts.previous),
        "entity": func.sum(func.json_array_length(facts.entities)),
        "causal": func.sum(func.json_array_length(facts.links)),
    }
    counted = select(facts.type, func.count().label("nodes"), *sums.values()).where(facts.bank == ctx.bank)
    with ctx.read() as conn:
        rows = conn.execute(counted.group_by(facts.type)).all()
    links = {row.type: dict(zip(sums, map(int, row[2:]), strict=True)) for row in rows}
    return {
        "total_nodes": sum(row.nodes for row in rows),
        "nodes_by_fact_type": {row.type: row.nodes for row in rows},
        "total_links": sum(sum(counts.values()) for counts in links.values()),
        "links_by_link_type": {kind: sum(counts[kind] for counts in links.values()) for kind in sums},
        "links_by_fact_type": {kind: sum(counts.values()) for kind, counts in links.items()},
        "links_breakdown": links,
    }


def overall(db: Database) -> dict[str, Any]:
    """Over all banks, for a server's metrics."""
    jobs = schema.jobs.c
    now = db.now()
    statuses = ("pending", "running", "failed")
    by_status = select(jobs.status, func.count()).where(jobs.status.in_(statuses)).group_by(jobs.status)
    with db.read() as conn:
        oldest = conn.scalar(select(func.min(jobs.run_at)).where(jobs.status == "pending", jobs.run_at <= now))
        tokens = conn.scalar(select(func.sum(schema.spend.c.tokens)).where(schema.spend.c.day == now.date()))
        return {
            "jobs": dict.fromkeys(statuses, 0) | dict(conn.execute(by_status).all()),
            "oldest_job_seconds": (now - (oldest or now)).total_seconds(),
            "llm_tokens_today": int(tokens or 0),
            "open_questions": conn.scalar(select(func.count()).where(schema.questions.c.status == "open")),
        }
