"""The local tier: rules and the encoder, and no LLM."""

import math
from collections.abc import Sequence

from afterwit.gate import check_words
from afterwit.gate.check_figures import FigureCheck
from afterwit.gate.claims import Fault, claims
from afterwit.gate.evidence import Evidence
from afterwit.gate.result import Span
from afterwit.models.encoder import Encoder
from afterwit.text.figures import Figure

_KNOWLEDGE = {"context", "answer", "owner", "app"}


def check(
    draft: str, question: str, evidence: Evidence, encoder: Encoder | None, earlier: Sequence[Figure] = ()
) -> list[Fault]:
    """The draft's faults, in its order."""
    sentences = claims(draft)
    faults = list(FigureCheck(question, evidence, earlier).faults(sentences))
    sources = {reference.source for reference in evidence.references}
    for claim in sentences:
        faults += check_words.negation(claim, evidence)
        # A system prompt alone does not set out to hold every name and claim.
        if sources & (_KNOWLEDGE | {"tool"}):
            faults += check_words.names(claim, evidence)
    faults += check_words.yes_or_no(sentences, question, evidence)
    # Nor can prose be matched by its words with the data that it describes.
    if sources & _KNOWLEDGE and not evidence.has_data and "tool" not in sources:
        sound = [claim for claim in sentences if not any(fault.claim is claim for fault in faults)]
        faults += check_words.uncovered(sound, question, evidence, encoder)
    return sorted(faults, key=lambda fault: fault.claim.start + fault.start)


def risk(faults: list[Fault]) -> float:
    """Ranks drafts by doubt. The weights are set by judgement, so it is not a probability."""
    weights = (0.9 if fault.kind == "contradicted" else 0.55 if fault.about == "claim" else 0.7 for fault in faults)
    return round(1 - 0.95 * math.prod(1 - weight for weight in weights), 3)


def span(fault: Fault) -> Span:
    reference = fault.evidence.reference if fault.evidence else None
    return Span(
        start=fault.claim.start + fault.start,
        end=fault.claim.start + fault.end,
        kind=fault.kind,
        text=fault.text,
        evidence=fault.evidence.text if fault.evidence else None,
        source=reference.source if reference else None,
        fact_id=reference.fact.fact.id if reference and reference.fact else None,
    )
