"""Which of a finding's sentences could be offered to the owner as a fact, and which are no lasting claim."""

from afterwit.context import Context
from afterwit.judge import comparer, pairs
from afterwit.judge.claims import claims
from afterwit.judge.outcomes import Outcome
from afterwit.review.result import TOPIC, Found
from afterwit.text import dialogue

LONGEST_OFFER = 300  # characters
OFFERED = ("fact_error", "unsupported", "dislike")  # the types whose quote the owner may confirm
LASTING = 0.5


def noted(ctx: Context, found: Found, *, by_model: bool) -> Found:
    """With its `fleeting` sentences."""
    if found.cause != TOPIC or found.finding.type not in OFFERED:
        return found
    texts = [found.finding.quote, (found.finding.evidence or "") if found.source else ""]
    sentences = [claim.text for text in texts if len(text) < LONGEST_OFFER for claim in claims(text)]
    model = ctx.comparer.get() if by_model and sentences else None
    if model and model.tuned:
        chances = pairs.chances(model, [comparer.of_sentence(text) for text in sentences])[:, Outcome.SUPPORTED]
        fleeting = [sentence for sentence, chance in zip(sentences, chances, strict=True) if chance < LASTING]
    else:
        fleeting = [sentence for sentence in sentences if dialogue.says_nothing(sentence)]
    return found.model_copy(update={"fleeting": fleeting})


def part_of(found: Found, text: str) -> str:
    """Its quote or its evidence, less those."""
    for sentence in found.fleeting:
        text = text.replace(sentence, "")
    return " ".join(text.split()) if found.fleeting else text
