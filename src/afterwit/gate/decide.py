"""From faults and the reviewer's judgement to what happens to the draft."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from afterwit.gate import local, reviewer
from afterwit.gate.evidence import Evidence
from afterwit.gate.result import Draft, GateResult, Span
from afterwit.gate.reviewer import Judgement
from afterwit.models.chat import Chat, LLMFailed
from afterwit.models.encoder import Encoder
from afterwit.text.unicode import language, shorten

_SAYS = {
    "en": ("“{text}” conflicts with “{evidence}”.", "Nothing in the references supports “{text}”."),
    "zh": ("“{text}”与“{evidence}”不符。", "参考资料中没有“{text}”的依据。"),
}
_CITES = {"en": " That is the owner's answer to “{topic}”", "zh": "这是负责人对“{topic}”的回答。"}
_ADVISES = {
    "en": ("Say what the reference says: “{evidence}”.", "Take out “{text}”, or say that you do not know."),
    "zh": ("请按参考资料回答：“{evidence}”。", "请删去“{text}”，或如实说明不知道。"),
}


@dataclass
class Decision:
    draft: Draft
    evidence: Evidence
    encoder: Encoder | None
    chat: Chat
    start: GateResult
    settled: bool = False  # the last result would be the same another time, so it may be kept

    def results(self) -> Iterator[GateResult]:
        """Each result is the right one to give if the deadline comes before the next."""
        found = self._local()
        if not self.chat.settings.llm_for("reviewer") or not self.draft.draft.strip():
            self.settled = True
            yield found
            return
        yield self._unreviewed(found, "The deadline passed before the reviewer answered.")
        try:
            judgement, partial = reviewer.review(self.chat, self.draft, self.evidence, found.spans)
        except LLMFailed as failure:
            yield self._unreviewed(found, str(failure), failure.partial)
            return
        judged = _with(self._judged(found, judgement), partial=partial)
        self.settled = judgement.verdict == "accepted"
        yield judged
        if not self.settled:
            yield self._revised(judged, judgement)

    def _check(self, text: str) -> list[Any]:
        return local.check(text, self.draft.question, self.evidence, self.encoder) if self.evidence.trusted else []

    def _local(self) -> GateResult:
        if not self.draft.draft.strip():
            return _with(self.start, status="flagged", verdict="off_topic", risk=1.0, reason="The draft is empty.")
        if not self.evidence.trusted:
            lacking = "no context, no system prompt and no relevant fact"
            return _with(self.start, reason=f"There is nothing to check the draft against: {lacking}.")
        faults = self._check(self.draft.draft)
        found = _with(self.start, risk=local.risk(faults), tier="local" if self.encoder else "keywords")
        if not faults:
            reason = "Local checks found no conflict with the references."
            return _with(found, status="passed", verdict="accepted", reason=reason)
        spans = [local.span(fault) for fault in faults]
        worst = sorted(spans, key=lambda span: span.kind != "contradicted")[:3]
        reason, suggestion = self._phrase(_SAYS, worst), self._phrase(_ADVISES, worst[:1])
        cited = (fault.evidence.reference for fault in faults if fault.evidence and fault.kind == "contradicted")
        if topic := next((each.topic for each in cited if each.source == "answer"), None):
            reason += _CITES[language(self.draft.question + self.draft.draft)].format(topic=topic)
        return _with(found, status="flagged", verdict="fact_error", spans=spans, reason=reason, suggestion=suggestion)

    def _phrase(self, wording: dict[str, tuple[str, str]], spans: list[Span]) -> str:
        conflict, lack = wording[language(self.draft.question + self.draft.draft)]
        return " ".join(
            (conflict if span.kind == "contradicted" else lack).format(
                text=shorten(span.text, 120), evidence=shorten(span.evidence or "", 200).rstrip(".。")
            )
            for span in spans
        )

    def _unreviewed(self, found: GateResult, why: str, partial: bool = False) -> GateResult:
        if found.status == "flagged":
            return _with(found, reason=f"{found.reason} {why}", partial=partial)
        return _with(found, status="unchecked", verdict=None, reason=why, partial=partial)

    def _judged(self, found: GateResult, judgement: Judgement) -> GateResult:
        if judgement.verdict == "accepted":
            # The reviewer settles doubt. It does not overrule a quoted contradiction.
            if any(span.kind == "contradicted" for span in found.spans):
                return _with(found, reason=f"{found.reason} The reviewer saw no fault.")
            cleared: dict[str, Any] = {"spans": [], "suggestion": None, "risk": local.risk([]), "tier": "llm"}
            reason = judgement.reason or "The reviewer saw no fault."
            return _with(found, status="passed", verdict="accepted", reason=reason, **cleared)
        spans = list(found.spans)
        if judgement.verdict == "fact_error":
            start = self.draft.draft.index(judgement.quote)
            end = start + len(judgement.quote)
            if not any(span.start < end and start < span.end for span in spans):
                spans.append(Span(start=start, end=end, kind="unsupported", text=judgement.quote))
        told = {"verdict": judgement.verdict, "reason": judgement.reason, "suggestion": judgement.suggestion or None}
        if any(span.kind == "contradicted" for span in found.spans):  # which code can quote, so it comes first
            told |= {"verdict": "fact_error", "reason": f"{found.reason} {judgement.reason}"}
        return _with(found, status="flagged", spans=spans, risk=max(found.risk, 0.9), tier="llm", **told)

    def _revised(self, judged: GateResult, judgement: Judgement) -> GateResult:
        try:
            revision = reviewer.revise(self.chat, self.draft, self.evidence, judged.spans, judgement)
        except LLMFailed as failure:
            return _with(judged, reason=f"{judged.reason} {failure}")
        self.settled = True
        if objection := self._objection(revision):
            return _with(judged, reason=f"{judged.reason} The revision was not used: {objection}.")
        return _with(judged, status="revised", answer=revision)

    def _objection(self, revision: str) -> str | None:
        if not any(character.isalnum() for character in revision):
            return "it is empty"
        if revision.split() == self.draft.draft.split():
            return "it changes nothing"
        # A doubt about words that the draft already had, and the reviewer let stand, is not the revision's.
        for fault in self._check(revision):
            if fault.about != "claim" or fault.text not in self.draft.draft:
                return f"“{shorten(fault.text, 80)}” is {fault.kind}"
        return None


def _with(result: GateResult, **changes: Any) -> GateResult:
    return result.model_copy(update=changes)
