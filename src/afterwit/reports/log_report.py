"""What goes wrong in a log, how often, and what to do about it."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.inbox.records import Question
from afterwit.lessons import cluster_wording
from afterwit.memory.guidance.lessons import AFTERWIT
from afterwit.records import Result
from afterwit.review import conclusion, unread
from afterwit.review.batch import Batch
from afterwit.review.causes.result import Cause, Diagnosis
from afterwit.review.result import COSTS, Finding, Found, Review, Severity
from afterwit.review.unread import Unread
from afterwit.store import schema
from afterwit.store.provenance import chunks
from afterwit.store.schema import findings, reviews, traces
from afterwit.text.templates import render
from afterwit.text.unicode import shorten
from afterwit.traces.readers.logs import BadRow, Log

_WORST = 5


class LineReview(Review):
    """The review of the run at `line` of the log."""

    line: int
    input: str


class RecurringFault(Result):
    """A cluster, as far as it shows in this log. `example` is from the first of `trace_ids`.

    `cause` and `diagnosis` are those that most of its runs have. It is `answered` if a person has done so.
    """

    id: str | None = None
    title: str
    type: str
    severity: Severity
    count: int
    trace_ids: list[str]
    example: Finding
    asked: str
    advice: str
    question_id: str | None
    answered: bool
    cause: Cause | None = None
    diagnosis: Diagnosis | None = None


class Summary(Result):
    """Counts are of runs. `reused` were reviewed before, and cost nothing this time.

    `unchecked` have no finding and yet are not sound: they had no answer or nothing to check it against, or their
    review failed. `by_cause` counts those whose wrong answer is down to a `document`, `retrieval` or the `model`.
    """

    runs: int
    reused: int
    with_findings: int
    unchecked: int = 0
    by_severity: dict[str, int]
    by_status: dict[str, int]
    by_cause: dict[str, int] = {}
    without_references: int
    skipped_rows: int
    faults: list[RecurringFault]
    worst: list[str]


class Report(Result):
    """`questions` is today's inbox, and `waiting` counts those behind it. No reviewer saw the `ignored` columns.

    If there is an LLM, `unread` is what it has not read.
    """

    source: str
    bank: str
    created_at: datetime
    summary: Summary
    questions: list[Question]
    waiting: int
    problems: list[BadRow]
    ignored: list[str]
    notices: list[str]
    reviews: list[LineReview]
    unread: Unread | None = None

    def html(self) -> str:
        """One page that needs nothing else to be read."""
        return render("reports/log_report.html", report=self, by_id={run.trace_id: run for run in self.reviews})


def build(ctx: Context, bank: str, log: Log | None, batch: Batch) -> Report:
    with ctx.read() as conn:
        done = _reviews(conn, batch)
        faults = sorted(_faults(ctx, conn, batch), key=lambda fault: (-COSTS[fault.severity], -fault.count))
        inbox = questions.inbox(ctx, conn)
        estimate = None
        if ctx.settings.llm_for("reviewer"):
            estimate = unread.of(ctx, conn, [row for row in conn.scalars(unread.rows(ctx)) if row in batch.lines])
    problems = log.problems if log else []
    faulty = [review for review in done if review.findings]
    summary = Summary(
        runs=len(done),
        reused=len(batch.lines) - len(batch.fresh),
        with_findings=len(faulty),
        unchecked=sum(review._is_unchecked for review in done),
        by_severity=Counter(_worst_severity(review.findings) for review in faulty),
        by_status=Counter(review.status for review in done),
        by_cause=Counter(filter(None, map(_cause, faulty))),
        without_references=sum(review.status == "local" and not review.had_references for review in done),
        skipped_rows=sum(problem.skipped for problem in problems),
        faults=faults,
        worst=[review.trace_id for review in sorted(faulty, key=_harm, reverse=True)[:_WORST]],
    )
    return Report(
        source=log.name if log else "the stored runs",
        bank=bank,
        created_at=ctx.db.now(),
        summary=summary,
        questions=inbox.items,
        waiting=inbox.waiting,
        problems=problems,
        ignored=sorted(log.ignored if log else []),
        notices=_notices(summary, done, estimate),
        unread=estimate,
        reviews=done,
    )


def _harm(review: Review) -> int:
    return sum(finding.cost for finding in review.findings)


def _worst_severity(findings: list[Finding]) -> Severity:
    return max(findings, key=lambda finding: finding.cost).severity


def _reviews(conn: Connection, batch: Batch) -> list[LineReview]:
    done = []
    query = select(traces.c.id, traces.c.name, traces.c.body["input"].as_string().label("input"), reviews.c.result)
    query = query.outerjoin(reviews, (reviews.c.trace == traces.c.id) & (reviews.c.version == traces.c.version))
    blank: dict[str, Any] = {"overall_score": None, "findings": [], "suggestions": [], "had_references": False}
    why = "The review did not finish. See `afterwit operations`."
    for rows in chunks(list(batch.lines)):
        for row in conn.execute(query.where(traces.c.id.in_(rows))):
            result = row.result or {"trace_id": row.name, "status": "unchecked", "summary": why, "notice": why, **blank}
            done.append(LineReview(line=batch.lines[row.id], input=shorten(row.input or "", 200), **result))
    return sorted(done, key=lambda review: review.line)


def _faults(ctx: Context, conn: Connection, batch: Batch) -> Iterator[RecurringFault]:
    clusters: dict[int, list[Found]] = {}
    query = select(findings.c.cluster, findings.c.body).where(findings.c.cluster.is_not(None))
    for rows in chunks(list(batch.lines)):
        for row in conn.execute(query.where(findings.c.trace.in_(rows)).order_by(findings.c.trace, findings.c.id)):
            clusters.setdefault(row.cluster, []).append(Found.model_validate(row.body))
    for cluster, members in clusters.items():
        example = cluster_wording.example(members)
        typical = of_commonest_cause(members) or example
        runs = list(dict.fromkeys(found.trace_id for found in [example, *members]))
        question = questions.about(ctx, conn, questions.cluster_subject(cluster))
        yield RecurringFault(
            id=conn.scalar(select(schema.clusters.c.name).where(schema.clusters.c.id == cluster)),
            title=cluster_wording.title(members),
            type=example.finding.type,
            severity=_worst_severity([found.finding for found in members]),
            count=len(runs),
            trace_ids=runs,
            example=example.finding,
            asked=shorten(example.asked, 200),
            advice=conclusion.advice_on(typical),
            cause=typical.finding.cause,
            diagnosis=typical.finding.diagnosis,
            question_id=question.name if question else None,
            answered=bool(question and question.answer and question.answer["by"] != AFTERWIT),
        )


def of_commonest_cause(members: list[Found]) -> Found | None:
    """Runs count once each. One that says why its cause is unknown will do if there is no other."""
    by_run = {found.trace_id: found for found in reversed(members) if found.finding.diagnosis}
    known = [found for found in by_run.values() if found.finding.cause] or list(by_run.values())
    counts = Counter(conclusion.advice_on(found) for found in known)
    return max(reversed(known), key=lambda found: counts[conclusion.advice_on(found)], default=None)


def _cause(review: Review) -> str | None:
    return next((finding.cause for finding in review.findings if finding.cause), None)


def _notices(summary: Summary, done: list[LineReview], left: Unread | None) -> list[str]:
    """What the reader must know in order not to take a quiet report for a clean bill."""
    notices = []
    if local := summary.by_status.get("local"):
        next_step = "Set AFTERWIT_LLM_MODEL to have an LLM read the risky ones."
        if left:
            next_step = f"The LLM did not read them. --deep has it do so, for {left}."
        notices.append(
            f"{local} of {summary.runs} runs had local checks only. Those miss faults of judgement, such as a "
            f"wrong choice or half of a request. {next_step}"
        )
    if summary.without_references:
        notices.append(
            f"{summary.without_references} of {summary.runs} runs had nothing to check facts against, so none of them "
            "counts as sound. Give the log a context or an expected column, or give the bank your facts with "
            "`afterwit retain`, and review it again."
        )
    if unanswered := summary.by_status.get("not_reviewable"):
        notices.append(f"{unanswered} of {summary.runs} runs have no answer to review.")
    of_reviews = Counter((review.status == "unchecked", review.notice) for review in done if review.notice)
    for (failed, notice), count in of_reviews.most_common(3):
        notices.append(f"{count} of {summary.runs} runs{' are unchecked' if failed else ''}: {notice}")
    return notices
