"""Searches the owner's pages: the documents that every user shares, without the owner's answers."""

from afterwit.context import Context
from afterwit.memory import filters
from afterwit.memory.recall import fill
from afterwit.memory.recall.candidates import Hit
from afterwit.memory.recall.parse import Search
from afterwit.memory.recall.rank import rank
from afterwit.memory.recall.search import search
from afterwit.review.causes.result import Place
from afterwit.runtime import limits
from afterwit.store import search_index


def nearest(ctx: Context, query: str, most: int) -> list[Hit]:
    """Passages of pages, best first."""
    sought = Search(limits.searchable(query))
    sought.encode(ctx, ctx.encoder.get())
    snapshot = search_index.current(ctx.db, ctx.bank, sought.model)
    if not snapshot.count:
        return []
    with ctx.read() as conn:
        allowed = filters.visible(ctx, conn, snapshot, None, None) & (snapshot["passage"] == 0)
        candidates = search(ctx, conn, snapshot, allowed, sought)
        rank(ctx, conn, candidates, sought)
        fill.keep_best(candidates, float("inf"), 2 * most)
        hits = fill.load(conn, candidates, sought)
    return [hit for hit in hits if "lesson" not in hit.fact.metadata][:most]


def place(hit: Hit, start: int, end: int) -> Place:
    """`start` and `end` are within the passage."""
    fact = hit.fact
    about = {"source": fact.metadata.get("source"), "title": fact.metadata.get("title"), "heading": fact.section}
    offsets = {"start": fact.start + start, "end": fact.start + end}
    return Place(document=fact.document_id, quote=fact.text[start:end], **about, **offsets)
