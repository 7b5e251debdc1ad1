"""A bank's reviews and reports."""

from datetime import date

from afterwit.bank.base import Base, LogMap, Progress, ignore_progress
from afterwit.bank.declaration import operation
from afterwit.context import Context
from afterwit.records import Page, Paged
from afterwit.reports import evaluation, exports, log_report, manager, weekly
from afterwit.reports.evaluation import Evaluation
from afterwit.reports.exports import Format
from afterwit.reports.log_report import Report
from afterwit.reports.weekly import Tracked as Tracked
from afterwit.reports.weekly import Week
from afterwit.review import batch, marks, suggestions, unread
from afterwit.review.marks import FindingMark, Miss
from afterwit.review.result import Finding
from afterwit.review.suggestions import Recurring
from afterwit.review.unread import Unread
from afterwit.text.unicode import Language, clean
from afterwit.traces.readers import logs
from afterwit.traces.readers.sources import Source
from afterwit.traces.readers.times import Order
from afterwit.traces.versions import fingerprints


class Reviews(Base):
    """Reviewing runs, correcting the reviews, and reports."""

    @operation(role="app", upload="log", slow=True)
    def review(
        self,
        log: Source,
        *,
        encoding: str = "utf-8",
        map: LogMap | None = None,
        ratings: str | None = None,
        dates: Order | None = None,
        deep: bool = False,
        again: bool = False,
        judge: bool = True,
        progress: Progress | None = None,
    ) -> Report:
        """Review every run in a log, and wait for the report. `preview_log` explains how the log is read.

        With `deep` an LLM reads every run, and not only the risky ones.
        With `again`, runs that have a review are judged afresh, as in `review_again`.
        With `judge=False` no model reads for meaning, which is much faster. Figures are still checked.
        `progress` is called with how many runs are done, and how many there are.
        """
        loaded = self._log(log, locals())
        ctx = self._runs()
        if deep:
            batch.need_llm(ctx)
        runs = batch.submit(ctx, loaded, deep=deep, again=again, judge=judge)
        return self._reported(ctx, loaded, runs, progress, judge=judge)

    @operation("POST /review/again?judge", role="reviewer", slow=True)
    def review_again(self, *, judge: bool = True, progress: Progress | None = None) -> Report:
        """Judge every reviewed run afresh, and wait for the report. An LLM's readings and your marks are kept.

        A question is withdrawn if no finding is left to ground it.
        """
        ctx = self._context()
        return self._reported(ctx, None, batch.stored(ctx, judge=judge), progress, judge=judge)

    @operation("GET /review/unread", role="app")
    def unread(self) -> Unread:
        """How many reviewed runs no LLM has read, and what reading them would cost."""
        ctx = self._context()
        with ctx.read() as conn:
            return unread.of(ctx, conn, conn.scalars(unread.rows(ctx)).all())

    @operation("POST /review/unread", role="reviewer", slow=True)
    def review_unread(self, *, progress: Progress | None = None) -> Report:
        """Have the LLM read those runs, and wait for their report."""
        ctx = self._context()
        return self._reported(ctx, None, batch.read_unread(ctx), progress)

    def _reported(
        self, ctx: Context, log: logs.Log | None, runs: batch.Batch, progress: Progress | None, *, judge: bool = True
    ) -> Report:
        total = len(runs.lines)
        tell = progress or ignore_progress
        keys = {f"{kind}:{row}" for row in runs.lines for kind in ("review", "reread")}
        self._engine.drain(bank=ctx.bank, keys=keys, progress=lambda left: tell(max(0, total - left), total))
        self._engine.drain(bank=ctx.bank, kinds=["group"])
        self._engine.drain(bank=ctx.bank, kinds=["fingerprint", "cluster", "propose", *(["causes"] if judge else [])])
        return log_report.build(ctx, self.name, log, runs)

    @operation("POST /traces/{trace_id}/findings/{finding_id}/mark", role="reviewer", takes=FindingMark)
    def mark_finding(self, trace_id: str, finding_id: str, *, holds: bool, correction: str | None = None) -> Finding:
        """Say whether a finding holds. One that does not leaves the review, and its claim is not flagged again.

        Either way `evaluate` counts it.
        A `correction` is what the app should have said. It is exported, and proposed as an example.
        """
        mark = FindingMark.parse(locals())
        return marks.mark(self._context(), clean(trace_id), clean(finding_id), mark)

    @operation("DELETE /traces/{trace_id}/findings/{finding_id}/mark", role="reviewer")
    def unmark_finding(self, trace_id: str, finding_id: str) -> Finding:
        """Take a mark or a reported miss back, with all that it taught."""
        return marks.mark(self._context(), clean(trace_id), clean(finding_id), None)

    @operation("POST /traces/{trace_id}/findings", role="reviewer", takes=Miss)
    def report_miss(self, trace_id: str, quote: str, *, correction: str | None = None) -> Finding:
        """Say that these words of an answer were wrong. The gate and review then catch the claim, reworded too."""
        miss = Miss.parse(locals())
        return marks.report(self._context(), clean(trace_id), miss)

    @operation("GET /suggestions", role="app", takes=Paged)
    def suggestions(self, *, limit: int = 100, offset: int = 0) -> Page[Recurring]:
        """Advice for you from reviews, the most frequent first. None of it enters memory."""
        ctx = self._runs()
        with ctx.read() as conn:
            return suggestions.page(ctx, conn, Paged.parse(locals()))

    @operation("GET /report", role="app")
    def report(
        self,
        *,
        days: int = 7,
        full: bool = True,
        since: date | str | None = None,
        until: date | str | None = None,
        app_version: str | None = None,
    ) -> Week:
        """The week: summaries, recurring faults, trends, lessons' effects and spend.

        Unless `full`, it leaves out what takes longest: the worst runs, lessons and suggestions.
        `since` is the first day, in place of `days`, and `until` is the first day that is left out.
        """
        ctx = self._runs()
        if app_version:
            fingerprints.catch_up(ctx)
        with ctx.read() as conn:
            return weekly.build(ctx, conn, self.name, weekly.ReportPeriod.parse(locals()))

    @operation(role="app")
    def report_html(
        self,
        *,
        days: int = 30,
        since: date | str | None = None,
        until: date | str | None = None,
        app_version: str | None = None,
        language: Language | None = None,
    ) -> str:
        """One page for your manager, which quotes no user. `report` explains the period.

        `language` is "en" or "zh". By default it is the bank's.
        """
        asked = manager.PageRequest.parse(locals())
        ctx = self._settled()
        fingerprints.catch_up(ctx)
        with ctx.read() as conn:
            return manager.page(ctx, conn, asked)

    @operation("POST /eval", role="reviewer", upload="log", creates_bank=True, slow=True)
    def evaluate(
        self,
        log: Source | None = None,
        *,
        encoding: str = "utf-8",
        map: LogMap | None = None,
        ratings: str | None = None,
        dates: Order | None = None,
        local: bool = False,
        progress: Progress | None = None,
    ) -> Evaluation:
        """Score the reviewer on a log with a `label` column, and on the findings that people have marked.

        An LLM reads every run, unless there is none or `local` is set.
        """
        loaded = None if log is None else self._log(log, locals())
        return evaluation.evaluate(self._context(), loaded, local=local, progress=progress or ignore_progress)

    @operation(role="app")
    def export(self, format: Format = "trl", *, unconfirmed: bool = False, app_version: str | None = None) -> str:
        """A file's text: the pairs of a wrong and a right answer that a person confirmed."""
        ctx = self._runs()
        if app_version:
            fingerprints.catch_up(ctx)
        with ctx.read() as conn:
            return exports.export(ctx, conn, exports.Export.parse(locals()))
