"""Walks from a belief, a lesson or a mental model down to the quoted documents."""

import re
from typing import Any, Literal

from sqlalchemy import Connection, Row, Table, func, select

from afterwit.context import Context
from afterwit.errors import InvalidInput, NotFound
from afterwit.inbox import questions
from afterwit.memory import facts, project_page
from afterwit.memory.beliefs import current, observations
from afterwit.memory.beliefs.observations import BeliefEvent
from afterwit.memory.guidance import lessons
from afterwit.memory.mental_models import definitions
from afterwit.records import Result
from afterwit.review import retention
from afterwit.store import schema
from afterwit.store.schema import documents, statements


class Why(Result):
    """A record, with what it rests on. A document's `text` is the quote, from `start` to `end`.

    An observation's `history` has the earlier quotes that it has taken the place of, the oldest first.
    """

    kind: Literal["mental_model", "observation", "lesson", "question", "trace", "fact", "document"]
    id: str
    text: str
    details: dict[str, Any] = {}
    sources: list["Why"] = []
    history: list[BeliefEvent] = []


def why(ctx: Context, name: str) -> Why:
    def find(table: Table, column: str = "name") -> Row[Any] | None:
        return conn.execute(select(table).where(table.c.bank == ctx.bank, table.c[column] == name)).first()

    with ctx.read() as conn:
        if find(schema.mental_models):
            return _model(ctx, conn, definitions.described(definitions.row_of(ctx, conn, name)))
        if (row := find(schema.observations)) and row.text:
            return _observation(ctx, conn, row)
        if row := find(schema.lessons) or find(schema.lessons, "question"):
            return _lesson(ctx, conn, row)
        if find(schema.facts):
            return _fact(ctx, conn, name)
        if commit := _commit(ctx, conn, name):
            return commit
    raise NotFound(f"There is no observation, mental model, lesson, fact or commit {name!r}.")


def _commit(ctx: Context, conn: Connection, name: str) -> Why | None:
    """By its hash, as the page shows it or longer: its first fact, over its whole message."""
    if not (sha := re.fullmatch(r"(?:commit[ -])?([0-9a-f]{7,64})", name.strip().lower())):
        return None
    table = schema.facts.c
    named = documents.c.bank == ctx.bank, documents.c.name.startswith(project_page.COMMIT + sha[1][:12])
    its_facts = select(table.name, table.document, func.length(documents.c.text)).join_from(schema.facts, documents)
    rows = conn.execute(its_facts.where(*named, table.passage.is_(None)).order_by(table.start)).all()
    if len({row.document for row in rows}) > 1:
        raise InvalidInput(f"More than one commit starts with {sha[1]}. Give more of its hash.")
    return _fact(ctx, conn, rows[0].name, (0, rows[0][2])) if rows else None


def _fact(ctx: Context, conn: Connection, name: str, place: tuple[int, int] | None = None) -> Why:
    [row] = facts.rows(conn, schema.facts.c.name == name)
    [fact] = current.marks(ctx, conn, facts.load(conn, [row["id"]]))
    start, end = place or (fact.start, fact.end)
    words = func.substr(documents.c.text, start + 1, end - start)
    quote = conn.scalar(select(words).where(documents.c.id == row["document"]))
    document = Why(kind="document", id=fact.document_id, text=quote or "", details={"start": start, "end": end})
    shown = {"authority", "mentioned_at", "superseded_by", "edited_at", "invalidation_reason"}
    details = fact.model_dump(mode="json", include=shown, exclude_none=True)
    return Why(kind="fact", id=name, text=fact.text, details=details, sources=[document])


def _observation(ctx: Context, conn: Connection, row: Row[Any]) -> Why:
    [belief] = observations.described(ctx, conn, [row], ctx.db.now())
    details = belief.model_dump(include={"status", "proof_count", "confidence", "superseded_by"}, exclude_none=True)
    sources = [_fact(ctx, conn, quote.fact_id, (quote.start, quote.end)) for quote in belief.quotes]
    for quote, source in zip(belief.quotes, sources, strict=True):
        if quote.corrected:
            source.details["corrected"] = True
    earlier = [event for event in belief.history if event.kind in ("replaced", "corrected")]
    return Why(kind="observation", id=belief.id, text=belief.text, details=details, sources=sources, history=earlier)


def _model(ctx: Context, conn: Connection, model: definitions.MentalModel) -> Why:
    sources: dict[str, Why] = {}
    for cited in model.citations:
        rows = _observations_quoting(conn, cited.fact_id, cited.quote)
        sources |= {row.name: _observation(ctx, conn, row) for row in rows if row.name not in sources}
        if not rows:
            sources[cited.fact_id] = _fact(ctx, conn, cited.fact_id)
    details = model.model_dump(include={"source_query", "tier", "is_stale"}, exclude_none=True)
    text = model.content or ""
    return Why(kind="mental_model", id=model.id, text=text, details=details, sources=list(sources.values()))


def _observations_quoting(conn: Connection, fact: str, quote: str) -> list[Row[Any]]:
    beliefs = schema.observations
    joined = statements.join(schema.facts).join(beliefs, statements.c.observation == beliefs.c.id)
    query = select(beliefs, statements.c.start, statements.c.end, schema.facts.c.text.label("whole"))
    rows = conn.execute(query.select_from(joined).where(schema.facts.c.name == fact, beliefs.c.text.is_not(None)))
    stated = ((row, row.whole[row.start : row.end]) for row in rows)
    return [row for row, statement in stated if quote in statement or statement in quote]


def _lesson(ctx: Context, conn: Connection, row: Row[Any]) -> Why:
    name = lessons.document(row.name)
    document = select(documents.c.id).where(documents.c.bank == ctx.bank, documents.c.name == name)
    sources = [_fact(ctx, conn, fact["name"]) for fact in facts.rows(conn, schema.facts.c.document.in_(document))]
    question = conn.execute(select(schema.questions).where(schema.questions.c.name == row.question)).first()
    body = questions.body_of(question) if question else None
    quotes = []
    for quote in retention.quotes(ctx, conn, row.question, body.quotes if body else []):
        if quote.document_id and not quote.trace_id:
            quotes.append(Why(kind="document", id=quote.document_id, text=quote.quote))
        else:
            quotes.append(Why(kind="trace", id=quote.trace_id or "", text=quote.quote))
    if quotes or body:
        sources.append(Why(kind="question", id=row.question, text=body.text if body else "", sources=quotes))
    details = {"kind": row.kind, "status": row.status}
    return Why(kind="lesson", id=row.name, text=row.versions[-1]["text"], details=details, sources=sources)
