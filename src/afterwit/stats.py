"""A bank at a glance."""

from datetime import datetime

from sqlalchemy import func, select

from afterwit.context import Context
from afterwit.models import budget
from afterwit.records import Result
from afterwit.store import operations, schema


class Stats(Result):
    """`pending_operations` are due, debounced or running. `retrying_operations` wait for an outage to end."""

    bank_id: str
    total_documents: int
    total_facts: int
    total_traces: int
    open_questions: int
    pending_operations: int
    retrying_operations: int
    failed_operations: int
    oldest_waiting_at: datetime | None
    spend: budget.Spend


def stats(ctx: Context, name: str) -> Stats:
    with ctx.read() as conn:
        # First, so that when it says no work is pending, the counts include all that the work made.
        backlog = operations.backlog(ctx.db, conn, ctx.bank)
        counts = {
            f"total_{table.name}": conn.scalar(select(func.count()).where(table.c.bank == ctx.bank))
            for table in (schema.documents, schema.facts, schema.traces)
        }
        unanswered = (schema.questions.c.bank == ctx.bank, schema.questions.c.status == "open")
        counts["open_questions"] = conn.scalar(select(func.count()).where(*unanswered))
        spend = budget.today(ctx.db, conn, ctx.settings, ctx.bank)
    return Stats.model_validate({"bank_id": name, "spend": spend, **counts, **backlog})
