"""Recall, the owner's search of a bank: parse, search, rank, fill."""

from afterwit.context import Context
from afterwit.memory.beliefs.current import BeliefView
from afterwit.memory.recall.fill import fill, trim
from afterwit.memory.recall.parse import parse
from afterwit.memory.recall.query import Query
from afterwit.memory.recall.rank import rank
from afterwit.memory.recall.rerank import rerank
from afterwit.memory.recall.result import Recalled, Tier, explain
from afterwit.memory.recall.rewording import synonyms
from afterwit.memory.recall.search import in_scope, of_types, search
from afterwit.store import search_index


def recall(ctx: Context, query: Query) -> Recalled:
    sought = parse(ctx, query)
    notices = [ctx.encoder.problem]

    snapshot = search_index.current(ctx.db, ctx.bank, sought.model)
    with ctx.read() as conn:
        allowed = in_scope(ctx, conn, snapshot, query, sought.as_of)
        candidates = search(ctx, conn, snapshot, of_types(snapshot, allowed, query.types), sought)
        rank(ctx, conn, candidates, sought)
    if query.budget != "low" and ctx.config.enable_reranking and sought.vector is not None:
        synonyms(ctx, candidates, sought)
    if query.budget == "high" and ctx.config.enable_reranking:
        notices.append(rerank(ctx, candidates, query.query))

    with ctx.read() as conn:
        hits = fill(conn, candidates, sought, query)
        beliefs = BeliefView(ctx, conn, snapshot, allowed, sought.as_of or ctx.db.now())
        hits = beliefs.arrange(hits, query.query, query.types, query.prefer_observations)
        hits = trim(hits, snapshot, query)
        trace = explain(conn, candidates, hits) if query.trace else None

    tier: Tier = "keywords" if sought.vector is None else "local"
    notice = " ".join(filter(None, notices))
    return Recalled(results=[hit.fact for hit in hits], tier=tier, notice=notice or None, trace=trace)
