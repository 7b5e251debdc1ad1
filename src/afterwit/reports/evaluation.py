"""Who reviews the reviewer: how much of a labelled set it finds, and how often it cries wolf."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.memory.guidance.lesson_results import Rate
from afterwit.models.chat import LLMFailed
from afterwit.records import Result, digest
from afterwit.reports import labels
from afterwit.reports.labels import Label
from afterwit.review import checker, conclusion, rubric, wording
from afterwit.review.result import Finding
from afterwit.review.reviewer import Deep
from afterwit.store.schema import evaluations
from afterwit.traces.readers.logs import BadRow, Log
from afterwit.traces.storage import Stored

Case = tuple[Stored, Label]
Progress = Callable[[int, int], None]  # told how many runs are done, of how many


class Rates(Result):
    """`detection` is over the runs that have the fault, and `false_alarms` over those known not to."""

    detection: Rate
    false_alarms: Rate


class ReviewerScores(Rates):
    """`right_step` is over the runs with a finding whose label names a step.

    An `unchecked` run never counts as sound. It is in no rate, but as a miss if it has a fault that nothing could show.
    """

    created_at: datetime
    tier: str
    runs: int
    marked: int
    unchecked: int
    by_type: dict[str, Rates]
    right_step: Rate
    fingerprint: str  # of the set


class Evaluation(ReviewerScores):
    """`previous` is the last evaluation of a file of this name. `missed` and `false` are runs' ids."""

    source: str
    previous: ReviewerScores | None
    missed: list[str]
    false: list[str]
    problems: list[BadRow]
    notice: str | None


class _Judged(NamedTuple):
    """A labelled run, and what the reviewer found in it."""

    id: str
    label: Label
    findings: list[Finding]
    is_unchecked: bool

    @property
    def is_false_alarm(self) -> bool:
        if self.label.faulty is False:
            return bool(self.findings)
        return any(finding.type in self.label.absent for finding in self.findings)


def evaluate(ctx: Context, log: Log | None, *, local: bool, progress: Progress) -> Evaluation:
    """Nothing but the scores is stored."""
    cases, problems = _cases(log) if log else ([], [])
    if log and not cases:
        raise InvalidInput(f"{log.name} has no labelled run. Line {problems[0].line}: {problems[0].message}.")
    in_file = {stored.id for stored, _ in cases}
    with ctx.read() as conn:
        marked = [(stored, label) for stored, label in labels.marked(ctx, conn) if stored.id not in in_file]
    cases += marked
    if not cases:
        raise InvalidInput("No finding has been marked yet. Mark some, or give a labelled file.")
    deep = not local and bool(ctx.settings.llm_for("reviewer"))
    reviewed, failures = _review_all(ctx, cases, deep, progress)
    unchecked = sum(run.is_unchecked for run in reviewed)
    # To leave out the faulty ones too would leave only the faults that were found, and detection would be perfect.
    runs = [run for run in reviewed if run.label.faulty or not run.is_unchecked]
    our_types = wording.types() | rubric.dimensions(ctx.config, handoffs=True).keys()
    placed = [(run.findings[0].step or "", run.label.steps) for run in runs if run.findings and run.label.steps]
    scores = ReviewerScores(
        detection=_rate([bool(run.findings) for run in runs if run.label.faulty]),
        false_alarms=_rate([run.is_false_alarm for run in runs if not run.label.faulty]),
        created_at=ctx.db.now(),
        tier="llm" if deep else "local",
        runs=len(cases),
        marked=len(marked),
        unchecked=len(failures) + unchecked,
        by_type=dict(_by_type(runs, our_types)),
        right_step=_rate([step in right or step.partition(".")[0] in right for step, right in placed]),
        fingerprint=digest([(stored.id, label.faulty) for stored, label in cases])[:8],
    )
    source = log.name[:400] if log else "marks"
    with ctx.write() as conn:
        same = select(evaluations.c.result).where(evaluations.c.bank == ctx.bank, evaluations.c.source == source)
        previous = conn.scalar(same.order_by(evaluations.c.id.desc()).limit(1))
        if runs:
            ctx.add(conn, evaluations, [], source=source, result=scores.model_dump(mode="json"))
    notices = failures[:1]
    if unchecked:
        notices.append(
            f"{unchecked} of {len(cases)} runs had no answer, or nothing to check it against. Give the log a context "
            "or an expected column, give the bank your facts with `afterwit retain`, or evaluate with an LLM."
        )
    if foreign := sorted({name for _, label in cases for name in label.types} - our_types):
        names = ", ".join(foreign[:12])
        text = f"These labels are none of the reviewer's types, so each counts as a fault of any type: {names}."
        notices.append(text)
    return Evaluation(
        source=source,
        previous=previous,
        missed=[run.id for run in runs if run.label.faulty and not run.findings],
        false=[run.id for run in runs if run.is_false_alarm],
        problems=problems,
        notice=" ".join(notices) or None,
        **dict(scores),
    )


def _cases(log: Log) -> tuple[list[Case], list[BadRow]]:
    runs = list(log.runs)  # its problems are known once it has been read
    cases, problems = [], list(log.problems)
    for run in runs:
        rating, comment = (run.feedback.rating, run.feedback.comment) if run.feedback else (None, None)
        stored = Stored.unsaved(run.trace, rating, comment)
        try:
            cases.append((stored, labels.read(run.label)))
        except InvalidInput as error:
            problems.append(BadRow(line=run.line, message=str(error), skipped=True))
    return cases, sorted(problems, key=lambda problem: problem.line)


def _review_all(ctx: Context, cases: list[Case], deep: bool, progress: Progress) -> tuple[list[_Judged], list[str]]:
    """The runs that were reviewed, and why the others were not."""
    encoder = ctx.encoder.get()
    runs, failures = [], []

    def review(case: Case) -> _Judged | None:
        stored, label = case
        checked = checker.check(ctx, stored, None, encoder, ctx.judge.get())
        try:
            reading = checker.read(ctx, checked) if deep and checked.run.answers else Deep()
        except LLMFailed as error:
            failures.append(str(error))
            return None
        result, _ = conclusion.conclude(checked, reading, "deep" if deep else "local", [], {})
        return _Judged(stored.id, label, result.findings, result._is_unchecked)

    with ThreadPoolExecutor(4 if deep else 1) as threads:
        for number, run in enumerate(threads.map(review, cases), 1):
            if run:
                runs.append(run)
            progress(number, len(cases))
    return runs, failures


def _rate(hits: list[bool]) -> Rate:
    return Rate.of(sum(hits), len(hits))


def _by_type(runs: list[_Judged], our_types: set[str]) -> Iterator[tuple[str, Rates]]:
    labelled = {name for run in runs for name in run.label.types | run.label.absent}
    for name in sorted(labelled | {finding.type for run in runs for finding in run.findings}):
        # A label's own name for a fault is none of ours, so any finding detects it.
        is_ours = name in our_types
        hits = [(run.label, any(finding.type == name or not is_ours for finding in run.findings)) for run in runs]
        detection = _rate([hit for label, hit in hits if name in label.types])
        checked = (pair for pair, run in zip(hits, runs, strict=True) if not run.is_unchecked)
        on_sound = [hit for label, hit in checked if label.faulty is False or name in label.absent]
        false_alarms = _rate(on_sound if is_ours else [])
        if name in labelled or false_alarms.count:
            yield name, Rates(detection=detection, false_alarms=false_alarms)
