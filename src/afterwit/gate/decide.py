"""From the local tier's findings and the reviewer's judgement to what happens to the draft."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from afterwit.gate import policy, reviewer, revising, wording
from afterwit.gate.result import Draft, GateResult, Span, SpanKind
from afterwit.gate.reviewer import Example, Judgement
from afterwit.judge.assessing import assess
from afterwit.judge.assessment import FAULT, Assessment
from afterwit.judge.claims import Fault
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge
from afterwit.judge.weighing import weights
from afterwit.models.chat import Chat, LLMFailed
from afterwit.store.config import Config
from afterwit.text import reasoning
from afterwit.text.unicode import language, shorten

_EVASION = FAULT - 0.01  # the risk of a draft that is true, and surely evades
_NOTHING = "There is nothing to check the draft against: no context, no system prompt and no relevant fact."


def screened(config: Config, draft: Draft, start: GateResult) -> GateResult | None:
    """The result for a draft that leaks a credential, which no model is then shown."""
    if not (spans := policy.leaks(config, draft.draft)):
        return None
    tongue = language(draft.question or draft.draft)
    told = {"reason": wording.of(spans[0], tongue), "suggestion": wording.of(spans[0], tongue, "mend ")}
    found = start.having(status="flagged", verdict="policy", spans=spans, risk=1.0, tier="local", certain=True, **told)
    if config.gate_credentials == "block":
        found = found.having(status="blocked", answer=config.gate_fallback or wording.say("fallback", tongue))
    return _released(config, draft.draft, found)


def _released(config: Config, draft: str, result: GateResult) -> GateResult:
    if not config.gate_shadow:
        return result
    changed = result.status in ("revised", "blocked")
    return result.having(answer=draft, status="flagged" if changed else result.status, shadow=True)


@dataclass
class Decision:
    """`topic` is the question, with the message before it if it means little alone."""

    draft: Draft
    topic: str
    config: Config
    evidence: Evidence
    judge: Judge | None
    chat: Chat
    start: GateResult
    examples: Sequence[Example] = ()
    settled: bool = False  # the last result would be the same another time, so it may be kept

    def __post_init__(self) -> None:
        """No model judges or revises a draft's reasoning. Spans still count from the draft's start."""
        self._whole, self._blanked = self.draft.draft, reasoning.blanked(self.draft.draft)
        self.draft = self.draft.model_copy(update={"draft": reasoning.split(self._whole)[1]})

    def results(self) -> Iterator[GateResult]:
        """Each result is the right one to give if the deadline comes before the next."""
        for result in self._steps():
            if result.status == "flagged" and result.certain and self.config.gate_fallback:
                result = result.having(status="blocked", answer=self.config.gate_fallback)
            yield _released(self.config, self._whole, result)

    def _steps(self) -> Iterator[GateResult]:
        found, mode = self._local(), self.draft.mode or self.config.gate_mode
        asks = mode in ("cascade", "always") and self.chat.settings.llm_for("reviewer") and self.draft.draft.strip()
        reviewed = mode == "always" or self.in_doubt
        if not asks or not (reviewed or self._breaches):
            self.settled = not found.partial
            yield self._noted(found)
            return
        yield self._unreviewed(found, "The deadline passed before the reviewer answered." if reviewed else "")
        if reviewed:
            try:
                judgement, partial = reviewer.review(
                    self.chat, self.draft, self.evidence, self._suspects, self.examples
                )
            except LLMFailed as failure:
                yield self._unreviewed(found, str(failure)).having(partial=found.partial or failure.partial)
                return
            found = self._judged(found, judgement).having(partial=partial)
            self.settled = judgement.verdict == "accepted" and not self._breaches
            yield found
        if not self.settled:
            yield self._revised(found)

    @property
    def in_doubt(self) -> bool:
        """With no references, or with their meaning unread, nothing is known of the risk, so any claim is a doubt."""
        assessed = self._assessed
        if assessed.ruling != "sound" or assessed.evasion >= weights().doubt or assessed.partial:
            return True
        is_blind = not (self.evidence.trusted and assessed.read_meaning)
        return is_blind and any(each.states for each in assessed.readings)

    @cached_property
    def _assessed(self) -> Assessment:
        return assess(self._blanked, self.topic, self.evidence, self.judge, deadline=self.chat.deadline)

    @cached_property
    def _suspects(self) -> list[Span]:
        return [_span(each) for each in self._assessed.suspects]

    @cached_property
    def _mismatches(self) -> list[Span]:
        return [_span(each) for each in self._assessed.mismatches]

    @cached_property
    def _breaches(self) -> list[Span]:
        return policy.breaches(self.config, self._whole, self.evidence)

    @cached_property
    def _language(self) -> str:
        return language(self.draft.question + self.draft.draft)

    def _local(self) -> GateResult:
        assessed = self._assessed
        found = self.start.having(tier="local" if assessed.read_meaning else "keywords", partial=assessed.partial)
        if not self.draft.draft.strip():
            told = {"reason": wording.say("empty", self._language), "outcome": "fault", "certain": True}
            return found.having(status="flagged", verdict="off_topic", risk=1.0, relevance=0.0, **told)
        if assessed.read_question:
            found = found.having(relevance=round(1 - assessed.evasion, 3))
        is_faulty, certain = assessed.ruling == "fault", assessed.certain or bool(self._breaches)
        if self.evidence.trusted or is_faulty:
            found = found.having(risk=round(max(assessed.risk, _EVASION * assessed.evasion), 4), outcome=self._outcome)
        # With nothing to check against, the judge's word on relevance is not enough for a verdict.
        if self.evidence.trusted and assessed.evades and assessed.evasion > assessed.risk and not self._mismatches:
            reason, suggestion = (wording.say(each, self._language) for each in ("off_topic", "mend off_topic"))
            spans = [*self._breaches, *(self._suspects if is_faulty else [])]
            found = found.having(reason=reason, suggestion=suggestion, spans=spans, certain=certain)
            return found.having(status="flagged", verdict="off_topic")
        if is_faulty or self._breaches:
            return self._flagged(
                found.having(certain=certain), [*(self._suspects if is_faulty else []), *self._breaches]
            )
        if not self.evidence.trusted:
            return found.having(reason=_NOTHING, tier=None)
        reason = wording.say(
            "passed" if assessed.read_meaning and not assessed.partial else "figures passed", self._language
        )
        return found.having(status="passed", verdict="accepted", reason=reason)

    @property
    def _outcome(self) -> str | None:
        assessed = self._assessed
        if assessed.evades or assessed.ruling == "fault":
            return "fault"
        if assessed.evasion >= weights().doubt or assessed.ruling == "doubt":
            return "doubt"
        return "sound" if assessed.read_meaning and not assessed.partial else None

    def _noted(self, found: GateResult) -> GateResult:
        """A doubt that no LLM will settle passes, and says so."""
        notices = [found.notice]
        if found.status == "passed" and found.outcome == "doubt":
            text = shorten(self._suspects[0].text, 120).rstrip(".。") if self._suspects else ""
            notices.append(wording.say("doubt" if text else "doubt off_topic", self._language, text=text))
        if found.partial:
            notices.append(wording.say("partial", self._language))
        return found.having(notice=" ".join(filter(None, notices)) or None)

    def _flagged(self, found: GateResult, spans: list[Span]) -> GateResult:
        worst = sorted(spans, key=lambda span: ("contradicted", "policy", "unsupported").index(span.kind))[:3]
        reason = " ".join(wording.of(span, self._language) for span in worst)
        rulings = (each.topic for each in self.evidence.references if each.fact and each.fact.id == worst[0].fact_id)
        if worst[0].kind == "contradicted" and worst[0].source == "answer" and (topic := next(rulings, None)):
            reason += wording.say("ruling", self._language, topic=topic)
        return found.having(
            status="flagged",
            verdict="policy" if worst[0].kind == "policy" else "fact_error",
            spans=sorted(spans, key=lambda span: span.start),
            reason=reason,
            suggestion=wording.of(worst[0], self._language, "mend "),
        )

    def _unreviewed(self, found: GateResult, why: str) -> GateResult:
        if found.status == "flagged":
            return found.having(reason=f"{found.reason} {why}".strip())
        return found.having(status="unchecked", verdict=None, reason=why)

    def _judged(self, found: GateResult, judgement: Judgement) -> GateResult:
        """The reviewer settles doubt. It does not overrule a figure that differs, or the owner's rules."""
        certain = [*self._mismatches, *self._breaches]
        standing = self._flagged(found.having(certain=True), certain) if certain else None
        if judgement.verdict == "accepted" and standing:
            return standing.having(reason=f"{standing.reason} The reviewer saw no other fault.")
        told = {"verdict": judgement.verdict, "reason": judgement.reason, "suggestion": judgement.suggestion or None}
        if judgement.verdict == "accepted":
            told |= {"reason": judgement.reason or "The reviewer saw no fault.", "suggestion": None}
            return found.having(status="passed", spans=[], tier="llm", certain=False, **told)
        if judgement.verdict == "fact_error":
            start = self._blanked.index(judgement.quote)
            end, evidence = start + len(judgement.quote), judgement.evidence or None
            if not any(span.start < end and start < span.end for span in self._mismatches):
                kind: SpanKind = "contradicted" if evidence else "unsupported"
                certain.append(Span(start=start, end=end, kind=kind, text=judgement.quote, evidence=evidence))
        if standing:  # which code can quote, so it comes first
            told |= {"verdict": standing.verdict, "reason": f"{standing.reason} {judgement.reason}"}
        spans = sorted(certain, key=lambda span: span.start)
        return found.having(status="flagged", spans=spans, tier="llm", certain=True, **told)

    def _revised(self, judged: GateResult) -> GateResult:
        try:
            revision = reviewer.revise(self.chat, self.draft, self.evidence, judged)
        except LLMFailed as failure:
            return judged.having(reason=f"{judged.reason} {failure}")
        self.settled = True
        check = revising.Check(self._blanked, self.topic, judged, self.config, self.evidence, self.judge)
        if objection := check.objection(revision):
            kept = None if policy.leaks(self.config, revision) else revision
            return judged.having(reason=f"{judged.reason} The revision was not used: {objection}.", revision=kept)
        return judged.having(status="revised", answer=revision, revision=revision)


def _span(fault: Fault) -> Span:
    reference = fault.evidence.reference if fault.evidence else None
    return Span(
        start=fault.claim.start + fault.start,
        end=fault.claim.start + fault.end,
        kind=fault.kind,
        text=fault.text,
        evidence=fault.evidence.text if fault.evidence else None,
        source=reference.source if reference else "tool" if fault.about == "action" else None,
        fact_id=reference.fact.id if reference and reference.fact else None,
    )
