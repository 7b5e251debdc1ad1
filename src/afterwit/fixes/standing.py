"""Whether the list of fixes is up to date, and how its job comes to be queued."""

from sqlalchemy import Connection, func, select

from afterwit.context import Context
from afterwit.fixes import answers, leads, run_index
from afterwit.fixes.leads import Fresh, Reading
from afterwit.records import digest
from afterwit.store import jobs, schema
from afterwit.store.schema import banks, fixes, lessons, questions, reviews, trace_keys, vectors

JOB = "fixes"
# The kinds of job whose results it reads, and that need no LLM.
BEFORE = ("intake", "retain", "embed", "consolidate", "compare", "dispute", "review")
ORIGIN = "state"  # of the reading that says what the list was last worked out from
_PRIORITY = 100
_LONGEST_DELAY = 60  # seconds
_ROWS_A_SECOND = 1000  # of delay, since a pass over a large bank takes a while
_LATEST_FACTS = 2000  # are looked through for a correction


def queue(ctx: Context, conn: Connection, rows: int = 0) -> None:
    delay = min(_LONGEST_DELAY, 1 + rows / _ROWS_A_SECOND)
    ctx.enqueue(conn, JOB, ctx.bank, delay=delay, priority=_PRIORITY)


def state(ctx: Context, conn: Connection) -> str:
    """A digest that changes with anything that the list is worked out from. It is empty if there is no evidence."""
    taught = select(func.count(), func.max(lessons.c.changed_at))
    asked = select(func.count(), func.max(questions.c.id), func.max(questions.c.answered_at))
    summaries = [
        taught.where(lessons.c.bank == ctx.bank, lessons.c.status == "approved"),
        asked.where(questions.c.bank == ctx.bank, questions.c.status == "open", questions.c.kind == "conflict"),
        select(func.count()).where(reviews.c.bank == ctx.bank),
        select(func.count(), func.max(schema.observations.c.id)).where(answers.ended_on_pages(ctx)),
        select(func.max(vectors.c.id)).where(vectors.c.bank == ctx.bank, vectors.c.model == ctx.embedded_by),
    ]
    counted = [tuple(conn.execute(summary).one()) for summary in summaries]
    version = conn.scalar(select(banks.c.version).where(banks.c.id == ctx.bank))
    return digest(counted, version, bool(ctx.settings.llm_for("reviewer")))[:12]


def is_behind(ctx: Context, conn: Connection) -> bool:
    last = leads.get(ctx, conn, ORIGIN)
    if run_index.unread(ctx, conn, 1):
        return True
    if not last:
        return _has_evidence(ctx, conn)
    has_lost_a_source = select(fixes.c.id).where(
        fixes.c.bank == ctx.bank, fixes.c.status != "closed", fixes.c.body.is_(None)
    )
    return last.inputs != state(ctx, conn) or bool(conn.scalar(has_lost_a_source.limit(1)))


def _has_evidence(ctx: Context, conn: Connection) -> bool:
    """A bank that is only a memory has no pass made over it."""
    facts = schema.facts.c
    changed = select(facts.id, facts.edited_at).where(facts.bank == ctx.bank).order_by(facts.version.desc())
    latest = changed.limit(_LATEST_FACTS).subquery()
    kinds = [
        select(trace_keys.c.trace).where(trace_keys.c.bank == ctx.bank),
        select(lessons.c.id).where(lessons.c.bank == ctx.bank),
        select(questions.c.id).where(questions.c.bank == ctx.bank, questions.c.kind == "conflict"),
        select(latest.c.id).where(latest.c.edited_at.is_not(None)),
        select(schema.observations.c.id).where(answers.ended_on_pages(ctx)),
    ]
    return any(conn.scalar(rows.limit(1)) for rows in kinds)


def queue_if_behind(ctx: Context) -> None:
    """After background work, which nobody waits for."""
    with ctx.read() as conn:
        is_due = not jobs.is_waiting(conn, ctx.bank, JOB, ctx.bank) and is_behind(ctx, conn)
        writes = conn.execute(select(banks.c.version).where(banks.c.id == ctx.bank)).scalar() or 0
    if is_due:
        with ctx.write() as conn:
            queue(ctx, conn, writes)


def hurry(ctx: Context, *, retrying: bool = False) -> None:
    """For someone who is looking. If `retrying`, what a model could not check is tried again."""
    with ctx.read() as conn:
        last = leads.get(ctx, conn, ORIGIN)
        is_due = is_behind(ctx, conn) or (retrying and last and last.text)
    if is_due:
        with ctx.write() as conn:
            queue(ctx, conn)


def note(ctx: Context, conn: Connection, worked_from: str, problem: str | None) -> None:
    leads.keep(ctx, conn, Fresh(ORIGIN, Reading(inputs=worked_from, text=problem)))


def told(ctx: Context, conn: Connection) -> tuple[bool, str | None]:
    """Whether the list is pending, and what its reader should know."""
    table = schema.jobs.c
    reading = select(table.id).where(table.bank == ctx.bank, table.kind == "reread", jobs.active(ctx.db.now()))
    if is_behind(ctx, conn) or jobs.count_open(conn, ctx.bank, BEFORE, 1) or conn.scalar(reading.limit(1)):
        latest = select(table.error).where(table.bank == ctx.bank, table.key == f"{JOB}:{ctx.bank}")
        if error := next(filter(None, conn.scalars(latest.order_by(table.id.desc()).limit(2))), None):
            return True, f"The list of fixes could not be brought up to date. {error}"
        return True, "The list of fixes is still being worked out, so it may be short or out of date."
    last = leads.get(ctx, conn, ORIGIN)
    return False, f"Some pages could not be checked. {last.text}" if last and last.text else None


def progress(ctx: Context, conn: Connection) -> tuple[int, int]:
    """How much is done of the step that the list waits for, and how much there is."""
    table, facts = schema.jobs.c, schema.facts.c
    if jobs.is_open(conn, ctx.bank, "consolidate"):
        counted = select(facts.consolidated, func.count()).where(facts.bank == ctx.bank).group_by(facts.consolidated)
        counts = dict(conn.execute(counted).all())
        return counts.get(True, 0), sum(counts.values())
    running = select(table.counts).where(table.bank == ctx.bank, table.key == f"{JOB}:{ctx.bank}")
    steps = conn.scalar(running.where(table.status == "running")) or {}
    return steps.get("done", 0), steps.get("due", 0)
