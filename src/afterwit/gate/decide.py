"""From the local tier's findings and the reviewer's judgement to what happens to the draft."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from afterwit.gate import local, policy, reviewer, revising, wording
from afterwit.gate.claims import claims
from afterwit.gate.evidence import Evidence
from afterwit.gate.local import Assessment
from afterwit.gate.network import network
from afterwit.gate.result import Draft, GateResult, Span, SpanKind
from afterwit.gate.reviewer import Example, Judgement
from afterwit.models.chat import Chat, LLMFailed
from afterwit.models.encoder import Encoder
from afterwit.store.config import Config
from afterwit.text.unicode import language

_NOTHING = "There is nothing to check the draft against: no context, no system prompt and no relevant fact."


def screened(config: Config, draft: Draft, start: GateResult) -> GateResult | None:
    """The result for a draft that leaks a credential, which no model is then shown."""
    if not (spans := policy.leaks(config, draft.draft)):
        return None
    tongue = language(draft.question or draft.draft)
    told = {"reason": wording.of(spans[0], tongue), "suggestion": wording.of(spans[0], tongue, "mend ")}
    found = start.having(status="flagged", verdict="policy", spans=spans, risk=1.0, tier="local", **told)
    if config.gate_credentials == "block":
        found = found.having(status="blocked", answer=config.gate_fallback or wording.say("fallback", tongue))
    return _released(config, draft, found)


def _released(config: Config, draft: Draft, result: GateResult) -> GateResult:
    if not config.gate_shadow:
        return result
    changed = result.status in ("revised", "blocked")
    return result.having(answer=draft.draft, status="flagged" if changed else result.status, shadow=True)


@dataclass
class Decision:
    """`topic` is the question, with the message before it if it means little alone."""

    draft: Draft
    topic: str
    config: Config
    evidence: Evidence
    encoder: Encoder | None
    chat: Chat
    start: GateResult
    examples: Sequence[Example] = ()
    settled: bool = False  # the last result would be the same another time, so it may be kept

    def results(self) -> Iterator[GateResult]:
        """Each result is the right one to give if the deadline comes before the next."""
        for result in self._steps():
            certain = result.tier == "llm" or self._contradictions or self._breaches or not self.draft.draft.strip()
            if result.status == "flagged" and certain and self.config.gate_fallback:
                yield _released(
                    self.config, self.draft, result.having(status="blocked", answer=self.config.gate_fallback)
                )
            else:
                yield _released(self.config, self.draft, result)

    def _steps(self) -> Iterator[GateResult]:
        found, mode = self._local(), self.draft.mode or self.config.gate_mode
        asks = mode in ("cascade", "always") and self.chat.settings.llm_for("reviewer") and self.draft.draft.strip()
        reviewed = mode == "always" or self.in_doubt
        if not asks or not (reviewed or self._breaches):
            self.settled = True
            yield found
            return
        yield self._unreviewed(found, "The deadline passed before the reviewer answered." if reviewed else "")
        if reviewed:
            suspects = self._suspects if self._assessed and self._assessed.in_doubt else []
            try:
                judgement, partial = reviewer.review(self.chat, self.draft, self.evidence, suspects, self.examples)
            except LLMFailed as failure:
                yield self._unreviewed(found, str(failure)).having(partial=failure.partial)
                return
            found = self._judged(found, judgement).having(partial=partial)
            self.settled = judgement.verdict == "accepted" and not self._breaches
            yield found
        if not self.settled:
            yield self._revised(found)

    @property
    def in_doubt(self) -> bool:
        """With no references nothing is known of the risk, so any claim is a doubt."""
        if self._evasion >= network("relevance").doubt:
            return True
        return self._assessed.in_doubt if self._assessed else any(each.asserts for each in claims(self.draft.draft))

    @cached_property
    def _assessed(self) -> Assessment | None:
        if not self.evidence.trusted:
            return None
        return local.assess(self.draft.draft, self.draft.question, self.evidence, self.encoder)

    @cached_property
    def _evasion(self) -> float:
        return local.evasion(self.draft.draft, self.topic, self.evidence, self.encoder)

    @cached_property
    def _suspects(self) -> list[Span]:
        return [local.span(each) for each in self._assessed.suspects] if self._assessed else []

    @cached_property
    def _contradictions(self) -> list[Span]:
        return [local.span(each) for each in self._assessed.contradictions] if self._assessed else []

    @cached_property
    def _breaches(self) -> list[Span]:
        return policy.breaches(self.config, self.draft.draft, self.evidence)

    @cached_property
    def _language(self) -> str:
        return language(self.draft.question + self.draft.draft)

    def _local(self) -> GateResult:
        found = self.start.having(relevance=round(1 - self._evasion, 3), tier="local" if self.encoder else "keywords")
        if not self.draft.draft.strip():
            reason = wording.say("empty", self._language)
            return found.having(status="flagged", verdict="off_topic", risk=1.0, relevance=0.0, reason=reason)
        if self._assessed:
            found = found.having(risk=round(self._assessed.risk, 4))
        # With nothing to check against, the local tier's word on relevance is not enough for a verdict.
        least = max(network("relevance").threshold, found.risk)
        if self._assessed and self._evasion >= least and not self._contradictions:
            reason, suggestion = (wording.say(each, self._language) for each in ("off_topic", "mend off_topic"))
            spans = [*self._breaches, *(self._suspects if self._assessed.at_fault else [])]
            return found.having(
                status="flagged", verdict="off_topic", reason=reason, suggestion=suggestion, spans=spans
            )
        if self._assessed and self._assessed.at_fault:
            return self._flagged(found, [*self._suspects, *self._breaches])
        if self._breaches:
            return self._flagged(found, self._breaches)
        if not self._assessed:
            return found.having(reason=_NOTHING, tier=None)
        return found.having(status="passed", verdict="accepted", reason=wording.say("passed", self._language))

    def _flagged(self, found: GateResult, spans: list[Span]) -> GateResult:
        worst = sorted(spans, key=lambda span: ("contradicted", "policy", "unsupported").index(span.kind))[:3]
        reason = " ".join(wording.of(span, self._language) for span in worst)
        rulings = (
            each.topic for each in self.evidence.references if each.fact and each.fact.fact.id == worst[0].fact_id
        )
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
        """The reviewer settles doubt. It does not overrule a plain contradiction, or the owner's rules."""
        certain = [*self._contradictions, *self._breaches]
        standing = self._flagged(found, certain) if certain else None
        if judgement.verdict == "accepted" and standing:
            return standing.having(reason=f"{standing.reason} The reviewer saw no other fault.")
        told = {"verdict": judgement.verdict, "reason": judgement.reason, "suggestion": judgement.suggestion or None}
        if judgement.verdict == "accepted":
            told |= {"reason": judgement.reason or "The reviewer saw no fault.", "suggestion": None}
            return found.having(status="passed", spans=[], tier="llm", **told)
        if judgement.verdict == "fact_error":
            start = self.draft.draft.index(judgement.quote)
            end, evidence = start + len(judgement.quote), judgement.evidence or None
            if not any(span.start < end and start < span.end for span in self._contradictions):
                kind: SpanKind = "contradicted" if evidence else "unsupported"
                certain.append(Span(start=start, end=end, kind=kind, text=judgement.quote, evidence=evidence))
        if standing:  # which code can quote, so it comes first
            told |= {"verdict": standing.verdict, "reason": f"{standing.reason} {judgement.reason}"}
        return found.having(status="flagged", spans=sorted(certain, key=lambda span: span.start), tier="llm", **told)

    def _revised(self, judged: GateResult) -> GateResult:
        try:
            revision = reviewer.revise(self.chat, self.draft, self.evidence, judged)
        except LLMFailed as failure:
            return judged.having(reason=f"{judged.reason} {failure}")
        self.settled = True
        check = revising.Check(self.draft.draft, self.topic, judged, self.config, self.evidence, self.encoder)
        if objection := check.objection(revision):
            kept = None if policy.leaks(self.config, revision) else revision
            return judged.having(reason=f"{judged.reason} The revision was not used: {objection}.", revision=kept)
        return judged.having(status="revised", answer=revision, revision=revision)
