"""How a bank's app has been doing: its runs, recurring faults, trends, lessons' effects and spend."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Literal, get_args

from sqlalchemy import ColumnElement, Connection, Select, bindparam, exists, func, select, text

from afterwit.context import Context
from afterwit.gate.result import Status as Outcome
from afterwit.inbox import questions
from afterwit.inbox.records import Severity
from afterwit.lessons import effects
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lesson_results import Effect, Rate
from afterwit.memory.guidance.lessons import Lesson
from afterwit.records import Paged, Result
from afterwit.reports import credit
from afterwit.reports.credit import Credit
from afterwit.reports.period import Period, Scope, Where, scope_of, within
from afterwit.review import suggestions
from afterwit.review.result import Status
from afterwit.review.suggestions import Recurring
from afterwit.store import schema
from afterwit.store.provenance import chunks
from afterwit.store.schema import findings, llm_calls, reviews, verdicts

_MOST_FAULTS = 10
_MOST_LESSONS = 20
_ENOUGH_READ = 0.8  # of the runs that were drawn at random, for an estimate

Direction = Literal["new", "rising", "falling", "steady"]


class ReportPeriod(Period):
    full: bool = True


class Day(Result):
    """`runs` are the faulty and the sound. Those that are `unchecked` are neither."""

    day: date
    runs: int
    faulty: int
    unchecked: int = 0
    approvals: int
    tokens: int


class Trend(Result):
    """A recurring fault: the runs that had it in this period, and in the one before."""

    fault_id: str | None = None
    severity: Severity | None = None
    title: str
    runs: int
    runs_before: int
    trend: Direction
    question_id: str | None
    answered: bool


class Run(Result):
    """Unless `status` is `deep`, the score is local checks' alone."""

    trace_id: str
    status: Status
    overall_score: int
    summary: str


class Tracked(Lesson):
    """`effect` is the course of its fault in all runs, whatever moved it. `credit` is the lesson's own part."""

    effect: Effect
    credit: Credit


class Spent(Result):
    """`cost` is in US dollars, for the calls whose price is known."""

    calls: int
    tokens: int
    cost: float | None
    by_role: dict[str, int]


class Week(Result):
    """`faulty` is the share of runs with a finding, and `faulty_before` that of the period before.

    Neither counts the `unchecked` runs, which have no finding because they could not be checked.
    `estimated` is the share that an LLM would fault if it read them all, going by those that it read at random.
    With an `app_version`, lessons' effects, suggestions, questions and spend are still the whole bank's.
    """

    bank: str
    app_version: str | None = None
    start: datetime
    end: datetime
    faulty: Rate
    faulty_before: Rate
    unchecked: int = 0
    estimated: Rate | None = None
    trend: Direction
    by_status: dict[str, int]
    gate: dict[str, int]
    days: list[Day]
    faults: list[Trend]
    worst: list[Run]
    lessons: list[Tracked]
    suggestions: list[Recurring]
    open_questions: int
    spend: Spent


def build(ctx: Context, conn: Connection, bank: str, period: ReportPeriod) -> Week:
    scope = scope_of(ctx, conn, period)
    days = days_of(conn, scope)
    faulty = rate_of(days)
    unchecked = sum(day.unchecked for day in days)
    before = period_before(scope)
    faulty_before = rate_of(days_of(conn, before))
    reviewed = (*scope.during(reviews.c.time), *scope.of_version(reviews.c.trace))
    gated = (*scope.during(verdicts.c.created_at), *scope.named_of_version(verdicts.c.trace))
    return Week(
        bank=bank,
        app_version=scope.app_version,
        start=scope.start,
        end=min(scope.end, ctx.db.now()),
        faulty=faulty,
        faulty_before=faulty_before,
        unchecked=unchecked,
        estimated=_estimated(conn, reviewed),
        trend=trend_of(faulty, faulty_before),
        by_status=_counts(conn, reviews.c.status, get_args(Status), reviewed),
        gate=_counts(conn, verdicts.c.status, get_args(Outcome), gated),
        days=days,
        faults=list(_faults(ctx, conn, scope, faulty.total, faulty_before.total)),
        worst=_worst(conn, reviewed) if period.full else [],
        lessons=_tracked(ctx, conn, scope) if period.full else [],
        suggestions=suggestions.page(ctx, conn, Paged(limit=5), scope.start).items if period.full else [],
        open_questions=questions.count(ctx, conn),
        spend=spent(conn, scope),
    )


def period_before(scope: Scope) -> Scope:
    """As long, and in one piece."""
    return replace(scope, edges=[scope.start - timedelta(days=len(scope.edges) - 1), scope.start])


def rate_of(days: list[Day]) -> Rate:
    return Rate.of(sum(day.faulty for day in days), sum(day.runs for day in days))


def _estimated(conn: Connection, reviewed: Where) -> Rate | None:
    """None if many that were drawn went unread, since tokens then went to the risky ones."""
    weight = reviews.c.weight
    kinds = (reviews.c.status == "deep").label("is_read"), (reviews.c.score < 100).label("is_faulty")
    sums = func.count().label("runs"), func.sum(weight).label("weights"), func.sum(weight * weight).label("squares")
    drawn = select(*kinds, *sums).where(*reviewed, text("weight > 0"), reviews.c.status != "not_reviewable")
    groups = conn.execute(drawn.group_by(text("1"), text("2"))).all()
    read = [group for group in groups if group.is_read]
    runs = sum(group.runs for group in read)
    if not runs or runs < _ENOUGH_READ * sum(group.runs for group in groups):
        return None
    faulty = [group for group in read if group.is_faulty]
    total = sum(group.weights for group in read)
    rate = sum(group.weights for group in faulty) / total
    worth = total**2 / sum(group.squares for group in read)  # Kish's effective size
    spread = Rate.of(round(rate * worth), round(worth))
    low, high = min(spread.low, rate), max(spread.high, rate)
    return Rate(count=sum(group.runs for group in faulty), total=runs, rate=rate, low=low, high=high)


def _counts(conn: Connection, column: ColumnElement[str], values: tuple[str, ...], where: Where) -> dict[str, int]:
    """Each is one range of an index, where grouping would sort it."""
    counts = {value: conn.scalar(select(func.count()).where(column == value, *where)) for value in values}
    return {value: count for value, count in counts.items() if count}


def _worst(conn: Connection, reviewed: Where) -> list[Run]:
    order = (reviews.c.score, reviews.c.id.desc())
    lowest = conn.scalars(select(reviews.c.id).where(*reviewed, reviews.c.score < 100).order_by(*order).limit(5)).all()
    results = conn.scalars(select(reviews.c.result).where(reviews.c.id.in_(lowest)).order_by(*order))
    return [Run.model_validate(result) for result in results]


def _of_day(column: ColumnElement[datetime], *values: ColumnElement[int]) -> Select[*tuple[int, ...]]:
    return select(*values).where(*within(bindparam("bank"), column, bindparam("start"), bindparam("end")))


def days_of(conn: Connection, scope: Scope) -> list[Day]:
    runs = scope.of_version(reviews.c.trace)
    # A run with no answer has no score, even where it has a finding.
    unscored_faulty = _of_day(reviews.c.time, func.count()).where(
        *runs, reviews.c.status == "not_reviewable", exists().where(findings.c.review == reviews.c.id)
    )
    # Built once, since building it takes longer than running it on a quiet day.
    counts = _of_day(
        reviews.c.time,
        func.count(reviews.c.score),
        func.count().filter(reviews.c.score < 100),
        func.count().filter(reviews.c.score.is_(None)),
        unscored_faulty.scalar_subquery().correlate(None),
        _of_day(schema.lessons.c.approved_at, func.count()).scalar_subquery(),
        _of_day(llm_calls.c.time, func.sum(llm_calls.c.input_tokens + llm_calls.c.output_tokens)).scalar_subquery(),
    ).where(*runs)
    return [
        _day(start, conn.execute(counts, {"bank": scope.bank, "start": start, "end": end}).one())
        for start, end in pairwise(scope.edges)
    ]


def _day(start: datetime, counts: Sequence[int]) -> Day:
    runs, faulty, unscored, unscored_faulty, approvals, tokens = counts
    unchecked = unscored - unscored_faulty
    return Day(day=start.date(), runs=runs, faulty=faulty, unchecked=unchecked, approvals=approvals, tokens=tokens or 0)


def spent(conn: Connection, scope: Scope) -> Spent:
    calls = llm_calls.c
    tokens = func.sum(calls.input_tokens + calls.output_tokens).label("tokens")
    sums = select(calls.role, func.count().label("calls"), tokens, func.sum(calls.cost).label("cost"))
    rows = conn.execute(sums.where(*scope.during(calls.time)).group_by(calls.role)).all()
    costs = [row.cost for row in rows if row.cost is not None]
    by_role = {row.role: row.tokens for row in rows}
    cost = sum(costs) if costs else None
    return Spent(calls=sum(row.calls for row in rows), tokens=sum(by_role.values()), cost=cost, by_role=by_role)


def trend_of(now: Rate, before: Rate) -> Direction:
    """A change counts only if chance does not explain it."""
    low, high = now.change_from(before)
    if not before.total or (now.count and not before.count and low <= 0):
        return "new"
    if now.total and low > 0:
        return "rising"
    return "falling" if now.total and high < 0 else "steady"


def _faults(ctx: Context, conn: Connection, scope: Scope, checked: int, checked_before: int) -> Iterator[Trend]:
    def counted(scope: Scope) -> Select[int, int]:
        count = func.count(findings.c.trace.distinct())
        found = (*scope.during(findings.c.time), *scope.of_version(findings.c.trace), findings.c.cluster.is_not(None))
        return select(findings.c.cluster, count).where(*found).group_by(findings.c.cluster)

    now = dict(conn.execute(counted(scope)).all())
    earlier = Counter(dict(conn.execute(counted(period_before(scope))).all()))
    subjects = [questions.cluster_subject(cluster) for cluster, count in now.items() if count + earlier[cluster] > 1]
    asked = schema.questions.c
    # A question has no body for a moment after an erasure.
    ranked = select(asked.subject, asked.harm).where(asked.bank == ctx.bank, asked.body.is_not(None))
    rows = (row for some in chunks(subjects) for row in conn.execute(ranked.where(asked.subject.in_(some))))
    harms = {cluster: row.harm for row in rows if (cluster := questions.cluster_of(row.subject))}
    for cluster in sorted(harms, key=lambda cluster: (harms[cluster], -now[cluster], cluster))[:_MOST_FAULTS]:
        question = questions.described(ctx, conn, questions.about(ctx, conn, questions.cluster_subject(cluster)))
        yield Trend(
            fault_id=question.fault_id,
            severity=question.severity,
            title=question.title or "",
            runs=now[cluster],
            runs_before=earlier[cluster],
            trend=trend_of(Rate.of(now[cluster], checked), Rate.of(earlier[cluster], checked_before)),
            question_id=question.id,
            answered=bool(question.answer and question.answer.is_decision),
        )


def _tracked(ctx: Context, conn: Connection, scope: Scope) -> list[Tracked]:
    """The latest approved."""
    families = lessons.families(lessons.approved(ctx, conn, "knowledge", "note", "example", "route"))
    latest = families[-_MOST_LESSONS:][::-1]
    tracked = []
    for rows, earned in zip(latest, credit.of_each(ctx, conn, scope, latest), strict=True):
        if effect := effects.measure(ctx, conn, rows):
            tracked.append(Tracked(effect=effect, credit=earned, **dict(lessons.described(rows))))
    return tracked
