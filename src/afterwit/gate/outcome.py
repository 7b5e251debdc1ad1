"""From the local tier's findings and the reviewer's judgement to what happens to the draft."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from afterwit.gate import policy, reviewer, wording
from afterwit.gate.cascade import Grading, Plan
from afterwit.gate.local_checks import LocalChecks, span
from afterwit.gate.result import Draft, GateResult, Span, Spared
from afterwit.gate.reviewer import Example, Judgement
from afterwit.gate.revision_checks import RevisionCheck
from afterwit.judge.precedents import EVASION
from afterwit.models.chat import Chat, LLMFailed
from afterwit.store.config import Config
from afterwit.text.unicode import language


def screened(config: Config, draft: Draft, start: GateResult) -> GateResult | None:
    """The result for a draft that leaks a credential, which no model is then shown."""
    if not (spans := policy.leaks(config, draft.draft)):
        return None
    spoken = language(draft.question or draft.draft)
    result = start.having(status="flagged", verdict="policy", spans=spans, risk=1.0, tier="local", certain=True)
    result = result.having(reason=wording.fault(spans[0], spoken), suggestion=wording.mend(spans[0], spoken))
    if config.gate_credentials == "block":
        result = result.having(status="blocked", answer=config.gate_fallback or wording.say("fallback", spoken))
    return _released(config, draft.draft, result)


def _released(config: Config, draft: str, result: GateResult) -> GateResult:
    """In shadow mode the draft goes out, whatever was found."""
    if not config.gate_shadow:
        return result
    changed = result.status in ("revised", "blocked")
    return result.having(answer=draft, status="flagged" if changed else result.status, shadow=True)


@dataclass
class Decision:
    """Each result is built on `start`. A draft that is not `selected` is here only for a word that is banned in all."""

    local: LocalChecks
    plan: Plan
    chat: Chat
    start: GateResult
    examples: Sequence[Example] = ()
    selected: bool = True
    # What the steps learn beside their results. The gate reads these afterwards, for the record.
    is_repeatable: bool = False  # the last result would be the same another time, so it may be kept
    is_accepted: bool = False  # by the reviewer, having read everything
    grading: Grading | None = None  # what the cascade learns from

    def results(self) -> Iterator[GateResult]:
        """Each result is the right one to give if the deadline comes before the next."""
        config = self.local.config
        for result in self._steps():
            if result.status == "flagged" and result.certain and config.gate_fallback:
                result = result.having(status="blocked", answer=config.gate_fallback)
            yield _released(config, self.local.whole, result)

    def _steps(self) -> Iterator[GateResult]:
        """The local checks; then the reviewer, unless the cascade spares it; then the reviser, if there is a fault."""
        local = self.local
        mode = local.draft.mode or local.config.gate_mode
        has_llm = mode in ("cascade", "always") and self.chat.settings.llm_for("reviewer") is not None
        may_ask = has_llm and bool(local.draft.draft.strip())
        if not self.selected:
            result = local.flagged(self.start.having(tier="keywords", certain=True), local.forbidden)
        elif not may_ask:
            result = local.noted(local.result(self.start))
        elif mode == "cascade" and (why := self.plan.spares(local)):
            result = self._spared(local.result(self.start), why)
        else:
            result = local.result(self.start)
            yield _unreviewed(result, "The deadline passed before the reviewer answered.")
            try:
                result = self.reviewed()
            except LLMFailed as failure:
                yield _unreviewed(result, str(failure)).having(partial=result.partial or failure.partial)
                return
        if may_ask and result.status == "flagged" and (result.tier == "llm" or local.forbidden):
            yield result
            yield self._revised(result)
        else:
            was_cut_short = result.partial or result.spared == "tokens"
            self.is_repeatable = result.tier == "llm" or not was_cut_short
            yield result

    def _spared(self, result: GateResult, why: Spared) -> GateResult:
        local = self.local
        result = result.having(spared=why)
        self.grading = Grading(local.risk, why)
        if why == "tokens":
            return _unreviewed(result, wording.say("tokens", local.language))
        if why != "known":
            return local.noted(result)
        if local.forbidden:
            return local.flagged(result, local.forbidden)
        return _passed(result, wording.say("known", local.language))

    def reviewed(self) -> GateResult:
        """The reviewer has the last word, but for a banned word, the owner's own word, and a figure it cannot show."""
        local = self.local
        result = local.result(self.start)
        review = reviewer.review(self.chat, local, self.examples)
        result = result.having(partial=review.partial)
        standing = [span(fault) for fault in local.assessed.mismatches if not review.bears_out(fault)]
        standing += [span(fault) for reading in local.assessed.readings if reading.marked for fault in reading.faults]
        standing += [ruled for ruled in map(span, local.assessed.overruled) if ruled not in standing]
        faults = [fault for fault in review.spans if not self._is_cleared(fault)]
        evades = review.reply.verdict == "off_topic" and not local.precedents.excuses(EVASION, local.as_claim)
        is_faulty = bool(standing or faults or evades)
        self.grading = Grading(local.risk, None, is_faulty, self.chat.input_tokens + self.chat.output_tokens)
        self.is_accepted = not (is_faulty or review.partial)
        standing += local.forbidden
        if faults or evades:
            kind = "policy" if all(fault.kind == "policy" for fault in faults) else "fact_error"
            return self._faulted(result.having(verdict="off_topic" if evades else kind), review.reply, standing, faults)
        if standing:
            result = local.flagged(result.having(certain=True), standing)
            return result.having(reason=f"{result.reason} The reviewer saw no other fault.")
        if review.reply.verdict != "accepted":
            return _passed(result, wording.say("cleared", local.language))
        return _passed(result, review.reply.reason or "The reviewer saw no fault.")

    def _is_cleared(self, fault: Span) -> bool:
        """Whether the owner has marked the same words as no fault."""
        precedents, readings = self.local.precedents, self.local.assessed.readings
        touched = [reading for reading in readings if reading.claim.overlaps(fault.start, fault.end)]
        if fault.kind == "policy":
            sentences = [reading.claim for reading in touched] or [self.local.as_claim]
            return all(precedents.excuses(fault.evidence or "", sentence) for sentence in sentences)
        return bool(touched) and all(map(precedents.clears, touched))

    def _faulted(self, result: GateResult, reply: Judgement, standing: list[Span], faults: list[Span]) -> GateResult:
        """What code can quote comes first, and then what the reviewer says of it."""
        result = result.having(reason=reply.reason, suggestion=reply.suggestion or None)
        new = [fault for fault in faults if not any(_overlap(fault, other) for other in standing)]
        if quotable := standing + [fault for fault in new if fault.kind == "policy"]:
            by_code = self.local.flagged(result, quotable)
            result = result.having(reason=f"{by_code.reason} {reply.reason}".strip())
            if standing or reply.verdict == "policy":
                result = result.having(verdict=by_code.verdict)
        spans = sorted(standing + new, key=lambda fault: fault.start)
        return result.having(status="flagged", spans=spans, tier="llm", certain=True)

    def _revised(self, judged: GateResult) -> GateResult:
        try:
            revision = reviewer.revise(self.chat, self.local, judged)
        except LLMFailed as failure:
            return judged.having(reason=f"{judged.reason} {failure}")
        self.is_repeatable = True
        if objection := RevisionCheck(self.local, judged).objection(revision):
            kept = None if policy.leaks(self.local.config, revision) else revision
            return judged.having(reason=f"{judged.reason} The revision was not used: {objection}.", revision=kept)
        return judged.having(status="revised", answer=revision, revision=revision)


def _unreviewed(result: GateResult, why: str) -> GateResult:
    if result.status == "flagged":
        return result.having(reason=f"{result.reason} {why}".strip())
    return result.having(status="unchecked", verdict=None, reason=why)


def _passed(result: GateResult, reason: str) -> GateResult:
    cleared = result.having(reason=reason, suggestion=None, spans=[], certain=False)
    return cleared.having(status="passed", verdict="accepted", tier="llm")


def _overlap(first: Span, second: Span) -> bool:
    is_same_sort = (first.kind == "policy") == (second.kind == "policy")
    return is_same_sort and first.start < second.end and second.start < first.end
