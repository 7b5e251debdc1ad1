"""Recall's first step: turns a query into what the arms look for."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.memory import embedding
from afterwit.memory.recall.query import Budget, Query
from afterwit.memory.times import in_utc
from afterwit.models.encoder import Encoder
from afterwit.store.search_index import Floats
from afterwit.text import dialogue
from afterwit.text.sentences import sentences
from afterwit.text.tokens import count_tokens, terms

_LONG_QUERY = 60  # tokens
_MOST_PARTS = 8  # lines or sentences
_FADE = 0.8  # how much a turn of a dialogue counts, against the next


@dataclass
class Search:
    """What is sought. Its times are in UTC, and "yesterday" counts from `now`. `vector` is from the encoder `model`."""

    query: str
    budget: Budget = "mid"
    least_depth: int = 0  # how many facts each arm gives, if that is more than the budget's
    as_of: datetime | None = None
    now: datetime | None = None
    window: tuple[datetime, datetime] | None = None
    model: str | None = None
    vector: Floats | None = None

    @property
    def is_long(self) -> bool:
        return count_tokens(self.query) > _LONG_QUERY

    @property
    def terms(self) -> list[str]:
        """Single characters find one-character words in Chinese, but a long query shares some with any text."""
        return terms(self.query, characters=not self.is_long)

    def encode(self, ctx: Context, encoder: Encoder | None) -> None:
        """Before the transaction, since a model may be slow."""
        if not encoder or not ctx.config.enable_vector_search:
            return
        in_parts = self.budget != "low" and self.is_long  # since the encoder reads only the start of a long text
        parts, weights = _parts(self.query) if in_parts else ([self.query], np.ones(1, np.float32))
        try:
            total = weights @ encoder.encode(parts)
        except Unavailable as error:
            ctx.encoder.rest(error)
        else:
            self.model = encoder.name
            self.vector = total / max(1e-9, float(np.linalg.norm(total)))


def _parts(query: str) -> tuple[list[str], Floats]:
    """The last lines or sentences of a long query, and how much each counts."""
    lines = [line.strip() for line in query.splitlines() if line.strip()][-_MOST_PARTS:]
    said = [dialogue.unlabelled(line) for line in lines]
    labelled = sum(words != line for words, line in zip(said, lines, strict=True))
    if labelled >= max(2, len(lines) / 2):
        # Its labels would make every turn alike. And a dialogue moves on, so its end matters most.
        return said, np.float32(_FADE) ** np.arange(len(said), dtype=np.float32)[::-1]
    parts = lines if len(lines) > 2 else [query[start:end] for start, end in sentences(query)][-_MOST_PARTS:] or [query]
    return parts, np.ones(len(parts), np.float32)


def parse(ctx: Context, query: Query) -> Search:
    zone = ctx.config.zone
    sought = Search(query.query, query.budget, least_depth=min(1000, query.limit or query.max_tokens // 100))
    sought.as_of = in_utc(query.as_of, zone) if query.as_of else None
    sought.now = in_utc(query.query_timestamp, zone) if query.query_timestamp else sought.as_of
    if window := query.temporal_window:
        sought.window = in_utc(window.start, zone), in_utc(window.end, zone)
    if encoder := ctx.encoder.get():
        embedding.catch_up(ctx, encoder)  # or facts that were just retained could not be found by this vector
    sought.encode(ctx, encoder)
    return sought
