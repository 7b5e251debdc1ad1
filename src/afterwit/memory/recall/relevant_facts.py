"""The facts that bear on one question, for guidance, the gate and review.

Recall ranks, and always has a first result. These callers need to hear that there is none.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.memory import facts, filters
from afterwit.memory.beliefs.current import BeliefView, in_force, marks
from afterwit.memory.recall import fill
from afterwit.memory.recall.candidates import Hit
from afterwit.memory.recall.parse import Search
from afterwit.memory.recall.rank import rank
from afterwit.memory.recall.search import search
from afterwit.models.encoder import Encoder
from afterwit.records import RANKS
from afterwit.runtime import limits
from afterwit.store import schema, search_index
from afterwit.store.database import Memo
from afterwit.store.search_index import Floats, Mask, Snapshot
from afterwit.text import asks
from afterwit.text.tokens import terms
from afterwit.text.unicode import language

_CANDIDATES = 20
_MOST = 8
_DOUBTS = 3  # facts in each language that get a closer look
_TRANSLATED = 0.4  # the least cosine of a passage in the other language
_NEAR_BEST = 0.1  # and how far it may be below the nearest fact's
_TRANSLATED_SUBJECT = 0.48  # the least cosine of a question with the subject of a fact in the other language
_PASSAGE_WORDS = 8  # a text with so many is not near a question by its form alone
_REMEMBERED = 4000
_SUBJECTS = Memo[str, dict[int, Floats]]()  # a fact's vector and its subject's, by model and by the hash of its text

Audience = Callable[[Connection, Snapshot], Mask]


def relevant(
    ctx: Context, encoder: Encoder | None, question: str, user: str | None, conversation: str | None = None
) -> list[Hit]:
    """Those that this user may see, and that still hold."""
    question = limits.searchable(question)
    audience = partial(filters.visible, ctx, user=user, conversation=conversation)
    hits, snapshot, allowed = bearing(ctx, encoder, question, audience)
    if hits:
        with ctx.read() as conn:
            hits = BeliefView(ctx, conn, snapshot, allowed, ctx.db.now()).only_current(hits, question)
    return sorted(hits, key=lambda hit: RANKS[hit.fact.authority])[:_MOST]


def bearing(
    ctx: Context, encoder: Encoder | None, question: str, audience: Audience, least: float | None = None
) -> tuple[list[Hit], Snapshot, Mask]:
    """Best first. With a `least` cosine the test is looser, for a broad question: that, or any word in common."""
    if not question.strip() or not search_index.current(ctx.db, ctx.bank).count:
        return [], Snapshot(ctx.bank), np.zeros(0, np.bool_)
    sought = Search(question, "low" if least is None else "mid")
    sought.encode(ctx, encoder)
    snapshot = search_index.current(ctx.db, ctx.bank, sought.model)
    with ctx.read() as conn:
        allowed = audience(conn, snapshot)
        candidates = search(ctx, conn, snapshot, allowed, sought)
        rank(ctx, conn, candidates, sought)
        fill.keep_best(candidates, float("inf"), _CANDIDATES if least is None else 2 * _CANDIDATES)
        hits = fill.load(conn, candidates, sought)
    if least is None:
        return _on_the_point(ctx, encoder, question, hits), snapshot, allowed
    words = set(terms(question))
    near = [hit for hit in hits if hit.cosine >= least or words & set(terms(_whole(hit)))]
    return near, snapshot, allowed


def _whole(hit: Hit) -> str:
    return facts.searchable(hit.fact.text, hit.fact.context, hit.cue, hit.fact.section)


def _on_the_point(ctx: Context, encoder: Encoder | None, question: str, hits: list[Hit]) -> list[Hit]:
    """The fewer of the question's words a fact has, the nearer in meaning it must be."""
    subject_words = set(terms(asks.subject(question) or question))
    all_words = set(terms(question))
    asked_in = language(question)
    least_translated = max(_TRANSLATED, max((hit.cosine for hit in hits), default=0) - _NEAR_BEST)
    kept = []
    doubtful: dict[str, list[Hit]] = {"en": [], "zh": []}
    for hit in hits:
        # The answer to "When do you close?" says nothing of when you open.
        answers = hit.fact.context or hit.cue
        if "lesson" in hit.fact.metadata and asks.differ(asks.exact_aspect(question), asks.exact_aspect(answers)):
            continue
        whole = _whole(hit)
        fact_words = set(terms(whole))
        shared = len(subject_words & fact_words) / max(1, len(subject_words))
        if all_words and all_words <= fact_words:  # without its asking word, 运费 is only 运, which matches nothing
            shared = 1
        if shared >= 0.5 or (shared and hit.cosine >= 0.35) or (shared >= 0.3 and not hit.cosine):
            kept.append(hit)
        elif hit.cosine >= least_translated and language(whole) != asked_in and _is_passage(whole):
            kept.append(hit)  # it can have none of the question's words
        elif hit.cosine >= 0.22:
            doubtful[language(whole)].append(hit)
    looked_at = [hit for in_language in doubtful.values() for hit in in_language[:_DOUBTS]]
    if encoder and looked_at:
        try:
            kept += _same_subject(ctx, encoder, question, looked_at)
        except Unavailable as error:
            ctx.encoder.rest(error)
    return sorted(kept, key=hits.index)


def _is_passage(text: str) -> bool:
    return len(set(terms(asks.subject(text)))) >= _PASSAGE_WORDS


def _same_subject(ctx: Context, encoder: Encoder, question: str, hits: list[Hit]) -> list[Hit]:
    """With no word in common, closeness may come from the form alone: the gym's hours and the pool's.

    So the question's bare subject must be near the fact and its bare subject, and nearer if both have one form.
    """
    # The same few facts are in doubt for many questions, and encoding them was most of a call's time.
    known = _SUBJECTS.of(ctx.db).setdefault(encoder.name, {})
    wholes = [_whole(hit) for hit in hits]
    pairs = {text: pair for text in wholes if (pair := known.get(hash(text))) is not None}
    lacking = [text for text in dict.fromkeys(wholes) if text not in pairs]
    texts = [form for text in lacking for form in (text, asks.subject(text) or text)]
    question_vector, *vectors = encoder.encode([asks.subject(question) or question, *texts])
    if len(known) > _REMEMBERED:
        known.clear()
    for place, text in enumerate(lacking):
        pairs[text] = known[hash(text)] = np.array(vectors[2 * place : 2 * place + 2])
    aspect = asks.aspect(question)
    # A bare word may have two translations, as 停车 has "stop" and "park". The whole question tells which.
    foreign = {text for text in wholes if language(text) != language(question)}
    as_asked = encoder.encode([question])[0] if foreign else question_vector
    kept = []
    for hit, text in zip(hits, wholes, strict=True):
        to_whole, to_subject = pairs[text] @ question_vector
        least_to_subject = 0.62 if aspect and aspect == asks.aspect(text) else 0.37
        is_translation = text in foreign and pairs[text][1] @ as_asked >= _TRANSLATED_SUBJECT
        if is_translation or (to_whole >= 0.24 and to_subject >= least_to_subject):
            kept.append(hit)
    return kept


def given(
    ctx: Context, conn: Connection, names: Sequence[str], user: str | None, conversation: str | None
) -> list[Hit]:
    """The facts that guidance gave a run, of those that still hold. It casts a wider net than `relevant` does."""
    if not names:
        return []
    table = schema.facts.c
    named = select(table.id, table.version, table.owners).where(table.bank == ctx.bank, table.name.in_(names[:200]))
    audience = {facts.USER_TAG + (user or ""), facts.CONVERSATION_TAG + (conversation or "")}
    rows = conn.execute(named.where(table.invalid.is_(None)).order_by(table.id)).all()
    versions = {row.id: row.version for row in rows if audience.issuperset(row.owners)}
    loaded = facts.load(conn, list(versions))
    cues = facts.cues(conn, loaded)
    marked = zip(loaded, marks(ctx, conn, loaded), strict=True)
    held = {row: in_force(fact) for row, fact in marked if not fact.superseded_by}
    return [Hit(row, fact, versions[row], cues.get(row, "")) for row, fact in held.items()]
