"""Nearest facts: NumPy over a cached matrix on SQLite, and pgvector's HNSW on PostgreSQL."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Double, cast, delete, exists, func, insert, literal, select, text

from afterwit.store.database import Database
from afterwit.store.schema import banks, facts, vectors
from afterwit.store.types import PgVector, Vector

Matrix = NDArray[np.float32]


def put(conn: Connection, bank: int, model: str, ids: Sequence[int], matrix: Matrix) -> None:
    conn.execute(delete(vectors).where(vectors.c.fact.in_(ids)))
    rows = [{"bank": bank, "fact": fact, "model": model, "vector": row} for fact, row in zip(ids, matrix, strict=True)]
    conn.execute(insert(vectors), rows)


def search(
    db: Database, conn: Connection, bank: int, model: str, query: Matrix, limit: int, where: ColumnElement[bool] | None
) -> dict[int, float]:
    """The nearest facts among those that `where` allows, best first, with their cosines."""
    if db.postgres:
        return _search_index(conn, bank, model, query, limit, where)
    ids, matrix = db.cache.setdefault(("vectors", bank, model), _Cache()).current(conn, bank, model, len(query))
    scores = matrix @ query
    best = _top(scores, limit if where is None else limit * 4)
    if where is not None:
        # Most filters pass most facts, so ask about the best few before asking about all.
        allowed = select(facts.c.id).where(facts.c.bank == bank, where)
        best = best[np.isin(ids[best], conn.scalars(allowed.where(facts.c.id.in_(ids[best].tolist()))).all())]
        if len(best) < limit and len(ids) > limit * 4:
            among = np.flatnonzero(np.isin(ids, conn.scalars(allowed).all()))
            best = among[_top(scores[among], limit)]
    return dict(zip(ids[best[:limit]].tolist(), scores[best[:limit]].tolist(), strict=True))


def _top(scores: Matrix, count: int) -> NDArray[np.intp]:
    some = np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
    return some[np.lexsort((some, -scores[some]))]


def _search_index(
    conn: Connection, bank: int, model: str, query: Matrix, limit: int, where: ColumnElement[bool] | None
) -> dict[int, float]:
    # Without an iterative scan the index stops at its first candidates, and a filter may reject them all.
    conn.execute(text("SET LOCAL hnsw.iterative_scan = relaxed_order"))
    conn.execute(select(func.set_config("hnsw.ef_search", str(min(1000, max(100, limit))), True)))
    sized = PgVector(len(query))
    distance = cast(vectors.c.vector, sized).op("<#>", return_type=Double)(cast(literal(query, Vector), sized))
    found = select(vectors.c.fact, distance).where(
        vectors.c.bank == bank, vectors.c.model == model, text(f"vector_dims(vector) = {len(query)}")
    )
    if where is not None:
        found = found.where(exists().where(facts.c.id == vectors.c.fact, where))
    rows = conn.execute(found.order_by(distance).limit(limit))
    return {fact: -value for fact, value in sorted(rows, key=lambda row: (row[1], row[0]))}


@dataclass
class _Cache:
    """One bank's vectors. New rows are appended, and any deletion starts it afresh."""

    removals: int = -1
    last: int = 0
    size: int = 0
    ids: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    matrix: Matrix = field(default_factory=lambda: np.empty((0, 0), np.float32))
    lock: threading.Lock = field(default_factory=threading.Lock)

    def current(self, conn: Connection, bank: int, model: str, width: int) -> tuple[NDArray[np.int64], Matrix]:
        removals = conn.execute(select(banks.c.removals).where(banks.c.id == bank)).scalar_one()
        with self.lock:
            if removals != self.removals:
                self.removals, self.last, self.size = removals, 0, 0
                self.ids, self.matrix = np.empty(0, np.int64), np.empty((0, width), np.float32)
            new = select(vectors.c.id, vectors.c.fact, vectors.c.vector).where(
                vectors.c.bank == bank, vectors.c.model == model, vectors.c.id > self.last
            )
            for rows in conn.execute(new.order_by(vectors.c.id)).partitions(2000):
                self._append(rows)
            return self.ids[: self.size], self.matrix[: self.size]

    def _append(self, rows: Sequence[Any]) -> None:
        end = self.size + len(rows)
        if end > len(self.ids):
            # Into new arrays: a search in another thread may be reading the old ones.
            ids, matrix = np.empty(end * 2, np.int64), np.empty((end * 2, self.matrix.shape[1]), np.float32)
            ids[: self.size], matrix[: self.size] = self.ids[: self.size], self.matrix[: self.size]
            self.ids, self.matrix = ids, matrix
        self.ids[self.size : end] = [row.fact for row in rows]
        self.matrix[self.size : end] = [row.vector for row in rows]
        self.size, self.last = end, rows[-1].id
