"""Which sentences of pages cannot both hold, for texts that need not be in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.judge import pairs
from afterwit.judge.model import Judge
from afterwit.memory.beliefs.pages import Page, Sentence
from afterwit.models.encoder import Encoder
from afterwit.text import propositions

__all__ = ["Page", "Rivals", "Sentence", "conflicts_among", "contradicted"]

_NEAR = 0.7
_MOST_READ = 6


@dataclass(frozen=True)
class Rivals:
    """Sentences of two pages that cannot both hold."""

    one: Sentence
    other: Sentence


def conflicts_among(ctx: Context, pages: Sequence[Page]) -> list[Rivals]:
    """It raises `Unavailable` if the encoder or the judge is."""
    told = [sentence for page in pages for sentence in page.sentences]
    if not told:
        return []
    encoder, judge = _models(ctx)
    vectors = encoder.encode([sentence.text for sentence in told])
    near = set()
    for at, one in enumerate(told):
        cosines = (vectors @ vectors[at]) * [other.page is not one.page for other in told]
        if cosines.max() >= _NEAR:
            near.add((min(at, int(cosines.argmax())), max(at, int(cosines.argmax()))))
    compared = [Rivals(told[one], told[other]) for one, other in sorted(near)]
    kinds = pairs.relations(judge, [(rivals.one.text, rivals.other.text) for rivals in compared])
    return [rivals for rivals, kind in zip(compared, kinds, strict=True) if "changed" in (kind, _by_rules(rivals))]


def _by_rules(rivals: Rivals) -> str | None:
    return propositions.relate(propositions.read(rivals.one.text), propositions.read(rivals.other.text))


def contradicted(ctx: Context, claim: str, topic: str | None, pages: Sequence[Page]) -> list[Sentence]:
    """The sentences that an owner's answer contradicts, the likeliest first. `topic` is what was asked.

    It raises `Unavailable` if the encoder or the judge is.
    """
    told = [sentence for page in pages for sentence in page.sentences]
    if not told:
        return []
    encoder, judge = _models(ctx)
    whole = f"{topic or ''} {claim}".strip()
    vectors = encoder.encode([whole, *(sentence.text for sentence in told)])
    near = [told[at] for at in np.argsort(-vectors[1:] @ vectors[0])[:_MOST_READ]]
    kinds = pairs.relations(judge, [(sentence.text, whole) for sentence in near])
    return [sentence for sentence, kind in zip(near, kinds, strict=True) if kind == "changed"]


def _models(ctx: Context) -> tuple[Encoder, Judge]:
    if not (encoder := ctx.encoder.get()):
        raise Unavailable(ctx.encoder.problem)
    if not (judge := ctx.judge.get()):
        raise Unavailable(ctx.judge.problem)
    return encoder, judge
