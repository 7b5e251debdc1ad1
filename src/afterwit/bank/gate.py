"""A bank's gate."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, overload

from afterwit.bank.base import Base, LogMap, Messages, Progress, ignore_progress
from afterwit.bank.declaration import operation
from afterwit.gate import pipeline, rejections, rule_preview, savings, trial
from afterwit.gate.decorator import F, gating
from afterwit.gate.rejections import Rejection, RejectionFilter, RejectionMark
from afterwit.gate.result import Draft, GateResult
from afterwit.gate.rule_preview import Preview, RulePreview
from afterwit.gate.savings import Savings
from afterwit.gate.trial import Trial
from afterwit.records import Page
from afterwit.store.config import Mode
from afterwit.text.unicode import clean
from afterwit.traces.readers.sources import Source
from afterwit.traces.readers.times import Order

Passages = str | Sequence[str | Mapping[str, Any]] | Mapping[str, Any]
OnResult = Callable[[GateResult], object] | None

_SOURCES_UNREAD = "The sources were not kept. Give one for each passage of the context."


class Gate(Base):
    """Checking a draft before it leaves."""

    @operation(role="app")
    def gate(
        self,
        question: str,
        draft: str,
        *,
        context: Passages | None = None,
        sources: Sequence[str | Mapping[str, Any] | None] | None = None,
        history: Messages | None = None,
        system_prompt: str | None = None,
        user: str | None = None,
        conversation: str | None = None,
        trace_id: str | None = None,
        app_version: str | None = None,
        route: str | None = None,
        mode: Mode | None = None,
        deadline_ms: float | None = None,
        dry_run: bool = False,
    ) -> GateResult:
        """Check a draft against its references and the bank's facts. Send the result's `answer`.

        It returns by the deadline (15 s by default), and only wrong arguments make it raise.
        `sources` has an entry for each passage of `context`: its path or address, or its `id`, `source` and `title`.
        `route` is your name for this path through the app, which the bank's policy may select.
        A `dry_run` leaves no trace and no rejection behind.
        """
        parsed = Draft.parse(locals())
        result = pipeline.gate(self._context, parsed)
        if sources and any(sources) and not parsed.sources:  # not refused, since the gate fails open
            result = result.having(notice=" ".join(filter(None, [result.notice, _SOURCES_UNREAD])))
        if result.answer != parsed.draft:
            return result
        # Our copy has what cannot be stored replaced. The user gets the draft as it was.
        return result.having(answer=str(draft))

    @overload
    def gated(self, function: F, /) -> F: ...

    @overload
    def gated(self, /, *, on_result: OnResult = None, **options: Any) -> Callable[[F], F]: ...

    def gated(self, function: F | None = None, /, *, on_result: OnResult = None, **options: Any) -> Any:
        """Decorate a function, sync or async, so that its answer passes the gate. `options` are those of `gate`.

        It may return text, `(text, context)`, or a mapping with `answer` and `context`, and the shape is kept.
        Its first text argument is the question, and those named as `gate`'s are passed on.
        """

        def decorate(function: F) -> F:
            return gating(self.gate, function, on_result, options)

        return decorate(function) if function else decorate

    @operation("GET /gate/prompt", role="app", under="text", creates_bank=True)
    def gate_prompt(self, language: Literal["en", "zh"] = "en") -> str:
        """Lines for the app's own prompt, with which its model checks itself in one call."""
        return pipeline.inline_prompt(language)

    @operation("POST /gate/trial", role="reviewer", upload="log", creates_bank=True, slow=True)
    def gate_trial(
        self,
        log: Source,
        *,
        encoding: str = "utf-8",
        map: LogMap | None = None,
        ratings: str | None = None,
        dates: Order | None = None,
        progress: Progress | None = None,
    ) -> Trial:
        """Run a log's answers through the gate, and say whether it is worth having. It needs 50 or more."""
        loaded = self._log(log, locals())
        return trial.trial(self._context(), loaded, progress or ignore_progress)

    @operation("GET /gate/savings", role="app")
    def gate_savings(self, *, days: int = 7) -> Savings:
        """How many drafts the cascade spared the reviewer, the tokens that saved, and the faults it may have missed."""
        return savings.of_bank(self._settled(), savings.SavingsPeriod.parse(locals()))

    @operation("POST /gate/rules/preview", role="reviewer", takes=Preview, creates_bank=True, slow=True)
    def preview_rule(self, rule: str, *, limit: int = 50) -> RulePreview:
        """Which of the latest answers a rule in plain words would have caught. To save it, add it to `gate_rules`."""
        return rule_preview.preview(self._settled(), Preview.parse(locals()))

    @operation("GET /gate/rejections", role="app", takes=RejectionFilter)
    def rejections(self, *, marked: bool | None = None, limit: int = 100, offset: int = 0) -> Page[Rejection]:
        """The drafts in which the gate found a fault, the latest first."""
        return rejections.page(self._runs(), RejectionFilter.parse(locals()))

    @operation("GET /gate/rejections/{rejection_id}", role="app")
    def rejection(self, rejection_id: str) -> Rejection:
        """One of them."""
        return rejections.get(self._runs(), clean(rejection_id))

    @operation("POST /gate/rejections/{rejection_id}/mark", role="reviewer", takes=RejectionMark)
    def mark_rejection(
        self, rejection_id: str, *, reason_holds: bool, revision_better: bool | None = None
    ) -> Rejection:
        """Say whether its reason holds, and then whether its revision is better. The gate learns from it."""
        mark = RejectionMark.parse(locals())
        return rejections.mark(self._for_change(), clean(rejection_id), mark)

    @operation("DELETE /gate/rejections/{rejection_id}/mark", role="reviewer")
    def unmark_rejection(self, rejection_id: str) -> Rejection:
        """Take a mark back, with all that it taught."""
        return rejections.mark(self._context(), clean(rejection_id), None)
