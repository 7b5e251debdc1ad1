"""Which of the beliefs that a search found bear on a question. With no LLM to choose, only these are quoted."""

from collections.abc import Sequence

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.memory.reflect.evidence import Sources
from afterwit.text import asks, lexicon, propositions
from afterwit.text.tokens import terms

_MOST_WORDS = 0.6  # the share of a subject's words that a belief about it has,
_SAME_SUBJECT = 0.58  # or else the cosine of the two subjects. That of the gym and the pool is just below it
_PARTS = lexicon.either("and|or", "[,;?，；？、]|以及|还有|和|或者?")
# These say what kind of answer is wanted, and not what about.
_OF_ANY_SUBJECT = lexicon.either(
    r"polic(?:y|ies)|rules?|terms|works?|used|allowed|known?|options?|process|details?|information|facts?|things?"
    r"|(?:any|every)thing|summar\w+|overview|describe|explain|current(?:ly)?|latest|main|key|important|should|offer",
    "政策|规定|规则|流程|信息|情况|总结|概述|介绍|目前|现在|最新|主要|关于|哪些|怎样|知道|了解|允许|提供",
)


def on(ctx: Context, question: str, found: Sequence[Sources]) -> list[Sources]:
    """A question may have several subjects. One that has none is about whatever was found."""
    parts = (asks.subject(_OF_ANY_SUBJECT.sub(" ", part)) for part in _PARTS.split(question))
    subjects = [subject for subject in parts if terms(subject)]
    if not subjects:
        return list(found)
    named = [piece for piece in found if any(_names(piece, subject) for subject in subjects)]
    bearing = named + _near(ctx, subjects, [piece for piece in found if piece not in named])
    passages = {fact for piece in bearing for fact in piece.sources}
    return [piece for piece in found if piece in bearing or (_leans(piece) and not passages.isdisjoint(piece.sources))]


def _names(piece: Sources, subject: str) -> bool:
    wanted = set(terms(subject))
    return len(wanted.intersection(terms(piece.text, characters=True))) >= _MOST_WORDS * len(wanted)


def _near(ctx: Context, subjects: list[str], pieces: list[Sources]) -> list[Sources]:
    if not pieces or not (encoder := ctx.encoder.get()):
        return []
    try:
        vectors = encoder.encode([*subjects, *(asks.subject(piece.text) or piece.text for piece in pieces)])
    except Unavailable as error:
        ctx.encoder.rest(error)
        return []
    cosines = (vectors[len(subjects) :] @ vectors[: len(subjects)].T).max(axis=1)
    return [piece for piece, cosine in zip(pieces, cosines, strict=True) if cosine >= _SAME_SUBJECT]


def _leans(piece: Sources) -> bool:
    """Whether it is about what its passage has named before it."""
    return bool(lexicon.LEANS_ON_CONTEXT.match(piece.text)) or propositions.read(piece.text).is_bare
