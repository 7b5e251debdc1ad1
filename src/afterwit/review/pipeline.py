"""The jobs that review traces, and the reviews that they store."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, select, update

from afterwit.context import Context
from afterwit.gate import clashes
from afterwit.gate.pipeline import missing_models
from afterwit.gate.verdicts import latest
from afterwit.memory.guidance.lessons import watch_effect
from afterwit.models.chat import LLMFailed
from afterwit.review import checker, conclusion, lasting, marks, relapses, run_search, suggestions, topics, triggers
from afterwit.review.causes import matching, of_findings, refresh
from afterwit.review.causes.of_findings import Explainer
from afterwit.review.checker import Checked
from afterwit.review.result import Found, Review, Reviewed, Status, Trigger
from afterwit.review.reviewer import Deep
from afterwit.review.timeline import Timeline
from afterwit.review.topics import WithTopics
from afterwit.store import provenance, schema
from afterwit.store.jobs import Job, Later
from afterwit.store.schema import facts, lessons, reviews, traces, uses, verdicts
from afterwit.traces import storage
from afterwit.traces.record import Trace
from afterwit.traces.storage import Stored

# Stores a review's findings, in its transaction. It is `lessons.clusters.keep`, which the table of jobs passes in.
KeepFindings = Callable[[Context, Connection, int, Stored, datetime, WithTopics], None]


class _Outcome(NamedTuple):
    """How far an LLM's reading got. After an `outage`, it is tried again."""

    status: Status
    deep: Deep
    outage: LLMFailed | None = None


def submit(ctx: Context, conn: Connection, trace: Trace, *, deep: bool = False) -> tuple[int, str, bool]:
    """Store a trace, and queue what is left to do for it. Returns its row, its id, and whether anything was."""
    row, name, changed = storage.save(ctx, conn, trace, submitted=True)
    if changed and not deep:
        return row, name, True
    old = _old_review(conn, row)
    stored = storage.by_row(conn, row)
    is_readable = ctx.settings.llm_for("reviewer") and not (old and old.status == "not_reviewable")
    is_unread = is_readable and stored and not _kept_reading(ctx, old, stored)
    if is_unread and deep:
        ctx.enqueue(conn, "reread", row, priority=1, asked=True)
    elif changed or old is None:  # its job may have been cancelled, or have failed
        ctx.enqueue(conn, "review", row)
    elif is_unread and (old.result["triggers"] or triggers.is_drawn(row, ctx.config.review_sample)):
        risk = triggers.risk(old.result["triggers"], Review(**old.result).findings)
        ctx.enqueue(conn, "reread", row, priority=100 - risk)
    elif old.status == "local" and not old.result["had_references"] and _learned_since(ctx, conn, old.created_at):
        storage.reopen(ctx, conn, row)
    else:
        return row, name, False
    return row, name, True


def _old_review(conn: Connection, trace: int) -> Row[Any] | None:
    return conn.execute(select(reviews).where(reviews.c.trace == trace)).first()


def _kept_reading(ctx: Context, old: Row[Any] | None, stored: Stored) -> Deep | None:
    """The LLM's, if the run and the rubric are as they were."""
    if old and old.reading and old.reading["key"] == checker.reading_key(ctx.config, stored):
        return Deep.model_validate(old.reading)
    return None


def _learned_since(ctx: Context, conn: Connection, time: datetime) -> bool:
    newest = select(facts.c.stored_at).where(facts.c.bank == ctx.bank).order_by(facts.c.id.desc()).limit(1)
    return bool((conn.scalar(newest) or time) > time)


def run(ctx: Context, job: Job, keep_findings: KeepFindings) -> None:
    """Review a trace as it now stands. One that an LLM should read waits its turn as a `reread`, by its risk."""
    with ctx.read() as conn:
        stored = storage.by_row(conn, job.subject)
        if not stored:
            return
        old = _old_review(conn, stored.row)
        gated = latest(ctx, conn, storage.names(conn, stored.row), upheld=True)
        marked = marks.of(conn, stored.row)
        reported = marks.reported(conn, Timeline(stored)) if marked else []
        chance = _chance(ctx, conn, job, old)
    reading = _kept_reading(ctx, old, stored)
    status_so_far = old.status if old and old.version == stored.version else None
    if status_so_far and (job.kind == "review" or reading):
        return
    is_readable = not reading and ctx.settings.llm_for("reviewer") and Timeline(stored).answers

    # A reading begins with the local checks, so they need come before it only to rank it when tokens are short.
    why = triggers.of(ctx, stored, chance, gated, [])
    if why and is_readable and job.kind == "review" and triggers.is_ample(ctx):
        _queue_reading(ctx, job, chance, -triggers.risk(why, []))
        return

    encoder = ctx.encoder.get()
    judge = ctx.judge.get() if job.payload.get("judge", True) else None
    checked = checker.check(ctx, stored, gated, encoder, judge)
    suspects = [found.finding for found in checked.found if marked.get(found.finding.id) is not False]
    why = triggers.of(ctx, stored, chance, gated, suspects, checked.in_doubt)
    if job.payload.get("asked") or (reading and not why):
        why.append("asked")
    risk = triggers.risk(why, suspects)

    if not (why and is_readable):
        outcome = _Outcome("deep", reading) if reading else _local_only(ctx, checked)
    elif job.kind == "review":
        _queue_reading(ctx, job, chance, -risk if triggers.is_ample(ctx) else 100 - risk)
        return
    else:
        outcome = _read(ctx, checked, why, risk)
    if outcome.outage and status_so_far == "unchecked":
        raise Later(str(outcome.outage), outcome.outage.until)

    checked.found = [*reported, *(found for found in checked.found if not _is_reported(found, reported, marked))]
    started = ctx.db.now()
    explain = Explainer(ctx, checked.run).explained if judge else list
    review, findings = conclusion.conclude(checked, outcome.deep, outcome.status, why, marked, explain)
    clashing = clashes.among(ctx, checked.evidence, stored.trace.input, judge)
    findings = [lasting.noted(ctx, _unless_asked(found, clashing), by_model=bool(judge)) for found in findings]
    with_topics = [
        (found, topics.of_finding(encoder, found, is_read=bool(judge and judge.tuned))) for found in findings
    ]
    standings = relapses.read(ctx, checked, review, findings)
    with job.commit() as conn:
        if conn.scalar(select(traces.c.version).where(traces.c.id == stored.row)) != stored.version:
            return  # erased, or changed and queued again
        quoted = of_findings.sources_of(ctx, conn, findings)
        if quoted is None or not provenance.all_exist(conn, facts, checked.facts):
            ctx.enqueue(conn, job.kind, **job.payload)  # it may quote a fact that has just been erased
            return
        time = stored.trace.time or ctx.db.now()
        row = _store(ctx, conn, checked, review, outcome.deep, chance, time)
        ctx.cite(conn, reviews, row, quoted)
        keep_findings(ctx, conn, row, stored, time, with_topics)
        if any(found.basis for found in findings) and (_learned_since(ctx, conn, started) or _is_taught(conn, row)):
            refresh.queue(ctx, conn, stored.row)
        _note_uses(ctx, conn, row, checked, bool(findings))
        clashes.ask(ctx, conn, clashing, stored.row, stored.id)
        if standings is not None:
            relapses.keep(ctx, conn, checked, standings)
        ctx.enqueue(conn, "watch", delay=relapses.WATCH_DELAY)
        if outage := outcome.outage:
            wait = max(0, (outage.until - ctx.db.now()).total_seconds()) if outage.until else 5
            ctx.enqueue(conn, "reread", delay=wait, error=str(outage), priority=100 - risk, **job.payload)


def _unless_asked(found: Found, clashing: list[clashes.Clash]) -> Found:
    """An answer that kept to the owner's fact against a passage needs no question but the clash's."""
    is_asked = any(clash.passage == found.finding.evidence for clash in clashing)
    return found.model_copy(update={"cause": None}) if is_asked else found


def _is_taught(conn: Connection, review: int) -> bool:
    """Whether it has joined a cluster whose question the owner has answered."""
    joined = select(schema.findings.c.cluster).where(schema.findings.c.review == review)
    return conn.scalar(select(lessons.c.id).where(lessons.c.cluster.in_(joined)).limit(1)) is not None


def _chance(ctx: Context, conn: Connection, job: Job, old: Row[Any] | None) -> float:
    """That this run is drawn at random. It is drawn once, or its reviews would each be a try."""
    if old and old.weight is not None:
        return 1 / old.weight if old.weight and ctx.config.review_sample else ctx.config.review_sample
    return job.payload["chance"] if "chance" in job.payload else triggers.live_chance(ctx, conn)


def _queue_reading(ctx: Context, job: Job, chance: float, priority: int) -> None:
    with job.commit() as conn:
        ctx.enqueue(conn, "reread", priority=priority, **job.payload | {"chance": chance})


def _local_only(ctx: Context, checked: Checked) -> _Outcome:
    return _Outcome("local", Deep(notice=missing_models(ctx, checked.run.judge)))


def _read(ctx: Context, checked: Checked, why: list[Trigger], risk: int) -> _Outcome:
    try:
        triggers.hold_back(ctx, risk)
        return _Outcome("deep", checker.read(ctx, checked))
    except LLMFailed as error:
        if why == ["sample"] and error.until:  # a sample that there is no budget for is owed to nobody
            return _local_only(ctx, checked)
        return _Outcome("unchecked", Deep(notice=str(error)), error if error.passing else None)


def _is_reported(found: Found, reported: list[Found], marked: dict[str, bool]) -> bool:
    is_open = found.finding.type in checker.OF_FACT and found.finding.id not in marked
    return is_open and any(report.finding.quote in found.finding.quote for report in reported)


def _store(
    ctx: Context, conn: Connection, checked: Checked, review: Review, deep: Deep, chance: float, time: datetime
) -> int:
    """In place of the run's earlier review. Returns its row."""
    stored = checked.run.stored
    weight = 1 / chance if "sample" in review.triggers else 0  # how many runs it stands for
    values = {
        "version": stored.version,
        "status": review.status,
        "result": review.model_dump(mode="json"),
        "reading": deep.model_dump(mode="json") if deep.key else None,
        "score": review.overall_score,
        "weight": weight if stored.submitted else None,
        "time": time,
        "created_at": ctx.db.now(),
    }
    rewritten = update(reviews).where(reviews.c.trace == stored.row).values(values)
    row: int | None = conn.scalar(rewritten.returning(reviews.c.id))
    if row:
        if not deep.key:  # a reading that is kept may quote what the earlier review read
            provenance.forget_sources(conn, reviews, row)
        advised = select(schema.suggestions.c.id).where(schema.suggestions.c.review == row)
        ctx.remove(conn, schema.suggestions, conn.scalars(advised))
        conn.execute(delete(uses).where(uses.c.review == row))
    else:
        row = ctx.add(conn, reviews, [], trace=stored.row, **values)
    names = storage.names(conn, stored.row)
    gated = conn.scalars(select(verdicts.c.id).where(verdicts.c.bank == ctx.bank, verdicts.c.trace.in_(names))).all()
    sources = [(traces, stored.row), *((facts, fact) for fact in checked.facts)]
    ctx.cite(conn, reviews, row, sources + [(verdicts, verdict) for verdict in gated])
    suggestions.keep(ctx, conn, review.suggestions, row, stored.id, time)
    run_search.index(ctx, conn, checked.run, review)
    return row


def _note_uses(ctx: Context, conn: Connection, review: int, checked: Checked, faulty: bool) -> None:
    """Which lessons bore on the run, so that their effects can be measured."""
    read = [reference.fact.lesson for reference in checked.evidence.references if reference.fact]
    if names := [*checked.run.stored.given, *filter(None, read)]:
        for lesson in conn.execute(select(lessons).where(lessons.c.bank == ctx.bank, lessons.c.name.in_(names))).all():
            conn.execute(uses.insert().values(lesson=lesson.id, review=review))
            if faulty and lesson.kind == "note":
                watch_effect(ctx, conn, lesson.name)


def get(ctx: Context, name: str, *, matched: bool = False) -> Reviewed:
    """If `matched`, each of its passages is looked for among the bank's documents."""
    with ctx.read() as conn:
        stored = storage.get(ctx, conn, name)
        names = storage.names(conn, stored.row)
        gated = latest(ctx, conn, names)
        current = (reviews.c.trace == stored.row) & (reviews.c.version == stored.version)
        result = conn.scalar(select(reviews.c.result).where(current))
        review = marks.with_corrections(conn, stored.row, Review.model_validate(result)) if result else None
    aliases = [alias for alias in names if alias != stored.id]
    known: dict[str, Any] = {"rating": stored.rating, "comment": stored.comment, "given": stored.given}
    sources = matching.sources_of(ctx, stored.trace) if matched else stored.trace.sources
    fields = {**vars(stored.trace), **known, "aliases": aliases, "sources": sources}
    return Reviewed.model_construct(**fields, gate=gated[1] if gated else None, review=review)
