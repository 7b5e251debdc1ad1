"""The cross-encoder's second look at the best finds."""

import numpy as np
from sqlalchemy import select

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.memory.embedding import MODEL_COLUMNS, text_for_model
from afterwit.memory.recall.candidates import Candidates
from afterwit.models.reranker import shared_reranker
from afterwit.store.schema import facts
from afterwit.store.search_index import Slots, Snapshot
from afterwit.text.unicode import han_count

_TOP = 30
_WEIGHT = 0.45
_ENGLISH_ONLY = "The reranker reads only English, so it did not judge Chinese. Set AFTERWIT_RERANKER to one that can."


def rerank(ctx: Context, candidates: Candidates, query: str) -> str | None:
    """Blend in its scores. Returns why not, if it could not."""
    reranker = shared_reranker(ctx.settings)
    slots = candidates.slots[:_TOP]
    if not len(slots):
        return None
    if not (model := reranker.get()):
        return reranker.problem
    texts = _texts(ctx, candidates.snapshot, slots)
    judged = [place for place, text in enumerate(texts) if model.multilingual or not han_count(query + text)]
    if judged:
        try:
            odds = model.score(query, [ctx.defense.text(texts[place]) for place in judged])
        except Unavailable as error:
            return reranker.rest(error)
        probabilities = 1 / (1 + np.exp(-odds.clip(-30, 30)))
        candidates.reranked = dict(zip(slots[judged].tolist(), probabilities.tolist(), strict=True))
        candidates.add_signal("reranker", candidates.spread(len(slots), judged, (odds - odds.min()) * _WEIGHT))
    return None if len(judged) == len(slots) else _ENGLISH_ONLY


def _texts(ctx: Context, snapshot: Snapshot, slots: Slots) -> list[str]:
    """A turn is read after the end of the question that it answers, and before the start of its reply."""
    usable = np.append(np.where(snapshot.valid, snapshot["id"], 0), 0)
    asking = usable * (np.append(snapshot["asks"], 0) > 0)
    before, after = snapshot.turns
    ids = np.stack([asking[before[slots]], usable[slots], usable[after[slots]]], axis=1)
    wanted = select(*MODEL_COLUMNS).where(facts.c.id.in_(ids.ravel().tolist()))
    with ctx.read() as conn:
        texts = {row.id: text_for_model(row) for row in conn.execute(wanted)}
    exchanges = ([texts.get(row, "") for row in three] for three in ids.tolist())
    return [f"{question[-120:]} {turn} {reply[:80]}".strip() for question, turn, reply in exchanges]
