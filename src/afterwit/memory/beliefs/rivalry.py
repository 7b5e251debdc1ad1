"""Which sentences of pages cannot both hold, for texts that need not be in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.judge import comparer, rivals
from afterwit.judge.comparer import Said
from afterwit.judge.model import Judge
from afterwit.memory.beliefs import weighing
from afterwit.memory.beliefs.page_index import PageIndex
from afterwit.memory.beliefs.pages import Page, Sentence
from afterwit.memory.beliefs.weighing import Scales
from afterwit.models.encoder import Encoder

__all__ = ["Page", "Rivals", "Sentence", "conflicts_among", "contradicted"]

_LEAST_LIKENESS = 0.45  # of a sentence to an answer and its question
_LONGEST_QUESTION = 300  # characters


@dataclass(frozen=True)
class Rivals:
    """Sentences of two pages that cannot both hold."""

    one: Sentence
    other: Sentence


def conflicts_among(ctx: Context, pages: Sequence[Page]) -> list[Rivals]:
    """The likeliest first. It raises `Unavailable` if the encoder or the judge is."""
    told = [sentence for page in pages for sentence in page.sentences]
    if not told:
        return []
    encoder, model = _models(ctx)
    scales = Scales(PageIndex(told, encoder))
    found = {(candidate.one, candidate.other): candidate for one in told for candidate in scales.candidates(one)}
    chances = dict(zip(found, weighing.chances(model, list(found.values())), strict=True))
    likeliest = sorted(found, key=lambda pair: -chances[pair])
    return [Rivals(*pair) for pair in likeliest if chances[pair] >= weighing.weights().likely]


def contradicted(ctx: Context, claim: str, topic: str | None, pages: Sequence[Page]) -> list[Sentence]:
    """The sentences that an owner's answer contradicts: one of a page, the likeliest first. `topic` is what was asked.

    It raises `Unavailable` if the encoder or the judge is.
    """
    told = [sentence for page in pages for sentence in page.sentences]
    if not told:
        return []
    encoder, model = _models(ctx)
    answer = Said((topic or "")[-_LONGEST_QUESTION:], claim)
    whole = " ".join(answer).strip()
    nearest = PageIndex(told, encoder).nearest(Page("", whole).sentence(0, len(whole)))
    near = [sentence for sentence, likeness in nearest.items() if likeness >= _LEAST_LIKENESS]
    read = map(fmean, comparer.against_both_ways(model, [(sentence.said(), answer) for sentence in near]))
    wrong = rivals.likeliest(dict(zip(near, read, strict=True)))
    by_page: dict[Page, Sentence] = {}
    for sentence in sorted(wrong, key=lambda sentence: -wrong[sentence]):
        by_page.setdefault(sentence.page, sentence)
    return list(by_page.values())


def _models(ctx: Context) -> tuple[Encoder, Judge]:
    if not (encoder := ctx.encoder.get()):
        raise Unavailable(ctx.encoder.problem)
    if not (model := ctx.comparer.get()):
        raise Unavailable(ctx.comparer.problem)
    return encoder, model
