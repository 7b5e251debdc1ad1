"""Searches the owner's pages: the documents that every user shares, without the owner's answers."""

import math
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, case, func, or_, select

from afterwit.context import Context
from afterwit.memory import filters
from afterwit.memory.guidance import lessons
from afterwit.memory.recall import arms, fill
from afterwit.memory.recall.candidates import Hit
from afterwit.memory.recall.parse import Search
from afterwit.memory.recall.rank import rank
from afterwit.memory.recall.search import search
from afterwit.records import digest
from afterwit.review.causes.excerpts import Excerpt
from afterwit.review.causes.result import Place
from afterwit.runtime import limits
from afterwit.runtime.cached import cached_property
from afterwit.store import postings, search_index
from afterwit.store.schema import documents, facts
from afterwit.store.search_index import Mask, Snapshot
from afterwit.text.tokens import terms

_ONE_WRITE = timedelta(minutes=1)  # the longest that a document takes to be stored
_MOST_NAMED = 20
_table = documents.c


class Pages:
    """With a `user` or a `conversation`, that one's private documents are pages too."""

    def __init__(self, ctx: Context, user: str | None = None, conversation: str | None = None) -> None:
        self.ctx, self._user, self._conversation = ctx, user, conversation

    @cached_property
    def _snapshot(self) -> Snapshot:
        return search_index.current(self.ctx.db, self.ctx.bank)

    @cached_property
    def _allowed(self) -> Mask:
        return self._passages_in(self._snapshot)

    def _passages_in(self, snapshot: Snapshot) -> Mask:
        """The facts that are passages of pages."""
        if not snapshot.count:
            return snapshot.valid
        is_lesson = _table.name.startswith(lessons.document("")), _table.metadata["lesson"].as_string().is_not(None)
        with self.ctx.read() as conn:
            taught = postings.numbers(conn, _table.id, _table.bank == self.ctx.bank, *is_lesson)
            visible = filters.visible(self.ctx, conn, snapshot, self._user, self._conversation)
        is_prose = (snapshot["passage"] == 0) & (snapshot["role"] == 0)
        return np.asarray(visible & snapshot.valid & is_prose & ~np.isin(snapshot["document"], taught))

    @property
    def exist(self) -> bool:
        return bool(self._allowed.any())

    @property
    def state(self) -> str:
        """Changes when one of them does."""
        versions = self._snapshot["version"][self._allowed]
        return digest(len(versions), int(versions.max(initial=0)))[:12]

    def hits(self, query: str, most: int) -> list[Hit]:
        """Their facts that bear on a query, best first."""
        ctx = self.ctx
        sought = Search(limits.searchable(query))
        sought.encode(ctx, ctx.encoder.get())
        snapshot = search_index.current(ctx.db, ctx.bank, sought.model)
        allowed = self._allowed if snapshot is self._snapshot else self._passages_in(snapshot)
        if not allowed.any():
            return []
        with ctx.read() as conn:
            candidates = search(ctx, conn, snapshot, allowed, sought)
            rank(ctx, conn, candidates, sought)
            fill.keep_best(candidates, math.inf, most)
            return fill.load(conn, candidates, sought)

    def nearest(self, query: str, most: int) -> list[Excerpt]:
        rows = [hit.row for hit in self.hits(query, most)]
        with self.ctx.read() as conn:
            return _excerpts(conn, rows)

    def worded_like(self, text: str, most: int, margin: int) -> list[Excerpt]:
        """Their passages that have most of a text's words, each with `margin` characters on either side."""
        with self.ctx.read() as conn:
            weighed = arms.weigh(conn, self._snapshot, self._allowed, _terms(text))
            best = arms.keyword(self._snapshot, weighed, most).best
            return _excerpts(conn, self._snapshot["id"][best].tolist(), margin)

    def rarity(self, text: str) -> dict[str, float]:
        """Of each of its terms."""
        with self.ctx.read() as conn:
            weighed = arms.weigh(conn, self._snapshot, self._allowed, _terms(text))
        count = int(self._allowed.sum())
        return {term.text: rarity(len(term.slots), count) for term in weighed}

    def named(self, names: Collection[str], endings: Collection[str] = (), title: str | None = None) -> list[Place]:
        """Those whose id, path or address is one of `names` or has one of `endings`, or that have this title."""
        columns = (_table.name, _table.metadata["source"].as_string(), _table.metadata["address"].as_string())
        tests = [column.in_(names) for column in columns]
        tests += [column.endswith(ending, autoescape=True) for column in columns for ending in endings]
        tests += [_table.metadata["title"].as_string() == title] if title else []
        wanted = select(_table.id, _table.name, _table.metadata).where(_table.bank == self.ctx.bank, or_(*tests))
        with self.ctx.read() as conn:
            rows = conn.execute(wanted.order_by(_table.id)).all()
        is_page = np.isin([row.id for row in rows], self._snapshot["document"][self._allowed])
        return [_place(row) for row, allowed in zip(rows, is_page, strict=True) if allowed][:_MOST_NAMED]

    def text_of(self, document: str) -> str:
        with self.ctx.read() as conn:
            return conn.scalar(select(_table.text).where(_table.bank == self.ctx.bank, _table.name == document)) or ""


def nearest(ctx: Context, query: str, most: int) -> list[Hit]:
    """Passages of the shared pages, best first."""
    return Pages(ctx).hits(query, most)


def rarity(holders: int, passages: int) -> float:
    """1 for a term that no passage has, and near 0 for one that all have."""
    return math.log((passages + 1) / (holders + 0.5)) / math.log((passages + 1) / 0.5)


def _terms(text: str) -> list[str]:
    return terms(limits.searchable(text), characters=True)


def _place(row: Row[*tuple[Any, ...]], **more: Any) -> Place:
    return Place(document=row.name, source=row.metadata.get("source"), title=row.metadata.get("title"), **more)


def _excerpts(conn: Connection, rows: Sequence[int], margin: int = 0) -> list[Excerpt]:
    """As their documents have them, since the owner may have corrected a fact and not its page."""
    first = case((facts.c.start > margin, facts.c.start - margin), else_=0)
    text = func.substr(_table.text, first + 1, facts.c.end + margin - first)
    columns = (
        *facts.c["id", "section", "context", "stored_at"],
        *_table["name", "metadata", "created_at", "updated_at"],
    )
    wanted = select(*columns, first.label("first"), text.label("text")).join_from(facts, documents)
    found = {}
    for row in conn.execute(wanted.where(facts.c.id.in_(rows))):
        heading = " > ".join(filter(None, (row.section, row.context))) or None
        found[row.id] = Excerpt(row.text, _place(row, heading=heading, start=row.first), _added_at(row))
    return [found[row] for row in rows if row in found]


def _added_at(row: Row[*tuple[Any, ...]]) -> datetime | None:
    stored_at: datetime = row.stored_at
    is_of_an_edit = stored_at >= row.updated_at or stored_at > row.created_at + _ONE_WRITE
    return stored_at if row.updated_at > row.created_at and is_of_an_edit else None
