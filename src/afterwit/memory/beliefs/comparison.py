"""The judge's part in observations: which statements say the same in other words, and which cannot both hold.

Statements in one setting, or with none, are read by their words. Those of two pages are weighed with their settings.
"""

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.judge import pairs
from afterwit.judge.model import Judge
from afterwit.memory.beliefs import bank_pages, neighbours, weighing
from afterwit.memory.beliefs.bank_pages import BankPages
from afterwit.memory.beliefs.statements import DOUBTED, BeliefStatement
from afterwit.memory.retain.pipeline import extracts
from afterwit.models.lazy import Lazy
from afterwit.store.jobs import Later
from afterwit.text import propositions
from afterwit.text.tokens import terms

_CANDIDATES = 6
_MOST = 3
_NEAR = 0.6  # a pair is worth the judge's time at this cosine,
_SHARED = 0.4  # or with this share of words in common
_LONGEST = 400  # characters

_Links = dict[tuple[int, int], str]  # by the statements' ids


def links(ctx: Context, new: list[BeliefStatement]) -> _Links:
    if ctx.judge.source == "off":
        return {}
    try:
        pages = bank_pages.of(ctx, new)
        compared = [(one, other) for one in _searched(ctx, new, pages) for other in _nearest(ctx, one)]
        rivals = {(one, other): found for one in new for other, found in pages.candidates(one).items()} if pages else {}
        in_one_setting = _in_one_setting(_loaded(ctx.judge), compared) if compared else {}
        return in_one_setting | (_across_pages(_loaded(ctx.comparer), rivals) if rivals else {})
    except Unavailable as error:
        if extracts(ctx):  # an LLM compares them next
            return {}
        raise Later(str(error)) from None


def _loaded(lazy: Lazy[Judge]) -> Judge:
    if not (model := lazy.get()):
        raise Unavailable(lazy.problem or "The judge is not ready.")
    return model


def _searched(ctx: Context, new: list[BeliefStatement], pages: BankPages | None) -> list[BeliefStatement]:
    comparable = list(filter(_is_comparable, new))
    return pages.needing_search(ctx, comparable) if pages else comparable


def _in_one_setting(judge: Judge, compared: list[tuple[BeliefStatement, BeliefStatement]]) -> _Links:
    kinds = pairs.relations(judge, [(_as_judged(other), _as_judged(one)) for one, other in compared])
    judged = zip(compared, kinds, strict=True)
    found: _Links = {(one.id, other.id): kind for (one, other), kind in judged if kind and _could_be(kind, one, other)}
    # The judge often misses a changed figure. It does see whether two would say the same if they had the same one.
    # That is sure enough for a question, but not for one to end the other unseen.
    unrelated = [
        (one, other) for one, other in compared if (one.id, other.id) not in found and one.would_dispute(other)
    ]
    revalued = [
        (one, other) for one, other in unrelated if propositions.has_new_value(one.proposition, other.proposition)
    ]
    texts = [
        (_as_judged(other), _as_judged(one, propositions.aligned(one.claim, other.claim))) for one, other in revalued
    ]
    restated = zip(revalued, pairs.restated(judge, texts), strict=True)
    return found | {(one.id, other.id): "changed" for (one, other), is_restated in restated if is_restated}


def _across_pages(model: Judge, rivals: dict[tuple[BeliefStatement, BeliefStatement], weighing.Candidate]) -> _Links:
    found: _Links = {}
    for (one, other), chance in zip(rivals, weighing.chances(model, list(rivals.values())), strict=True):
        if chance >= weighing.weights().sure and _could_be("changed", one, other):
            found[one.id, other.id] = "changed"
        elif chance >= weighing.weights().likely:
            found[one.id, other.id] = DOUBTED
    return found


def _could_be(kind: pairs.Relation, one: BeliefStatement, other: BeliefStatement) -> bool:
    """Figures and identifiers stay with code."""
    check = propositions.could_restate if kind == "same" else propositions.could_differ
    return check(one.proposition, other.proposition)


def _is_comparable(statement: BeliefStatement) -> bool:
    return statement.stands_alone and len(statement.text) <= _LONGEST


def _as_judged(statement: BeliefStatement, claim: str | None = None) -> str:
    is_whole = statement.is_ruling and statement.claim == statement.text
    topic = (statement.fact["context"] or statement.fact["cue"]) if is_whole else None
    return " ".join(filter(None, [topic, claim or statement.claim]))


def _nearest(ctx: Context, statement: BeliefStatement) -> list[BeliefStatement]:
    near = [other for other in neighbours.of(ctx, statement) if _is_comparable(other) and statement.may_meet(other)]
    near = [other for other in near if _could_be("same", statement, other) or _could_be("changed", statement, other)]
    near = near[:_CANDIDATES]
    if not near:
        return []
    words = set(terms(statement.claim))
    scores = {}
    for other, cosine in zip(near, _cosines(ctx, statement, near), strict=True):
        theirs = set(terms(other.claim))
        share = len(words & theirs) / max(1, len(words | theirs))
        scores[other] = max(share / _SHARED, cosine / _NEAR)
    return [other for other in sorted(near, key=lambda other: -scores[other])[:_MOST] if scores[other] >= 1]


def _cosines(ctx: Context, statement: BeliefStatement, others: list[BeliefStatement]) -> list[float]:
    try:
        if encoder := ctx.encoder.get():
            vectors = encoder.encode([one.claim for one in (statement, *others)])
            return [float(cosine) for cosine in vectors[1:] @ vectors[0]]
    except Unavailable as error:
        ctx.encoder.rest(error)
    return [0] * len(others)
