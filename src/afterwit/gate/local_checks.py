"""What is known of a draft with no LLM: by the judge, the owner's marks and the owner's rules."""

from collections.abc import Sequence
from dataclasses import dataclass

from afterwit.gate import policy, wording
from afterwit.gate.result import Draft, GateResult, Span
from afterwit.gate.rules import RuleCheck
from afterwit.judge.assessment import FAULT, Assessment, SentenceReading
from afterwit.judge.calibration import weights
from afterwit.judge.claims import Claim, ClaimFault
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.judge.pipeline import assess
from afterwit.judge.precedents import Precedent, Precedents
from afterwit.runtime.cached import cached_property
from afterwit.store.config import Config
from afterwit.text import reasoning
from afterwit.text.unicode import language, shorten

_EVASION = FAULT - 0.01  # the risk of a draft that is true, and surely evades
_WORST_FIRST = ("contradicted", "policy", "unsupported")
_SOURCES = {"marked": wording.MARK, "action": "tool"}  # of the faults that no reference shows
NOTHING = "There is nothing to check the draft against: no context, no system prompt and no relevant fact."


@dataclass
class LocalChecks:
    """Each check runs when it is first read. `topic` is the question, with the message before it if it needs that."""

    draft: Draft
    topic: str
    config: Config
    evidence: Evidence
    judge: Judge | None
    marked: Sequence[Precedent] = ()
    deadline: float | None = None

    def __post_init__(self) -> None:
        """No model judges or revises a draft's reasoning. Spans still count from the draft's start."""
        self.whole = self.draft.draft
        self.blanked = reasoning.blanked(self.whole)
        self.draft = self.draft.model_copy(update={"draft": reasoning.split(self.whole)[1]})
        self.as_claim = Claim(0, self.draft.draft)
        self.language = language(self.draft.question + self.draft.draft)
        self.precedents = Precedents(self.marked, self.topic, self.evidence, self.judge, self.deadline)

    @cached_property
    def assessed(self) -> Assessment:
        assessed = assess(self.blanked, self.topic, self.evidence, self.judge, deadline=self.deadline)
        return self.precedents.apply(self.draft.draft, assessed)

    @cached_property
    def ruled(self) -> RuleCheck:
        return RuleCheck.of(self.config.gate_rules, self.assessed.claims, self.precedents)

    @cached_property
    def suspects(self) -> list[Span]:
        return [span(fault) for fault in self.assessed.suspects]

    @cached_property
    def forbidden(self) -> list[Span]:
        return policy.breaches(self.config, self.whole, self.evidence)

    @property
    def partial(self) -> bool:
        return self.assessed.partial or self.ruled.partial

    @property
    def risk(self) -> float | None:
        """Of a fault of any kind. None if the judge did not read it all."""
        is_read = self.assessed.read_meaning and not self.partial
        return max(self.assessed.risk, self.assessed.evasion, self.ruled.risk) if is_read else None

    @property
    def in_doubt(self) -> bool:
        """With no references, or with their meaning unread, nothing is known of the risk, so any claim is a doubt."""
        assessed = self.assessed
        if assessed.ruling != "sound" or max(assessed.evasion, self.ruled.risk) >= weights().doubt or self.partial:
            return True
        is_blind = not (self.evidence.trusted and assessed.read_meaning)
        return is_blind and bool(assessed.stated)

    @property
    def has_claim(self) -> bool:
        """A refusal claims that the references lack the answer."""
        refuses = any(reading.role == Outcome.REFUSAL for reading in self.assessed.readings)
        return bool(self.assessed.stated) or (refuses and self.evidence.informed)

    def is_talk(self, reading: SentenceReading) -> bool:
        """Courtesy can break a rule."""
        return reading.role == Outcome.TALK and reading.chance < weights().doubt and not self.config.gate_rules

    def result(self, start: GateResult) -> GateResult:
        """The verdict if no LLM has a say."""
        assessed = self.assessed
        breaches = [*self.forbidden, *self.ruled.breaches]
        result = start.having(tier="local" if assessed.read_meaning else "keywords", partial=self.partial)
        if not self.draft.draft.strip():
            result = result.having(reason=self._say("empty"), outcome="fault", certain=True)
            return result.having(status="flagged", verdict="off_topic", risk=1.0, relevance=0.0)
        if assessed.read_question:
            result = result.having(relevance=round(1 - assessed.evasion, 3))
        is_faulty = assessed.ruling == "fault"
        if self.evidence.trusted or is_faulty:
            risk = max(assessed.risk, _EVASION * assessed.evasion)
            result = result.having(risk=round(risk, 4), outcome=self._outcome)
        certain = assessed.certain or bool(self.forbidden)
        spans = self.suspects + breaches if is_faulty else breaches
        # With nothing to check against, the judge's word on relevance is not enough for a verdict.
        evades = self.evidence.trusted and assessed.evades and assessed.evasion > assessed.risk
        if evades and not (assessed.mismatches or breaches):
            result = result.having(reason=self._say("off_topic"), suggestion=self._say("mend_off_topic"))
            return result.having(status="flagged", verdict="off_topic", spans=spans, certain=certain)
        if spans:
            return self.flagged(result.having(certain=certain), spans)
        if not self.evidence.trusted:
            return result.having(reason=NOTHING, tier=None)
        is_read = assessed.read_meaning and not assessed.partial
        reason = self._say("passed" if is_read else "figures_passed")
        return result.having(status="passed", verdict="accepted", reason=reason)

    @property
    def _outcome(self) -> str | None:
        assessed = self.assessed
        if assessed.evades or assessed.ruling == "fault":
            return "fault"
        if assessed.evasion >= weights().doubt or assessed.ruling == "doubt":
            return "doubt"
        return "sound" if assessed.read_meaning and not assessed.partial else None

    def noted(self, result: GateResult) -> GateResult:
        """With what no LLM will settle: a doubt, what went unread, and the rules."""
        notices = [result.notice]
        if result.status == "passed" and result.outcome == "doubt":
            text = shorten(self.suspects[0].text, 120).rstrip(".。") if self.suspects else ""
            notices.append(self._say("doubt" if text else "doubt_off_topic", text=text))
        if result.partial:
            notices.append(self._say("partial"))
        if self.config.gate_rules and result.spared != "earned":
            notices.append(self._say("rules_judged" if self.ruled.is_read else "rules_unread"))
        return result.having(notice=" ".join(filter(None, notices)) or None)

    def flagged(self, result: GateResult, spans: list[Span]) -> GateResult:
        ranked = sorted(spans, key=lambda span: _WORST_FIRST.index(span.kind))
        worst = ranked[0]
        reason = " ".join(wording.fault(span, self.language) for span in ranked[:3])
        if worst.kind == "contradicted" and worst.source == "answer":
            rulings = (known for known in self.evidence.references if known.fact and known.fact.id == worst.fact_id)
            if topic := next((ruling.topic for ruling in rulings), None):
                reason += self._say("ruling", topic=topic)
        verdict = "policy" if worst.kind == "policy" else "fact_error"
        result = result.having(status="flagged", verdict=verdict, spans=sorted(spans, key=lambda span: span.start))
        return result.having(reason=reason, suggestion=wording.mend(worst, self.language))

    def _say(self, what: str, **values: object) -> str:
        return wording.say(what, self.language, **values)


def span(fault: ClaimFault) -> Span:
    reference = fault.evidence.reference if fault.evidence else None
    source = reference.source if reference else None
    return Span(
        start=fault.claim.start + fault.start,
        end=fault.claim.start + fault.end,
        kind=fault.kind,
        text=fault.text,
        evidence=fault.evidence.text if fault.evidence else None,
        source=_SOURCES.get(fault.about, source),
        fact_id=reference.fact.id if reference and reference.fact else None,
    )
