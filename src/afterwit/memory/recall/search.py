"""Recall's second step: runs the arms over the facts that a query may see, and fuses what they find."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from afterwit.context import Context
from afterwit.memory import filters
from afterwit.memory.recall import arms
from afterwit.memory.recall.arms import Arm, Window
from afterwit.memory.recall.candidates import Candidates
from afterwit.memory.recall.parse import Search
from afterwit.store.search_index import Mask, Snapshot
from afterwit.store.vectors import Space

_DEPTHS = {"low": 100, "mid": 200, "high": 300}  # how many facts each arm gives


def in_scope(ctx: Context, conn: Connection, snapshot: Snapshot, tags: filters.Tagged, as_of: datetime | None) -> Mask:
    """The facts that the tags select. With `as_of`, only what was said by then, or tells of then."""
    allowed = filters.tagged(ctx, conn, snapshot, tags)
    if not as_of:
        return allowed
    is_later: Mask = np.fmin(snapshot["said_at"], snapshot["occurred_start"]) > as_of.timestamp()
    return allowed & ~is_later


def of_types(snapshot: Snapshot, allowed: Mask, types: Sequence[str]) -> Mask:
    """A fact of any type may lead to an observation."""
    return allowed & snapshot.coded("type", types) if types and "observation" not in types else allowed


def search(ctx: Context, conn: Connection, snapshot: Snapshot, allowed: Mask, sought: Search) -> Candidates:
    """Their scores are the fusion's, until they are ranked."""
    allowed = allowed & snapshot.valid
    depth = max(_DEPTHS[sought.budget], sought.least_depth)
    terms = arms.weigh(conn, snapshot, allowed, sought.terms) if ctx.config.enable_text_search else []
    windows = _windows(ctx, snapshot, allowed, sought) if ctx.config.enable_temporal_retrieval else []

    keyword = arms.keyword(snapshot, terms, depth)
    semantic = arms.semantic(Space(conn, snapshot, sought.model or ""), allowed, sought.vector, depth)
    likeness = keyword.scores / max(1e-9, keyword.scores.max()) + semantic.scores
    temporal = arms.temporal(snapshot, allowed, windows, likeness, depth)
    ran = {"keyword": keyword, "semantic": semantic, "temporal": temporal, "graph": Arm.empty(snapshot)}
    if ctx.config.enable_graph_retrieval:
        best_so_far = arms.fuse(snapshot, ran, depth // 2).best
        ran["graph"] = arms.graph(conn, snapshot, allowed, best_so_far, likeness, terms)

    fused = arms.fuse(snapshot, ran, depth * 2)
    return Candidates(snapshot, fused.best, fused.scores[fused.best], ran, terms, windows)


def _windows(ctx: Context, snapshot: Snapshot, allowed: Mask, sought: Search) -> list[Window]:
    """The caller's, or else those that a short query names."""
    if sought.window:
        return [Window(*sought.window, slack=0)]
    if sought.is_long:
        return []
    today = (sought.now or ctx.db.now()).astimezone(ctx.config.zone).date()
    return arms.named_windows(snapshot, allowed, sought.query, today, ctx.config.zone)
