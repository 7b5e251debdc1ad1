"""Which sentences of pages cannot both hold, for texts that need not be in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.judge import pairs
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.memory.beliefs import weighing
from afterwit.memory.beliefs.page_index import PageIndex, words
from afterwit.memory.beliefs.pages import Page, Sentence
from afterwit.memory.beliefs.weighing import Scales
from afterwit.models.encoder import Encoder
from afterwit.text import propositions
from afterwit.text.unicode import language

__all__ = ["Page", "Rivals", "Sentence", "conflicts_among", "contradicted"]

_LEAST_LIKENESS = 0.55  # of a sentence to an answer and its question
_BEHIND = 0.12  # the most by which that may fall short of the likest one's
_ASKED = 0.2  # the share of a question's words that its page has
_WRONG = 0.7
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
    encoder, judge = _models(ctx)
    scales = Scales(PageIndex(told, encoder))
    found = {(candidate.one, candidate.other): candidate for one in told for candidate in scales.candidates(one)}
    chances = dict(zip(found, weighing.chances(judge, list(found.values())), strict=True))
    likeliest = sorted(found, key=lambda pair: -chances[pair])
    return [Rivals(*pair) for pair in likeliest if chances[pair] >= weighing.weights().likely]


def contradicted(ctx: Context, claim: str, topic: str | None, pages: Sequence[Page]) -> list[Sentence]:
    """The sentences that an owner's answer contradicts: one of a page, the likeliest first. `topic` is what was asked.

    It raises `Unavailable` if the encoder or the judge is.
    """
    told = [sentence for page in pages for sentence in page.sentences]
    if not told:
        return []
    encoder, judge = _models(ctx)
    question = (topic or "")[-_LONGEST_QUESTION:]
    whole = f"{question} {claim}".strip()
    index = PageIndex(told, encoder)
    nearest = index.nearest(Page("", whole).sentence(0, len(whole)))
    least = max(_LEAST_LIKENESS, max(nearest.values()) - _BEHIND)
    near = [sentence for sentence, likeness in nearest.items() if likeness >= least]
    near = [sentence for sentence in near if _is_about(index, question, sentence.page)]
    wrong = [sentence for sentence in near if _is_contradicted(judge, question, claim, sentence)]
    # Another page may say the same under a title that fits the question less well.
    rest = [sentence for sentence, likeness in nearest.items() if likeness >= _LEAST_LIKENESS and sentence not in near]
    repeats = [sentence for first in wrong[:1] for sentence in rest if _repeats(judge, first, sentence)]
    by_page: dict[Page, Sentence] = {}
    for sentence in (*wrong, *repeats):
        by_page.setdefault(sentence.page, sentence)
    return list(by_page.values())


def _is_contradicted(judge: Judge, question: str, claim: str, sentence: Sentence) -> bool:
    [chance] = pairs.of_answers(judge, question, [(sentence.whole(), claim)])
    claimed, written = propositions.read(claim), propositions.read(sentence.text)
    if chance[Outcome.CONTRADICTED] >= _WRONG or propositions.relate(claimed, written) == "changed":
        return True
    if not propositions.has_new_value(claimed, written):
        return False
    # The judge may not see that "19:30" is not 22:00. It does see that "22:00" would have been the answer.
    [chance] = pairs.of_answers(judge, question, [(sentence.whole(), propositions.aligned(claim, sentence.text))])
    return bool(chance[Outcome.SUPPORTED] >= _WRONG)


def _repeats(judge: Judge, one: Sentence, other: Sentence) -> bool:
    if not propositions.could_restate(propositions.read(one.text), propositions.read(other.text)):
        return False
    return pairs.relations(judge, [(one.alone(), other.alone())]) == ["same"]


def _is_about(index: PageIndex, question: str, page: Page) -> bool:
    """When no page answers, the nearest are about other things, and the judge would find that their figures differ."""
    share = index.share(words(question), words(f"{page.name} {page.text}"))
    return share >= _ASKED or language(question) != language(page.text)


def _models(ctx: Context) -> tuple[Encoder, Judge]:
    if not (encoder := ctx.encoder.get()):
        raise Unavailable(ctx.encoder.problem)
    if not (judge := ctx.judge.get()):
        raise Unavailable(ctx.judge.problem)
    return encoder, judge
