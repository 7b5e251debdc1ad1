"""What a revision must pass before it takes the draft's place."""

from dataclasses import dataclass
from functools import cached_property

from afterwit.gate import language, local, policy
from afterwit.gate.claims import Claim, claims
from afterwit.gate.evidence import Evidence
from afterwit.gate.network import network
from afterwit.gate.result import GateResult, Span
from afterwit.models.encoder import Encoder
from afterwit.store.config import Config
from afterwit.text.figures import squash
from afterwit.text.tokens import terms
from afterwit.text.unicode import language as language_of
from afterwit.text.unicode import shorten

_KEPT = 0.7  # of a sound sentence's words


@dataclass
class Check:
    draft: str
    question: str
    judged: GateResult
    config: Config
    evidence: Evidence
    encoder: Encoder | None

    def objection(self, revision: str) -> str | None:
        if not squash(revision):
            return "it is empty"
        if squash(revision) == squash(self.draft):
            return "it changes nothing"
        if language_of(revision) not in (language_of(self.draft), language_of(self.question)):
            return "it is in another language"
        if broken := policy.leaks(self.config, revision) or policy.breaches(self.config, revision, self.evidence):
            return f"it breaks the rule {broken[0].source}"
        return self._unmended(revision) or self._added(revision) or self._evades(revision) or self._lost(revision)

    @cached_property
    def _claims(self) -> list[Claim]:
        return claims(self.draft)

    @cached_property
    def _sound(self) -> list[Claim]:
        return [each for each in self._claims if not any(_touches(span, each) for span in self.judged.spans)]

    def _unmended(self, revision: str) -> str | None:
        """Of the sentences that a span touches, at least one must have changed."""
        new = {squash(each.text) for each in claims(revision)}
        for span in self.judged.spans:
            touched = [each for each in self._claims if _touches(span, each)]
            invented = span.kind == "unsupported" and len(terms(span.text)) > 1 and span.text in revision
            if (touched and all(squash(each.text) in new for each in touched)) or (
                invented and not language.NEGATION.search(revision) and not language.CONDITION.search(revision)
            ):
                return f"it still says “{shorten(span.text, 80)}”"
        return None

    def _added(self, revision: str) -> str | None:
        """A doubt about words that the draft already had, and the reviewer let stand, is not the revision's."""
        if not self.evidence.trusted:
            given = [figure for each in claims(f"{self.question}\n{self.draft}") for figure in each.figures]
            new = [(each, figure) for each in claims(revision) for figure in each.figures]
            unknown = next((each for each, figure in new if not any(map(figure.agrees, given))), None)
            return f"“{shorten(unknown.text, 80)}” is unsupported" if unknown else None
        assessed = local.assess(revision, self.question, self.evidence, self.encoder)
        sound = " ".join(each.text for each in self._sound)
        for fault in assessed.found:
            if fault.claim.text not in sound and (
                fault.text not in self.draft or any(fault.text in span.text for span in self.judged.spans)
            ):
                return f"“{shorten(fault.text, 80)}” is {fault.kind}"
        said = set(terms(self.draft))
        for claim, chance in zip(assessed.claims, assessed.chances, strict=True):
            fresh = set(claim.terms) - said - self.evidence.vocabulary
            if chance >= network("support").threshold and len(fresh) > 1:
                return f"“{shorten(claim.text, 80)}” is unsupported"
        return None

    def _evades(self, revision: str) -> str | None:
        stated = [
            each
            for each in claims(revision)
            if each.asserts or each.figures or language.yes_or_no(each.plain) is not None
        ]
        refuses = language.REFUSAL.search(revision)
        if not stated and any(span.kind == "contradicted" for span in self.judged.spans):
            return "it does not give the answer that the references hold"
        if not stated and not refuses and not any(language.NEGATION.search(each.plain) for each in claims(revision)):
            return "it does not answer the question"
        evasion = local.evasion(revision, self.question, self.evidence, self.encoder)
        # What the local tier already doubted in a draft that the reviewer found on the point is no news.
        before = 0 if self.judged.verdict == "off_topic" else 1.1 - (self.judged.relevance or 1)
        return "it does not answer the question" if evasion >= max(network("relevance").threshold, before) else None

    def _lost(self, revision: str) -> str | None:
        if self.judged.verdict == "off_topic":
            return None
        said, given = set(terms(revision)), [figure for each in claims(revision) for figure in each.figures]
        for claim in self._sound:
            if claim.asserts:
                kept = len(said.intersection(claim.terms)) >= _KEPT * len(set(claim.terms))
                if not kept or not all(any(map(figure.agrees, given)) for figure in claim.figures):
                    return f"it drops “{shorten(claim.text, 80)}”"
        return None


def _touches(span: Span, claim: Claim) -> bool:
    return span.start < claim.start + len(claim.text) and claim.start < span.end
