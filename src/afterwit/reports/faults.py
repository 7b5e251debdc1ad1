"""A bank's recurring faults, the worst first, and all that is known of one."""

from collections import Counter
from datetime import date, datetime, time, timedelta
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, Select, Text, case, cast, exists, func, literal, select

from afterwit.context import Context
from afterwit.errors import NotFound
from afterwit.inbox import questions
from afterwit.inbox.records import Question, Severity
from afterwit.lessons import cluster_wording, clusters, standing
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lesson_results import Rate
from afterwit.memory.guidance.lessons import AFTERWIT, Lesson
from afterwit.records import Page, Paged, Result
from afterwit.reports import log_report, weekly
from afterwit.reports.weekly import Direction
from afterwit.review import conclusion
from afterwit.review.causes.result import Cause, Diagnosis
from afterwit.review.result import Found
from afterwit.store import schema
from afterwit.store.schema import findings, reviews

Status = Literal["open", "known", "returned", "settled", "dismissed"]
_UNSETTLED = ("open", "known", "returned")
_WEEK = timedelta(days=7)
_MOST_DAYS = 30  # of a fault's course
_cluster, _question = schema.clusters.c, schema.questions.c


class FaultFilter(Paged):
    """`since` leaves out those that have had no run from that day on."""

    status: Status | Literal["unsettled", "all"] = "unsettled"
    since: date | None = None


class Fault(Result):
    """Like faults in several runs, or a grave one in any. Its `severity` is its worst.

    It is `open` until its question is answered, and then `settled` or `dismissed`. It has `returned` if a later run
    has it. It is `known` if memory already had the answer, so that there was nothing to ask.
    `users` counts each run that names no user as one. `trend` compares the week up to the bank's latest run with the
    week before.
    """

    id: str
    title: str
    severity: Severity
    status: Status
    runs: int
    users: int
    trend: Direction
    first_at: datetime
    last_at: datetime
    question_id: str


class DayOfFault(Result):
    day: date
    runs: int


class FaultDetails(Fault):
    """`days` end with the bank's latest run. `cause` and `diagnosis` are those that most of its first runs have."""

    days: list[DayOfFault]
    advice: str
    cause: Cause | None
    diagnosis: Diagnosis | None
    question: Question
    lessons: list[Lesson]
    test_ids: list[str] = []
    fix_ids: list[str] = []


def _has_run(*where: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(findings.c.cluster == _cluster.id, *where)


_HAS_LESSON = _question.answer["lesson"].as_string().is_not(None)
# The judge can take a right answer to an odd wording for an evasion, which is too little to say that a fault is back.
_IS_FIRM = findings.c.body["kind"].as_string() != "evasion"
_STATUS = case(
    (_question.status == "open", "open"),
    (_HAS_LESSON & _has_run(findings.c.time > _question.answered_at, _IS_FIRM), "returned"),
    (_HAS_LESSON, "settled"),
    (_question.answer["by"].as_string() == AFTERWIT, "known"),
    else_="dismissed",
)


def _listed(ctx: Context) -> Select[Any]:
    is_its_own = _question.subject == literal(questions.CLUSTER).concat(cast(_cluster.id, Text))
    asked = (_question.name.label("question"), _question.harm, _question.body["title"].as_string().label("title"))
    counted = (_cluster.size, (_cluster.users + _cluster.anonymous).label("people"))
    columns = select(_cluster.id, _cluster.name, *counted, *asked, _STATUS.label("standing"))
    joined = columns.join_from(schema.clusters, schema.questions, (_question.bank == ctx.bank) & is_its_own)
    return joined.where(_cluster.bank == ctx.bank, _cluster.size > 0, _question.body.is_not(None))


def page(ctx: Context, conn: Connection, asked: FaultFilter) -> Page[Fault]:
    wanted = _listed(ctx).where((_cluster.size > 1) | questions.GRAVE)
    if asked.status != "all":
        wanted = wanted.where(_STATUS.in_(_UNSETTLED if asked.status == "unsettled" else [asked.status]))
    if asked.since:
        wanted = wanted.where(_has_run(findings.c.time >= datetime.combine(asked.since, time(), ctx.config.zone)))
    total = conn.execute(wanted.with_only_columns(func.count())).scalar_one()
    rows = conn.execute(wanted.order_by(*questions.WORST_FIRST).limit(asked.limit).offset(asked.offset)).all()
    weeks = _Weeks(ctx, conn) if rows else None
    return asked.page([fault for row in rows if weeks and (fault := weeks.fault(row))], total)


class _Weeks:
    """The week that ends with the bank's latest run, and the one before it."""

    def __init__(self, ctx: Context, conn: Connection) -> None:
        self._conn = conn
        of_bank = reviews.c.bank == ctx.bank
        self.end: datetime = conn.scalar(select(func.max(reviews.c.time)).where(of_bank)) or ctx.db.now()
        checked = select(*self._counts(reviews.c.time, reviews.c.score)).where(of_bank)
        self._checked = conn.execute(checked.where(reviews.c.time > self.end - 2 * _WEEK)).one()

    def _counts(self, when: ColumnElement[datetime], counted: ColumnElement[int]) -> list[ColumnElement[int]]:
        starts = (self.end - _WEEK, self.end - 2 * _WEEK)
        return [func.count(counted).filter(when > start, when <= start + _WEEK) for start in starts]

    def fault(self, row: Row[Any]) -> Fault | None:
        """None if it has just lost its last run."""
        span = (func.min(findings.c.time), func.max(findings.c.time))
        summary = select(*span, *self._counts(findings.c.time, findings.c.review.distinct()))
        first, last, *counts = self._conn.execute(summary.where(findings.c.cluster == row.id)).one()
        if not first:
            return None
        now, before = (Rate.of(count, checked) for count, checked in zip(counts, self._checked, strict=True))
        return Fault(
            id=row.name,
            title=row.title,
            severity=questions.SEVERITIES[row.harm],
            status=row.standing,
            runs=row.size,
            users=row.people,
            trend=_trend(now, before, is_older=first <= self.end - _WEEK),
            first_at=first,
            last_at=last,
            question_id=row.question,
        )


def _trend(now: Rate, before: Rate, *, is_older: bool) -> Direction:
    if not is_older:
        return "new"
    if not now.count:
        return "falling"
    trend = weekly.trend_of(now, before)
    return "steady" if trend == "new" else trend


def details(ctx: Context, conn: Connection, name: str) -> FaultDetails:
    row = conn.execute(_listed(ctx).where(_cluster.name == name)).first()
    weeks = _Weeks(ctx, conn)
    if not (row and (fault := weeks.fault(row))):
        raise NotFound(f"There is no fault {name!r}. Its runs may have been cleared, or have joined another's.")
    members = [Found.model_validate(member.body) for member in clusters.members(conn, row.id)]
    typical = log_report.of_commonest_cause(members) or cluster_wording.example(members)
    taught = conn.scalars(select(schema.lessons.c.name).where(schema.lessons.c.cluster == row.id)).all()
    families = {kin[0].name: kin for lesson in taught if (kin := lessons.family(ctx, conn, lesson))}
    return FaultDetails(
        days=_days(ctx, conn, row.id, weeks.end),
        advice=conclusion.advice_on(typical),
        cause=typical.finding.cause,
        diagnosis=typical.finding.diagnosis,
        question=questions.described(ctx, conn, questions.row_of(ctx, conn, row.question)),
        lessons=standing.noted(ctx, conn, [lessons.described(kin) for kin in families.values()]),
        **dict(fault),
    )


def _days(ctx: Context, conn: Connection, cluster: int, end: datetime) -> list[DayOfFault]:
    zone = ctx.config.zone
    days = [end.astimezone(zone).date() - timedelta(days=back) for back in reversed(range(_MOST_DAYS))]
    runs = select(findings.c.review, findings.c.time).where(findings.c.cluster == cluster).distinct()
    recent = conn.execute(runs.where(findings.c.time >= datetime.combine(days[0], time(), zone)))
    counts = Counter(run.time.astimezone(zone).date() for run in recent)
    return [DayOfFault(day=day, runs=counts[day]) for day in days]
