"""The facts that bear on one question, for guidance, the gate and review.

Recall ranks, and always has a first result. These callers need to hear that there is none.
"""

from sqlalchemy import select

from afterwit.context import Context
from afterwit.memory import facts, recall
from afterwit.memory.recall import Hit
from afterwit.models.encoder import Encoder
from afterwit.store.schema import banks
from afterwit.text import asks
from afterwit.text.tokens import terms
from afterwit.text.unicode import language

_CANDIDATES, _MOST = 20, 8
_RANK = {"owner": 0, "app": 1, "user": 2}


def relevant(
    ctx: Context, encoder: Encoder | None, question: str, user: str | None, conversation: str | None = None
) -> list[Hit]:
    with ctx.read() as conn:
        if not question.strip() or not conn.scalar(select(banks.c.fact_count).where(banks.c.id == ctx.bank)):
            return []
    hits = recall.search(ctx, encoder, question, facts.visible_to(user, conversation), _CANDIDATES)
    asked = asks.subject(question) or question
    words = set(terms(asked))
    kept, doubtful = [], []
    for hit in hits:
        shared = len(words & set(terms(facts.searchable(hit.fact.text, hit.fact.context)))) / max(1, len(words))
        cosine = hit.fact.scores.semantic
        if shared >= 0.5 or (shared and (cosine or 0) >= 0.35) or (shared >= 0.3 and cosine is None):
            kept.append(hit)
        elif (cosine or 0) >= 0.35:
            doubtful.append(hit)
    if encoder and doubtful:
        kept += _same_subject(encoder, asked, doubtful[:5])
    return sorted(kept, key=lambda hit: (_RANK[hit.fact.authority], -hit.fact.scores.final))[:_MOST]


def _same_subject(encoder: Encoder, asked: str, hits: list[Hit]) -> list[Hit]:
    """With no word in common, closeness may come from the form alone: the gym's hours and the pool's."""
    subjects = [asks.subject(hit.fact.context or hit.fact.text) or hit.fact.text for hit in hits]
    first, *others = encoder.encode([asked, *subjects])
    kept = []
    for hit, subject, vector in zip(hits, subjects, others, strict=True):
        # The encoder finds any two short subjects alike, and short Chinese ones most of all.
        short = len(terms(subject)) <= 2
        least = 0.45 if not short else 0.68 if language(subject) == language(asked) == "zh" else 0.58
        if vector @ first >= least:
            kept.append(hit)
    return kept
