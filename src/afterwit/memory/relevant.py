"""The facts that bear on one question, for guidance, the gate and review.

Recall ranks, and always has a first result. These callers need to hear that there is none.
"""

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.memory import facts, filters, search
from afterwit.memory.search import Hit, Search
from afterwit.models.encoder import Encoder
from afterwit.store import index
from afterwit.text import asks
from afterwit.text.tokens import terms

_CANDIDATES, _MOST = 20, 8
_RANK = {"owner": 0, "app": 1, "user": 2}


def relevant(
    ctx: Context, encoder: Encoder | None, question: str, user: str | None, conversation: str | None = None
) -> list[Hit]:
    if not question.strip() or not index.current(ctx.db, ctx.bank).count:
        return []
    sought = Search(question, "low")
    sought.encode(ctx, encoder)
    snapshot = index.current(ctx.db, ctx.bank, sought.model)
    with ctx.read() as conn:
        found = search.find(ctx, conn, snapshot, filters.visible(ctx, conn, snapshot, user, conversation), sought)
        search.fill(found, float("inf"), _CANDIDATES)
        hits = search.hits(conn, found, sought)
    asked = asks.subject(question) or question
    words = set(terms(asked))
    kept, doubtful = [], []
    for hit in hits:
        # The answer to "When do you close?" says nothing of when you open.
        if "lesson" in hit.fact.metadata and asks.differ(*map(asks.exact_aspect, (question, hit.fact.context or ""))):
            continue
        shared = len(words & set(terms(facts.searchable(hit.fact.text, hit.fact.context, hit.fact.section)))) / max(
            1, len(words)
        )
        cosine = hit.fact.scores and hit.fact.scores.semantic
        if shared >= 0.5 or (shared and (cosine or 0) >= 0.35) or (shared >= 0.3 and cosine is None):
            kept.append(hit)
        elif (cosine or 0) >= 0.22:
            doubtful.append(hit)
    if encoder and doubtful:
        try:
            kept += _same_subject(encoder, question, doubtful[:3])
        except Unavailable as error:
            ctx.encoder.rest(error)
    return sorted(kept, key=lambda hit: (_RANK[hit.fact.authority], hits.index(hit)))[:_MOST]


def _same_subject(encoder: Encoder, question: str, hits: list[Hit]) -> list[Hit]:
    """With no word in common, closeness may come from the form alone: the gym's hours and the pool's.

    So the question's bare subject must be near the fact and its bare subject, and nearer if both have one form.
    """
    wholes = [facts.searchable(hit.fact.text, hit.fact.context, hit.fact.section) for hit in hits]
    asked, *subjects = (asks.subject(text) or text for text in [question, *wholes])
    vectors = encoder.encode([asked, *wholes, *subjects])
    aspect = asks.aspect(question)
    return [
        hit
        for hit, text, whole, subject in zip(hits, wholes, *(vectors[1:] @ vectors[0]).reshape(2, -1), strict=True)
        if whole >= 0.24 and subject >= (0.62 if aspect and aspect == asks.aspect(text) else 0.37)
    ]
