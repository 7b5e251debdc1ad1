"""Facts: how they are indexed, and how callers see them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Select, bindparam, insert, select, update

from afterwit.context import Context
from afterwit.records import Authority, Result
from afterwit.store import postings, provenance
from afterwit.store.provenance import chunks
from afterwit.store.schema import documents, facts, findings, statements
from afterwit.text import entities
from afterwit.text.tokens import count_tokens, terms

FactType = Literal["world", "experience"]
FactRow = dict[str, Any]

USER_TAG = "user:"
CONVERSATION_TAG = "conversation:"
ENDS_ASKING = 2  # in the column `asks`, which is 1 for a text that holds a question elsewhere
_BELIEVED = ("text", "context", "cue", "tags", "owners", "said_at", "invalid", "extracted", "type", "lineage")
_INDEXED = ("text", "context", "cue", "section", "tags", "owners", "entities", "links")


class Scores(Result):
    """`final` ranks, from 0 to 1. The others are the cosine, BM25 and the cross-encoder's probability."""

    final: float
    semantic: float | None = None
    keyword: float | None = None
    reranker: float | None = None


class Fact(Result):
    """A statement that cites its place in a document: `start` and `end` count code points there.

    `chunk_id` is the id of the passage that it was extracted from, or its own if it is that passage.
    `outdated` are its sentences that no longer hold. `superseded_by` is the id of a fact that has replaced all of it,
    or the part that a query asks about. In recall, an observation has this shape too, with the place of the fact whose
    wording it has.
    """

    id: str
    text: str
    context: str | None
    section: str | None
    speaker: str | None
    type: Literal["world", "experience", "observation"]
    authority: Authority
    document_id: str
    start: int
    end: int
    chunk_id: str
    entities: list[str]
    tags: list[str]
    metadata: dict[str, str]
    mentioned_at: datetime | None
    occurred_start: datetime | None
    occurred_end: datetime | None
    stored_at: datetime
    edited_at: datetime | None
    invalidation_reason: str | None
    superseded_by: str | None = None
    outdated: list[str] = []
    source_fact_ids: list[str] | None = None
    proof_count: int | None = None
    confidence: float | None = None
    scores: Scores | None = None


_passages = facts.alias("passages")
_COLUMNS = {  # by field of `Fact`
    **{name: facts.c[name] for name in Fact.model_fields if name in facts.c},
    "id": facts.c.name,
    "document_id": documents.c.name,
    "chunk_id": _passages.c.name,
    "mentioned_at": facts.c.said_at,
    "invalidation_reason": facts.c.invalid,
}
_LOAD = select(facts.c.id, *_COLUMNS.values()).where(facts.c.id.in_(bindparam("ids", expanding=True)))
_LOAD = _LOAD.join_from(facts, documents).outerjoin(_passages, facts.c.passage == _passages.c.id)


def load(conn: Connection, ids: Sequence[int], scores: Mapping[int, Scores] | None = None) -> dict[int, Fact]:
    """Those that still exist, in the order of `ids`."""
    loaded = {}
    for batch in chunks(ids):
        for number, *values in conn.execute(_LOAD, {"ids": batch}):
            fields = dict(zip(_COLUMNS, values, strict=True))
            fields["chunk_id"] = fields["chunk_id"] or fields["id"]
            fields["scores"] = scores[number] if scores else None
            loaded[number] = Fact.model_validate(fields)
    return {number: loaded[number] for number in ids if number in loaded}


def cues(conn: Connection, loaded: Mapping[int, Fact]) -> dict[int, str]:
    """Those that these facts have. No `Fact` holds its own, since anyone may be shown that."""
    taught = [row for row, fact in loaded.items() if "lesson" in fact.metadata and not fact.context]
    wanted = select(facts.c.id, facts.c.cue).where(facts.c.id.in_(taught), facts.c.cue.is_not(None))
    return dict(conn.execute(wanted).all()) if taught else {}


def searchable(text: str, *about: str | None) -> str:
    """A text after its context. "19:30" means nothing without its question."""
    return " ".join([*filter(None, about), text])


def owners(tags: Iterable[str], authority: str, spoken: bool, document: str) -> list[str]:
    """Whom a fact is private to: its users, or else the conversation in which a user or the app said it."""
    users = [tag for tag in tags if tag.startswith(USER_TAG)]
    if users or not (spoken or authority == "user"):
        return users
    return [tag for tag in tags if tag.startswith(CONVERSATION_TAG)] or [CONVERSATION_TAG + document]


def is_of_page(row: FactRow) -> bool:
    """Whether it was loaded from a file or a knowledge base."""
    return all(name in row["metadata"] for name in ("source", "format"))


def owner_tags(user: str | None, conversation: str | None) -> list[str]:
    return [prefix + name for prefix, name in ((USER_TAG, user), (CONVERSATION_TAG, conversation)) if name]


def user_sources(tags: Iterable[str]) -> list[provenance.Source]:
    """The users whom these tags name. A record that cites one is erased with them."""
    return [(provenance.USER, tag.removeprefix(USER_TAG)) for tag in tags if tag.startswith(USER_TAG)]


def document_ids(ctx: Context, *names: str) -> Select[int]:
    return select(documents.c.id).where(documents.c.bank == ctx.bank, documents.c.name.in_(names))


def _index(row: FactRow) -> list[str]:
    """The row's terms. It gains the counts that ranking reads."""
    words = terms(searchable(row["text"], row["context"], row.get("cue"), row["section"]), characters=True)
    row.update(term_count=len(words), token_count=count_tokens(row["text"]))
    row.update(tag_count=len(row["tags"]), private=bool(row["owners"]))
    marked = {
        postings.TAG: row["tags"],
        postings.OWNER: row["owners"],
        postings.ENTITY: map(entities.key, row["entities"]),
        postings.CAUSE: row["links"],
    }
    return words + [mark + name for mark, names in marked.items() for name in names]


def queue_consolidation(ctx: Context, conn: Connection, delay: float = 2) -> str:
    return ctx.enqueue(conn, "consolidate", ctx.bank, delay=delay)


def queue_causes(ctx: Context, conn: Connection) -> None:
    """A page or an answer of the owner's may show why earlier answers were wrong."""
    if conn.scalar(select(findings.c.id).where(findings.c.bank == ctx.bank).limit(1)):
        ctx.enqueue(conn, "causes", delay=2, priority=2)


def unsettle(ctx: Context, conn: Connection, ids: Sequence[int]) -> None:
    """Drop what was believed on these facts' word, so that they are read afresh."""
    for batch in chunks(ids):
        ctx.remove(conn, statements, conn.scalars(select(statements.c.id).where(statements.c.fact.in_(batch))))
        conn.execute(update(facts).where(facts.c.id.in_(batch)).values(consolidated=False))
        queue_consolidation(ctx, conn)


def add(ctx: Context, conn: Connection, rows: list[FactRow]) -> list[int]:
    if not rows:
        return []
    version = postings.touch(conn, ctx.bank)
    shared = {"bank": ctx.bank, "version": version, "stored_at": ctx.db.now(), "consolidated": False}
    queue_consolidation(ctx, conn)
    if not all(row["owners"] for row in rows):
        queue_causes(ctx, conn)
    row_terms = [_index(row) for row in rows]
    added = conn.execute(insert(facts).returning(facts.c.name, facts.c.id), [row | shared for row in rows])
    numbers: dict[str, int] = dict(added.all())
    ids = [numbers[row["name"]] for row in rows]
    postings.add(conn, ctx.bank, dict(zip(ids, row_terms, strict=True)))
    return ids


def change(ctx: Context, conn: Connection, changes: Iterable[tuple[FactRow, FactRow]]) -> None:
    """Give stored rows new values, and index again those that need it."""
    changed = [(old, old | new) for old, new in changes if any(old[name] != value for name, value in new.items())]
    if not changed:
        return
    stale = {new["id"]: _index(new) for old, new in changed if any(old[name] != new[name] for name in _INDEXED)}
    version = postings.touch(conn, ctx.bank, removing=bool(stale))
    rows = [new | {"version": version} for _, new in changed]
    for row in rows:
        row["row"] = row.pop("id")
    conn.execute(update(facts).where(facts.c.id == bindparam("row")), rows)
    for batch in chunks(list(stale)):
        postings.clear(conn, batch)
    postings.add(conn, ctx.bank, stale)
    unsettle(ctx, conn, [new["id"] for old, new in changed if any(old[name] != new[name] for name in _BELIEVED)])


def rows(conn: Connection, *where: ColumnElement[bool]) -> list[FactRow]:
    return [row._asdict() for row in conn.execute(select(facts).where(*where).order_by(facts.c.id))]
