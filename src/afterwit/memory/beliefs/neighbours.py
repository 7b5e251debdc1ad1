"""The earlier statements that a new one could bear on, in other words than its own."""

import numpy as np
from sqlalchemy import select

from afterwit.context import Context
from afterwit.memory import filters
from afterwit.memory.beliefs import statements
from afterwit.memory.beliefs.statements import BeliefStatement
from afterwit.memory.recall import fill
from afterwit.memory.recall.parse import Search
from afterwit.memory.recall.rank import rank
from afterwit.memory.recall.search import search
from afterwit.store import postings, schema, search_index
from afterwit.text.tokens import terms

_FACTS = 12
_NEAR = 0.5  # the cosine at which facts with no word in common still count


def of(ctx: Context, statement: BeliefStatement, *, of_pages: bool = False) -> list[BeliefStatement]:
    """For the same audience, one for each observation that is not yet related to it, the likest first.

    Without `of_pages`, those that `bank_pages` would weigh are left out.
    """
    sought = Search(statement.wording, "low")
    sought.encode(ctx, ctx.encoder.get())
    snapshot = search_index.current(ctx.db, ctx.bank, sought.model)
    owners = [postings.OWNER + owner for owner in statement.fact["owners"]]
    tagged = filters.Tagged(tags=statement.tags, tags_match="all_strict")
    with ctx.read() as conn:
        audience = filters.holding(conn, snapshot, owners) if owners else ~snapshot["private"]
        candidates = search(ctx, conn, snapshot, audience & filters.tagged(ctx, conn, snapshot, tagged), sought)
        rank(ctx, conn, candidates, sought)
        candidates.take(np.arange(min(_FACTS, len(candidates.slots))))
        cosines = {hit.row: hit.cosine for hit in fill.load(conn, candidates, sought)}
        others = statements.load(ctx, conn, "fact", cosines)
        linked = set(conn.scalars(select(schema.links.c.statement).where(schema.links.c.other == statement.id)))
    words = set(terms(statement.text))
    shared = {other: len(words.intersection(terms(other.text))) for other in others}
    settled = {statement.observation, *(other.observation for other in others if other.id in linked)}
    near: dict[int | None, BeliefStatement] = {}
    for other in sorted(others, key=lambda other: (-shared[other], -other.id)):
        alike = shared[other] or cosines[other.fact["id"]] >= _NEAR
        apart = other.observation not in settled and other.fact["id"] != statement.fact["id"]
        earlier = other.id < statement.id
        is_in_reach = other.scope == statement.scope and (of_pages or not _are_of_pages(statement, other))
        if alike and apart and earlier and is_in_reach and not statement.relate(other):
            near.setdefault(other.observation, other)
    return list(near.values())


def _are_of_pages(one: BeliefStatement, other: BeliefStatement) -> bool:
    """Of one page, or of two that are not editions of each other."""
    if not (one.is_titled and other.is_titled):
        return False
    return one.series != other.series or (one.source, one.time) == (other.source, other.time)
