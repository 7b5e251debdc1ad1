"""Finds facts by BM25 and by vectors, fused by reciprocal rank. It calls no LLM."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, field_validator
from sqlalchemy import ColumnElement

from afterwit.context import Context
from afterwit.memory import embedding, facts
from afterwit.memory.facts import Fact, Scores, TagsMatch
from afterwit.models.encoder import Encoder
from afterwit.records import Input, Name, Result
from afterwit.store import keywords, vectors
from afterwit.text.tokens import count_tokens, terms

Tier = Literal["local", "keywords"]

_FUSION = 60


class Query(Input):
    query: str
    max_tokens: int = Field(4096, ge=1)
    tags: list[Name] = Field([], max_length=200)
    tags_match: TagsMatch = "any"

    @field_validator("query")
    @classmethod
    def _has_words(cls, query: str) -> str:
        if not any(character.isalnum() for character in query):
            raise ValueError("it has no word to search for")
        return query


class Recalled(Result):
    """The facts found, best first. Iterate over it, or index it.

    `tier` is `keywords` when there was no encoder, and `notice` then says why.
    """

    results: list[Fact]
    tier: Tier
    notice: str | None = None

    def __iter__(self) -> Iterator[Fact]:  # type: ignore[override]
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: int) -> Fact:
        return self.results[index]


@dataclass(frozen=True)
class Hit:
    row: int
    fact: Fact


def search(
    ctx: Context, encoder: Encoder | None, query: str, where: ColumnElement[bool] | None, limit: int
) -> list[Hit]:
    vector = encoder.encode([query])[0] if encoder else None
    with ctx.read() as conn:
        arms = {"keyword": keywords.search(conn, ctx.bank, terms(query, characters=True), limit, where)}
        if encoder and vector is not None:
            arms["semantic"] = vectors.search(ctx.db, conn, ctx.bank, encoder.name, vector, limit, where)
        fused: dict[int, float] = {}
        for arm in arms.values():
            for rank, fact in enumerate(arm, 1):
                fused[fact] = fused.get(fact, 0) + 1 / (_FUSION + rank)
        best = sorted(fused, key=lambda fact: -fused[fact])[:limit]
        rows = facts.load(conn, best)

    def scores(fact: int) -> Scores:
        found: dict[str, Any] = {name: arm.get(fact) for name, arm in arms.items()}
        return Scores(final=fused[fact], **found)

    return [Hit(fact, facts.public(rows[fact], scores(fact))) for fact in best if fact in rows]


def recall(ctx: Context, query: Query) -> Recalled:
    if encoder := ctx.encoder.get():
        embedding.catch_up(ctx, encoder)
    results: list[Fact] = []
    room = query.max_tokens
    for hit in search(ctx, encoder, query.query, facts.with_tags(query.tags, query.tags_match), 100):
        size = count_tokens(hit.fact.text)
        if size <= room or not results:
            results.append(hit.fact)
            room -= size
    return Recalled(results=results, tier="local" if encoder else "keywords", notice=ctx.encoder.problem)
