"""One gate call, whose steps are in `_Call._check`. It returns by the deadline, with the best result so far."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from afterwit.context import Context
from afterwit.gate import cascade, policy, precedents, rejections, verdicts
from afterwit.gate.draft_evidence import evidence_for, in_call, is_ruled_on, topic
from afterwit.gate.local_checks import LocalChecks
from afterwit.gate.outcome import Decision, screened
from afterwit.gate.result import Draft, GateResult
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge
from afterwit.memory.recall.candidates import Hit
from afterwit.models.chat import Chat
from afterwit.models.encoder import Encoder
from afterwit.records import new_id
from afterwit.runtime import pace
from afterwit.text.templates import render
from afterwit.text.unicode import shorten

log = logging.getLogger("afterwit")

_LONG = 4000  # characters of a draft that lets shorter ones go first
_LONGEST_LOAD = 5  # seconds for which a call waits for a local model
_BY_KEYWORDS_ALONE = dict.fromkeys(("enable_graph_retrieval", "enable_temporal_retrieval", "enable_reranking"), False)
_OVERLOADED = "The gate is overloaded, so the judge did not read this draft. Its figures and identifiers were checked."


def gate(open_bank: Callable[[], Context], draft: Draft) -> GateResult:
    call = _Call(draft)
    # In a thread of its own, because a locked database or a slow import cannot be interrupted.
    thread = threading.Thread(target=call.run, args=[open_bank], name="afterwit-gate", daemon=True)
    thread.start()
    thread.join(call.seconds_left())
    return call.close()


class _Call:
    """The gate's thread offers ever better results. The caller gets the last that came before `close`."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.deadline = time.monotonic() + draft.deadline_ms / 1000
        # Short of the deadline, so that what has been read by then, or a model's own timeout, is what is reported.
        last_call = self.deadline - min(0.1, self.seconds_left() / 10)
        self.slot = pace.GateSlot(self.deadline, last_call, rank=len(draft.draft) // _LONG)
        self.trace_id = draft.trace_id or new_id()
        reason = "The deadline passed before the draft was checked."
        self.result = GateResult(answer=draft.draft, status="unchecked", reason=reason, trace_id=self.trace_id)
        self.chat: Chat | None = None
        self._lock = threading.Lock()
        self._closed = False
        # For the record.
        self._hits: list[Hit] = []
        self._decision: Decision | None = None  # unless the result was known
        self._key = ""  # by which a repeated call finds the result
        self._ended_in_time = False
        self._is_on_record = False

    def run(self, open_bank: Callable[[], Context]) -> None:
        try:
            with pace.awaited():
                ctx = open_bank()
                with suppress(pace.Expired), self.slot.running():
                    self._check(ctx)
                self._record(ctx, self.close())
        except Exception as error:
            log.warning("The gate failed, and the draft went out: %s", error)
            failure = f"The gate failed: {shorten(str(error) or type(error).__name__, 200)}"
            reason = f"{self.result.reason} {failure}" if self.result.rejection_id else failure
            self._offer(self.result.having(reason=reason))

    def _check(self, ctx: Context) -> None:
        draft = self.draft
        # A draft that leaks a credential goes no further.
        if leak := screened(ctx.config, draft, self.result):
            self._offer_in_turn([leak])
            return

        # Nor does one that the owner's policy passes over, unless it says what no draft may.
        with pace.resting():
            ctx.judge.soon(wait=0)  # only starts it loading, so that the two load side by side
            encoder = ctx.encoder.get(wait=self._patience())
        selected = policy.selects(ctx.config, draft, topic(draft.question, draft.history), encoder)
        if not selected and not policy.breaches(ctx.config, draft.draft, None):
            reason = "The bank's policy does not select this draft."
            self._offer_in_turn([self.result.having(status="skipped", reason=reason)])
            return

        # Gather its evidence. If it has been judged on the same before, that result stands.
        decision, self._hits = self._prepare(ctx, encoder)
        decision.selected = selected
        if not decision.start.overloaded:
            self._key = verdicts.key(ctx, decision, self._hits)
            if known := verdicts.known(ctx, self._key, self.trace_id):
                self._offer_again(known)
                return

        # The local checks, the reviewer and the reviser: see `Decision.results`.
        self._decision = decision
        self._offer_in_turn(decision.results())

    def _prepare(self, ctx: Context, encoder: Encoder | None) -> tuple[Decision, list[Hit]]:
        self.chat = ctx.chat(self.slot.last_call)
        with pace.resting():
            judge = ctx.judge.soon(self._patience())
        if judge and not self.slot.begin():
            start = self.result.having(overloaded=True, notice=_OVERLOADED)
            return _decision_when_overloaded(ctx, self.draft, self.chat, start)
        start = self.result.having(notice=missing_models(ctx, judge))
        return prepare_decision(ctx, self.draft, encoder, judge, self.chat, start)

    def _record(self, ctx: Context, result: GateResult) -> None:
        """Keep what the caller was given, and what the cascade may learn from it."""
        draft, decision = self.draft, self._decision
        if draft.dry_run or self._is_on_record:
            return
        # With a key, the same call gets this result again. With grounds, a like draft may skip the reviewer.
        is_reusable = self._ended_in_time and (not decision or decision.is_repeatable)
        key = self._key if is_reusable else ""
        grounds = decision.plan.grounds if decision and decision.is_accepted else None

        def write(conn: Connection) -> None:
            row = verdicts.record(ctx, conn, draft, result, self._hits, key, grounds)
            if decision and decision.grading and not result.overloaded:
                call = draft.model_copy(update={"trace_id": result.trace_id})
                cascade.note(ctx, conn, decision.plan.models, decision.grading, call, row)
            ctx.heard("gate", conn)

        history = [message.content for message in draft.history]
        texts = [draft.question, draft.draft, draft.system_prompt, *draft.context, *history]
        ctx.defer(write, draft.user, size=sum(map(len, texts)))

    def _offer_again(self, known: GateResult) -> None:
        if known.trace_id == self.trace_id:
            self._is_on_record = self._offer(known)
        else:
            self._offer_in_turn([known.having(trace_id=self.trace_id)])

    def _offer_in_turn(self, results: Iterable[GateResult]) -> None:
        rejection_id = None if self.draft.dry_run else new_id()[:10]
        for result in results:
            is_rejected = result.verdict not in (None, "accepted")
            if not self._offer(result.having(rejection_id=rejection_id if is_rejected else None)):
                return
        self._ended_in_time = True

    def _offer(self, result: GateResult) -> bool:
        """False if it comes too late."""
        with self._lock:
            if not self._closed:
                self.result = result
            return not self._closed

    def close(self) -> GateResult:
        """Fix the result. What goes on record is then what the caller was given."""
        with self._lock:
            if not self._closed:
                self._closed = True
                self.result = self.result.having(llm_calls=self.chat.calls if self.chat else 0)
            return self.result

    def seconds_left(self) -> float:
        return max(0, self.deadline - time.monotonic())

    def _patience(self) -> float:
        return min(self.seconds_left() / 2, _LONGEST_LOAD)


def prepare_decision(
    ctx: Context, draft: Draft, encoder: Encoder | None, judge: Judge | None, chat: Chat, start: GateResult
) -> tuple[Decision, list[Hit]]:
    """All that is needed to decide on a draft, and the facts that were recalled for it. Nothing is judged yet."""
    evidence, hits = evidence_for(ctx, draft, encoder, judge, chat.deadline)
    local = _local_checks(ctx, draft, evidence, judge, chat)
    examples = rejections.examples(ctx, local.topic) if ctx.settings.llm_for("reviewer") else []
    return Decision(local, cascade.plan(ctx, local), chat, start, examples), hits


def _decision_when_overloaded(ctx: Context, draft: Draft, chat: Chat, start: GateResult) -> tuple[Decision, list[Hit]]:
    """With no model of ours. Memory is searched unless the call's own references bear out every figure."""
    if draft.context and not ctx.settings.llm_for("reviewer") and not is_ruled_on(ctx, draft):
        local = _local_checks(ctx, draft, in_call(draft, []), None, chat)
        if local.evidence.informed and not local.suspects:
            return Decision(local, cascade.Plan(), chat, start), []
    by_keywords = replace(ctx, config=ctx.config.model_copy(update=_BY_KEYWORDS_ALONE))
    return prepare_decision(by_keywords, draft, None, None, chat, start)


def _local_checks(ctx: Context, draft: Draft, evidence: Evidence, judge: Judge | None, chat: Chat) -> LocalChecks:
    about = topic(draft.question, draft.history)
    return LocalChecks(draft, about, ctx.config, evidence, judge, precedents.of_bank(ctx), chat.deadline)


def missing_models(ctx: Context, judge: Judge | None) -> str | None:
    """Which models were missing."""
    problems = [ctx.encoder.problem]
    if not judge:
        if ctx.encoder.source != "off":  # which implies that the judge is off too
            problems.append(ctx.judge.problem)
        problems.append("Only figures and identifiers can be checked, so meaning was not.")
    return " ".join(filter(None, problems)) or None


def inline_prompt(language: str) -> str:
    """A prompt that has the app's own model check its draft, in place of a gate call."""
    return render("gate/inline.jinja", chinese=language == "zh")
