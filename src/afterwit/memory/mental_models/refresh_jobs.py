"""The jobs that keep mental models' answers up to date. While no evidence changes, none runs."""

from datetime import datetime, timedelta
from typing import Any

from cronsim import CronSim
from sqlalchemy import Connection, select, update

from afterwit.context import Context
from afterwit.memory import filters
from afterwit.memory.mental_models.definitions import WITH_ANSWER, ModelRow, Trigger, set_columns
from afterwit.memory.reflect import bearing, directives, search_loop
from afterwit.memory.reflect.evidence import Library, Sources
from afterwit.memory.reflect.result import CitedAnswer
from afterwit.models.chat import LLMFailed
from afterwit.records import digest
from afterwit.store import jobs, schema
from afterwit.store.jobs import Failed, Job, Later
from afterwit.store.schema import answers, mental_models

_ROUNDS = 3
_VERSIONS = 50
_WAITS = "It waits for its mental model's schedule."
_table = mental_models.c


def _evidence(ctx: Context, row: ModelRow) -> tuple[Library, list[Sources], str]:
    """What a model would now be written from, and a digest of that. It calls no LLM."""
    trigger = Trigger.parse(row.trigger)
    match = trigger.tags_match or "all_strict"
    library = Library(ctx, filters.Tagged(tags=row.tags, tags_match=match, tag_groups=trigger.tag_groups or []))
    evidence = library.observations(row.query)
    if not ctx.settings.llm_for("answer"):
        evidence = _quotable(library, row, evidence)
    shaping = None
    if ctx.settings.llm_for("answer"):
        settings = {"reflect_mission", "language", *(f"disposition_{trait}" for trait in search_loop.TRAITS)}
        rules = [directive.content for directive in directives.applying(ctx, row.tags)]
        shaping = ctx.config.model_dump(include=settings), rules, trigger.response_schema
    gist = sorted((piece.text, piece.note, piece.proof) for piece in evidence)
    return library, evidence, digest(gist, row.query, row.max_tokens, shaping)


def _quotable(library: Library, row: ModelRow, evidence: list[Sources]) -> list[Sources]:
    """An LLM is shown more, since it can tell for itself what bears on the question."""
    return evidence if library.has_subject else bearing.on(library.ctx, row.query, evidence)


def survey(ctx: Context, job: Job) -> None:
    """Mark the models whose evidence has changed, and queue their rewriting."""
    models = WITH_ANSWER.where(_table.bank == ctx.bank)
    with ctx.read() as conn:
        rows = conn.execute(models.where(_table.audience == job.subject) if job.subject else models).all()
    for row in rows:
        _, _, mark = _evidence(ctx, row)
        if mark != row.evidence or not row.body:
            not_rewritten = (_table.id == row.id, _table.answer.is_not_distinct_from(row.answer))
            with job.step({"stale": 1}) as conn:
                if conn.execute(update(mental_models).where(*not_rewritten).values(stale=True)).rowcount:
                    _queue(ctx, conn, row)


def _queue(ctx: Context, conn: Connection, row: ModelRow) -> None:
    trigger = Trigger.parse(row.trigger)
    now = ctx.db.now()
    answered = row.body and row.body["found"]  # "nothing is known" is not worth keeping
    due = row.refreshed_at + timedelta(seconds=trigger.min_refresh_interval_seconds) if answered else now
    if trigger.refresh_cron and not trigger.refresh_after_consolidation:
        due = next(CronSim(trigger.refresh_cron, max(due, now).astimezone(ctx.config.zone)), due)
    elif trigger.refresh_after_consolidation is False:
        return
    if due <= now:
        _refresh_soon(ctx, conn, row.id)
    elif not jobs.is_waiting(conn, ctx.bank, "schedule", row.id):
        ctx.enqueue(conn, "schedule", row.id, delay=(due - now).total_seconds(), error=_WAITS, due=due.isoformat())


def _refresh_soon(ctx: Context, conn: Connection, model: int) -> None:
    if not jobs.is_waiting(conn, ctx.bank, "refresh", model):  # new evidence must not cut a back-off short
        ctx.enqueue(conn, "refresh", model)


def on_schedule(ctx: Context, job: Job) -> None:
    if (due := datetime.fromisoformat(job.payload["due"])) > ctx.db.now():
        raise Later(_WAITS, due)
    with job.commit() as conn:
        _refresh_soon(ctx, conn, job.subject)


def refresh(ctx: Context, job: Job) -> None:
    with ctx.read() as conn:
        row = conn.execute(WITH_ANSWER.where(_table.id == job.subject)).first()
    if not row:
        return
    library, evidence, mark = _evidence(ctx, row)
    if row.body and mark == row.evidence:
        with job.commit() as conn:
            set_columns(conn, row.id, stale=False, error=None)
        return
    answer, used = search_loop.quoted(ctx, row.query, evidence, row.max_tokens)
    if evidence and ctx.settings.llm_for("answer"):
        wanted = Trigger.parse(row.trigger).response_schema
        thinker = search_loop.Thinker(library, row.query, directives.applying(ctx, row.tags), row.max_tokens, wanted)
        thinker.show(evidence)
        try:
            thought = thinker.think(ctx.chat(), _ROUNDS)
            if not thought.found and row.body and _still_stands(row.body, evidence):
                raise LLMFailed("The model found no answer, though the last one's evidence is still there.")
        except LLMFailed as failure:
            quotes = search_loop.quoted(ctx, row.query, _quotable(library, row, evidence), row.max_tokens)
            with job.step({}) as conn:
                if not row.body:  # quotes are better than nothing, until the model is back
                    _store(ctx, conn, row, *quotes, None)
                set_columns(conn, row.id, stale=True, error=str(failure), failed_at=ctx.db.now())
            if failure.passing:
                raise Later(str(failure), failure.until) from None
            raise Failed(str(failure)) from None
        answer = thought
        used = list(thinker.seen.values())  # it may tell of what it did not cite
    with job.commit() as conn:
        _store(ctx, conn, row, answer, used, mark)


def _still_stands(body: dict[str, Any], evidence: list[Sources]) -> bool:
    held = {source.fact_id for piece in evidence for source in piece.sources.values()}
    return any(citation["fact_id"] in held for citation in body["citations"])


def _store(
    ctx: Context, conn: Connection, row: ModelRow, answer: CitedAnswer, used: list[Sources], mark: str | None
) -> None:
    now = conn.execute(WITH_ANSWER.where(_table.id == row.id)).first()
    if not now:
        return
    facts = schema.facts.c
    sources = {fact: source for piece in used for fact, source in piece.sources.items()}
    texts = dict(conn.execute(select(facts.id, facts.text).where(facts.id.in_(sources), facts.invalid.is_(None))).all())
    quotes_hold = all(source.quote in texts.get(fact, "") for fact, source in sources.items())
    if (now.query, now.tags) != (row.query, row.tags) or not quotes_hold:
        ctx.enqueue(conn, "refresh", row.id)  # it, or its evidence, was changed or erased in the meantime
        return
    body = answer.model_dump(mode="json")
    if body == now.body:
        version = now.answer
        conn.execute(update(answers).where(answers.c.id == version).values(created_at=ctx.db.now()))
    else:
        version = ctx.add(conn, answers, [(mental_models, row.id)], model=row.id, body=body, created_at=ctx.db.now())
    ctx.cite(conn, answers, version, [(schema.facts, fact) for fact in sources])
    set_columns(conn, row.id, answer=version, evidence=mark, stale=False, error=None)
    latest_first = select(answers.c.id).where(answers.c.model == row.id).order_by(answers.c.id.desc())
    ctx.remove(conn, answers, conn.scalars(latest_first.offset(_VERSIONS)))
