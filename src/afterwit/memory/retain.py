"""Keeps documents whole, and indexes their passages as facts."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator
from sqlalchemy import Connection, insert, select, update

from afterwit.context import Context
from afterwit.memory import embedding
from afterwit.memory.facts import CONVERSATION_TAG, USER_TAG, FactType, searchable
from afterwit.records import Authority, Input, Name, Result, Time, as_text, digest, new_id
from afterwit.store import keywords, provenance
from afterwit.store.schema import documents, fact_tags, facts
from afterwit.text.sentences import passages
from afterwit.text.tokens import terms


class Item(Input):
    """Something to retain. Items that share a `document_id` make one document."""

    content: str
    context: str | None = None
    document_id: Name | None = None
    timestamp: Time | Literal["unset"] | None = None
    tags: list[Name] = Field([], max_length=200)
    metadata: dict[str, Annotated[str, BeforeValidator(as_text)]] = {}
    user: Name | None = None
    authority: Authority | None = None
    type: FactType = "world"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.content.strip():
            raise ValueError("there is nothing to retain: the content is empty")
        self.tags = sorted({*self.tags, *([USER_TAG + self.user] if self.user else [])})
        self.authority = self.authority or ("user" if any(tag.startswith(USER_TAG) for tag in self.tags) else "owner")
        if self.authority == "user" and not self.private:
            raise ValueError("a user's words need a user, or a conversation:<id> tag, to be private to")
        return self

    @property
    def private(self) -> bool:
        owners = (USER_TAG, CONVERSATION_TAG) if self.authority == "user" else USER_TAG
        return any(tag.startswith(owners) for tag in self.tags)


class Retained(Result):
    """`facts` counts new ones. `operation_id` is the job that will add their vectors, if that is left to do."""

    document_ids: list[str]
    facts: int
    tier: Literal["local", "keywords"]
    notice: str | None = None
    operation_id: str | None = None


@dataclass(frozen=True)
class Written:
    document: int
    facts: dict[int, str]  # each new fact's searchable text


def retain(ctx: Context, items: list[Item], *, wait: bool = True) -> Retained:
    """Store first, with the job that embeds. With `wait`, do that job's work before returning."""
    grouped: dict[str, list[Item]] = {}
    for item in items:
        # Named by its content, so that sending it again costs nothing.
        grouped.setdefault(item.document_id or digest(item.model_dump())[:16], []).append(item)
    with ctx.write() as conn:
        new = {
            key: text for name, parts in grouped.items() for key, text in write(ctx, conn, name, parts).facts.items()
        }
        operation = embedding.queue(ctx, conn, soon=not wait) if new or not wait else None
    if wait and embedding.embed(ctx, new):
        return Retained(document_ids=list(grouped), facts=len(new), tier="local")
    problem = ctx.encoder.problem if wait or ctx.encoder.source == "off" else None
    tier: Any = "keywords" if problem else "local"
    return Retained(document_ids=list(grouped), facts=len(new), tier=tier, notice=problem, operation_id=operation)


def write(ctx: Context, conn: Connection, name: str, items: list[Item]) -> Written:
    """Store one document in place of any with its name."""
    fingerprint, now = digest([item.model_dump() for item in items]), ctx.db.now()
    values = {"text": "\n".join(item.content for item in items), "digest": fingerprint, "updated_at": now}
    named = select(documents.c.id, documents.c.digest).where(documents.c.bank == ctx.bank, documents.c.name == name)
    old = conn.execute(named).first()
    if old and old.digest == fingerprint:
        return Written(old.id, {})
    if old:
        document = old.id
        ctx.remove(conn, facts, conn.scalars(select(facts.c.id).where(facts.c.document == document)))
        provenance.forget_sources(conn, documents, document)
        conn.execute(update(documents).where(documents.c.id == document).values(values))
    else:
        document = ctx.add(conn, documents, [], name=name, created_at=now, **values)
    users = {tag.removeprefix(USER_TAG) for item in items for tag in item.tags if tag.startswith(USER_TAG)}
    ctx.cite(conn, documents, document, [("user", user) for user in users])
    return Written(document, _index(ctx, conn, document, items))


def _index(ctx: Context, conn: Connection, document: int, items: list[Item]) -> dict[int, str]:
    rows: list[dict[str, Any]] = []
    offset, now = 0, ctx.db.now()
    for item in items:
        shared = item.model_dump(include={"context", "type", "authority", "tags", "metadata"})
        shared |= {"bank": ctx.bank, "document": document, "private": item.private, "stored_at": now}
        shared["said_at"] = None if item.timestamp == "unset" else item.timestamp or now
        for start, end in passages(item.content):
            place = {"start": offset + start, "end": offset + end, "text": item.content[start:end]}
            rows.append(shared | place | {"name": new_id()})
        offset += len(item.content) + 1
    if not rows:
        return {}
    texts = [searchable(row["text"], row["context"]) for row in rows]
    words = [terms(text, characters=True) for text in texts]
    for row, found in zip(rows, words, strict=True):
        row["term_count"] = len(found)
    numbers = {row.name: row.id for row in conn.execute(insert(facts).returning(facts.c.name, facts.c.id), rows)}
    ids = [numbers[row["name"]] for row in rows]
    if tags := [{"fact": fact, "tag": tag} for fact, row in zip(ids, rows, strict=True) for tag in row["tags"]]:
        conn.execute(insert(fact_tags), tags)
    keywords.add(conn, ctx.bank, dict(zip(ids, words, strict=True)))
    provenance.note(ctx.db, conn, ctx.bank, facts, [(fact, (documents, document)) for fact in ids])
    return dict(zip(ids, texts, strict=True))
