"""Facts, and who may see them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, and_, exists, func, or_, select

from afterwit.records import Authority, Result
from afterwit.store.provenance import chunks
from afterwit.store.schema import documents, fact_tags, facts

FactType = Literal["world", "experience"]
TagsMatch = Literal["any", "all", "any_strict", "all_strict", "exact"]

USER_TAG, CONVERSATION_TAG = "user:", "conversation:"


class Scores(Result):
    final: float
    semantic: float | None = None
    keyword: float | None = None


class Fact(Result):
    """A statement that cites its place in a document: `start` and `end` count code points there."""

    id: str
    text: str
    context: str | None
    type: FactType
    authority: Authority
    document_id: str
    start: int
    end: int
    tags: list[str]
    metadata: dict[str, str]
    mentioned_at: datetime | None
    scores: Scores


def searchable(text: str, context: str | None) -> str:
    """What is indexed. "19:30" means nothing without its question."""
    return f"{context} {text}" if context else text


def load(conn: Connection, ids: Sequence[int]) -> dict[int, Any]:
    query = select(facts, documents.c.name.label("document_id")).join(documents, facts.c.document == documents.c.id)
    return {row.id: row for some in chunks(ids) for row in conn.execute(query.where(facts.c.id.in_(some)))}


def public(row: Any, scores: Scores) -> Fact:
    return Fact.model_validate(row._asdict() | {"id": row.name, "mentioned_at": row.said_at, "scores": scores})


def _tagged(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(fact_tags.c.fact == facts.c.id, *conditions)


def visible_to(user: str | None, conversation: str | None = None) -> ColumnElement[bool]:
    """Shared facts, and the private ones of this user or conversation."""
    visible = [~facts.c.private]
    if user:
        visible.append(_tagged(fact_tags.c.tag == USER_TAG + user))
    if conversation:  # which opens only what belongs to no user
        nobodys = ~_tagged(fact_tags.c.tag.startswith(USER_TAG))
        visible.append(_tagged(fact_tags.c.tag == CONVERSATION_TAG + conversation) & nobodys)
    return or_(*visible)


def with_tags(tags: Sequence[str], mode: TagsMatch) -> ColumnElement[bool] | None:
    wanted = sorted(set(tags))
    if not wanted and mode != "exact":
        return None
    among = fact_tags.c.tag.in_(wanted)
    has_all = select(func.count()).where(fact_tags.c.fact == facts.c.id, among).scalar_subquery() == len(wanted)
    if mode == "exact":
        return and_(has_all, ~_tagged(~among))
    found = _tagged(among) if mode.startswith("any") else has_all
    return found if mode.endswith("strict") else or_(found, ~_tagged())
