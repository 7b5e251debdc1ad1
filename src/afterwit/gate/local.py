"""The local tier: rules, the encoder and two small fitted models, and no LLM."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from afterwit.gate import check_states, check_words, language, relevance
from afterwit.gate.check_figures import FigureCheck
from afterwit.gate.claims import Claim, Fault, claims
from afterwit.gate.evidence import Evidence, words
from afterwit.gate.network import fitted, network
from afterwit.gate.result import Span
from afterwit.gate.support import Support
from afterwit.models.encoder import Encoder
from afterwit.text.figures import Figure
from afterwit.text.tokens import terms

_KNOWLEDGE = {"context", "answer", "owner", "app", "tool"}
_PLAIN = 0.6  # a sentence's chance of a fault, from which a contradiction in it is beyond doubt


@dataclass
class Assessment:
    """`chances` are each claim's of holding a fault, and `found` is what rules saw, rightly or not."""

    claims: list[Claim]
    chances: list[float]
    found: list[Fault]
    support: Support

    @property
    def risk(self) -> float:
        return 1 - math.prod(1 - chance for chance in self.chances)

    @property
    def at_fault(self) -> bool:
        return self.risk >= network("support").threshold

    @property
    def in_doubt(self) -> bool:
        return self.risk >= network("support").doubt

    @property
    def suspects(self) -> list[Fault]:
        """The words that carry the risk, in the draft's order."""
        least, faults = min(0.4, 0.6 * max(self.chances, default=0)), []
        for claim, chance in zip(self.claims, self.chances, strict=True):
            if chance >= least:
                whole = Fault(claim, 0, len(claim.text), "unsupported", "claim", self.support.closest(claim.terms))
                faults += [each for each in self.found if each.claim is claim] or [whole]
        return faults

    @property
    def contradictions(self) -> list[Fault]:
        """Those that are plain enough to stand against a reviewer, or to block a draft."""
        sure = [claim for claim, chance in zip(self.claims, self.chances, strict=True) if chance >= _PLAIN]
        return [
            each for each in self.found if each.kind == "contradicted" and each.about != "swap" and each.claim in sure
        ]


def _is_informed(evidence: Evidence) -> bool:
    """A system prompt alone does not set out to hold every name and claim."""
    return any(reference.source in _KNOWLEDGE for reference in evidence.references)


def rules(
    sentences: list[Claim], question: str, evidence: Evidence, support: Support, earlier: Sequence[Figure] = ()
) -> list[Fault]:
    faults = list(FigureCheck(question, evidence, earlier).faults(sentences))
    faulted = {(each.claim.start, each.start) for each in faults}
    swapped = check_states.swaps(sentences, evidence, frozenset(terms(question)))
    faults += [each for each in swapped if (each.claim.start, each.start) not in faulted]
    informed, asked = _is_informed(evidence), words(question)
    for claim in sentences:
        faults += check_words.names(claim, evidence) if informed else []
        faults += check_states.rates(claim, evidence)
        faults += (
            list(check_states.tense(claim, evidence, asked))
            or list(check_words.negation(claim, evidence))
            or list(check_states.fields(claim, evidence))
            or list(check_states.free(claim, evidence, asked))
            or list(check_states.weekdays(claim, evidence))
            or list(check_states.opposites(claim, support.closest(claim.terms), evidence))
        )
    for fault in check_words.yes_or_no(sentences, question, evidence):
        faults += [] if any(each.claim is fault.claim for each in faults) else [fault]
    return sorted(faults, key=lambda fault: fault.claim.start + fault.start)


def weighed(sentences: list[Claim], found: Sequence[Fault], evidence: Evidence) -> list[Claim]:
    """The sentences that claim something. A courtesy does only if a rule faults it, or it has more to say."""

    def states(claim: Claim) -> bool:
        aside = language.is_question(claim.plain) or language.REFUSAL.search(claim.plain)
        return bool(claim.terms) and not claim.is_bare and (claim.asserts or (len(claim.terms) > 6 and not aside))

    faulted, informed = [each.claim for each in found], _is_informed(evidence)
    return [claim for claim in sentences if claim in faulted or (informed and states(claim))]


def assess(
    draft: str, question: str, evidence: Evidence, encoder: Encoder | None, earlier: Sequence[Figure] = ()
) -> Assessment:
    sentences, support = claims(draft), Support(question, evidence)
    found = rules(sentences, question, evidence, support, earlier)
    stated = weighed(sentences, found, evidence)
    chances = network("support").chances(support.signals(stated, found, fitted(encoder)))
    return Assessment(stated, chances, found, support)


def evasion(draft: str, question: str, evidence: Evidence, encoder: Encoder | None) -> float:
    """The chance that the draft answers some other question."""
    row = relevance.signals(question, claims(draft), evidence, fitted(encoder))
    return network("relevance").chances([row])[0] if row else 0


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
