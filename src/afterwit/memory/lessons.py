"""Lessons: the changes that the owner has approved."""

from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, select, update

from afterwit.context import Context
from afterwit.memory import embedding, retain
from afterwit.memory.items import Item
from afterwit.records import Result, new_id
from afterwit.store import provenance
from afterwit.store.schema import documents, lessons

Kind = Literal["knowledge", "note", "example"]


class Lesson(Result):
    """`knowledge` is a fact and an `example` a good answer, each to its `topic`. A `note` is a line for the prompt."""

    id: str
    kind: Kind
    status: Literal["approved", "retired"]
    text: str
    topic: str | None
    question_id: str
    created_at: datetime


def approve(
    ctx: Context,
    conn: Connection,
    kind: Kind,
    text: str,
    topic: str | None,
    question: str,
    overrules: list[str],
    tags: list[str],
) -> list[int]:
    """Put a lesson into effect. Returns the facts that now want vectors."""
    name, sources = new_id(), []
    new: list[int] = []
    if kind == "knowledge":
        about = {"question": question, "lesson": name} | ({"overrules": " ".join(overrules)} if overrules else {})
        item = Item(content=text, context=topic, metadata=about, tags=tags)
        if draft := retain.prepare(ctx, conn, document(name), [item], ctx.db.now()):
            row, new = retain.write(ctx, conn, draft)
            embedding.queue(ctx, conn, soon=False)
            sources.append((documents, row))
    fields = {"kind": kind, "text": text, "topic": topic, "question": question, "created_at": ctx.db.now()}
    ctx.add(conn, lessons, sources, name=name, status="approved", **fields)
    return new


def retire(ctx: Context, conn: Connection, question: str) -> None:
    """Undo what the answer to a question taught."""
    taught = (lessons.c.bank == ctx.bank, lessons.c.question == question, lessons.c.status == "approved")
    for lesson in conn.execute(update(lessons).where(*taught).values(status="retired").returning(lessons)).all():
        provenance.forget_sources(conn, lessons, lesson.id)  # it stays on record
        named = select(documents.c.id).where(documents.c.bank == ctx.bank, documents.c.name == document(lesson.name))
        ctx.remove(conn, documents, conn.scalars(named))


def listed(ctx: Context, conn: Connection, status: str | None = None, kind: str | None = None) -> list[Lesson]:
    query = select(lessons).where(lessons.c.bank == ctx.bank).order_by(lessons.c.id)
    for column, wanted in ((lessons.c.status, status), (lessons.c.kind, kind)):
        query = query.where(column == wanted) if wanted else query
    rows = conn.execute(query)
    return [Lesson.model_validate(row._asdict() | {"id": row.name, "question_id": row.question}) for row in rows]


def document(lesson: str) -> str:
    return f"lesson-{lesson}"
