"""The page for the owner's manager. It holds counts and the owner's own words, and nothing that a user said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import Field
from sqlalchemy import Connection, func, select

from afterwit.context import Context
from afterwit.gate.result import SHOWN_FIRST
from afterwit.inbox import questions
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lesson_results import Rate
from afterwit.reports import app_versions, chart, credit, weekly
from afterwit.reports.credit import Credit
from afterwit.reports.period import Period, Scope, scope_of
from afterwit.store import schema
from afterwit.store.schema import aliases, reviews, traces, verdicts
from afterwit.text import reasoning
from afterwit.text.templates import phrase, render
from afterwit.text.unicode import Language, shorten

_MOST_LESSONS = 12
_MOST_VERSIONS = 8
_LESSON_CHARACTERS = 200


class PageRequest(Period):
    """`language` is by default the bank's, or else English."""

    days: int = Field(30, ge=1, le=366)
    language: Language | None = None


@dataclass(frozen=True)
class _Drafts:
    """`stopped` never went out as they were. `let_through` had a fault too, and did."""

    stopped: int
    let_through: int


@dataclass(frozen=True)
class _Credited:
    kind: str
    text: str
    credit: Credit


def page(ctx: Context, conn: Connection, asked: PageRequest) -> str:
    scope = scope_of(ctx, conn, asked)
    language = asked.language or ctx.config.language or "en"
    days = weekly.days_of(conn, scope)
    faulty = weekly.rate_of(days)
    before = weekly.rate_of(weekly.days_of(conn, weekly.period_before(scope)))
    families = lessons.families(lessons.approved(ctx, conn, "knowledge", "note", "example", "route"))
    families = [rows for rows in families if rows[0].approved_at < scope.end]
    credited = sorted(_credited(ctx, conn, scope, families), key=lambda lesson: -lesson.credit.reached)
    versions = app_versions.in_period(ctx, conn, scope.start, scope.end)
    versions = [version for version in versions if scope.app_version in (None, version.name)]
    return render(
        "reports/manager.html",
        say=partial(_say, language),
        language=language,
        bank=ctx.name,
        app_version=scope.app_version,
        days=days,
        made=ctx.db.now().astimezone(ctx.config.zone).date(),
        runs=_runs(conn, scope),
        faulty=faulty,
        before=before,
        trend=_trend(faulty, before),
        chart=chart.of(days),
        settled=_settled(scope, families),
        drafts=_drafts(conn, scope),
        answers=_answers(conn, scope),
        open_questions=questions.count(ctx, conn),
        spend=weekly.spent(conn, scope),
        lessons=credited[:_MOST_LESSONS],
        more_lessons=len(credited[_MOST_LESSONS:]),
        versions=[(version, Rate.of(version.faulty, version.checked)) for version in versions[:_MOST_VERSIONS]],
        more_versions=len(versions[_MOST_VERSIONS:]),
    )


def _say(language: Language, name: str, /, **values: object) -> str:
    return phrase("reports/wording.toml", "manager", name, language, **values)


def _trend(now: Rate, before: Rate) -> str:
    if not before.total:
        return "no_before"
    if not app_versions.differ(now, before):
        return "steady"
    return "rose" if (now.rate or 0) > (before.rate or 0) else "fell"


def _runs(conn: Connection, scope: Scope) -> int:
    """A call for guidance alone is no run."""
    runs = select(func.count()).select_from(traces).outerjoin(reviews, reviews.c.trace == traces.c.id)
    is_run = traces.c.submitted | reviews.c.id.is_not(None)
    return conn.execute(runs.where(*scope.during(traces.c.time), *scope.of_version(traces.c.id), is_run)).scalar_one()


def _settled(scope: Scope, families: Sequence[credit.Family]) -> int:
    """The faults that got a lesson in these days, which still stands."""
    approved = [row for rows in families for row in rows if scope.start <= row.approved_at < scope.end]
    return len({row.cluster or row.question for row in approved} - {None})


def _answers(conn: Connection, scope: Scope) -> int:
    asked = schema.questions.c
    by_person = asked.answer["by"].as_string() != lessons.AFTERWIT
    return conn.execute(select(func.count()).where(*scope.during(asked.answered_at), by_person)).scalar_one()


def _drafts(conn: Connection, scope: Scope) -> _Drafts:
    """Each counts once, however often it was gated. One that the owner marked as no fault is neither."""
    sent = traces.c.body["output"].as_string().label("sent")
    shown_first = traces.c.body[("metadata", SHOWN_FIRST)].as_boolean().label("shown_first")
    rejected = select(traces.c.id, verdicts.c.draft, verdicts.c.status, sent, shown_first).select_from(verdicts)
    rejected = rejected.join(aliases, (aliases.c.bank == verdicts.c.bank) & (aliases.c.alias == verdicts.c.trace))
    rejected = rejected.join(traces, traces.c.id == aliases.c.trace).where(
        *scope.during(verdicts.c.created_at),
        *scope.of_version(traces.c.id),
        verdicts.c.status.in_(("revised", "blocked", "flagged")),
        verdicts.c.reason_holds.is_not(False),
    )
    stopped, let_through = set(), set()
    for row in conn.execute(rejected):
        draft = reasoning.split(row.draft)[1].strip()
        went_out = row.shown_first or draft == (row.sent or "").strip()
        if went_out:
            let_through.add((row.id, hash(draft)))
        elif row.status != "flagged":  # of which the app may have sent all but a word
            stopped.add((row.id, hash(draft)))
    return _Drafts(len(stopped), len(let_through))


def _credited(ctx: Context, conn: Connection, scope: Scope, families: Sequence[credit.Family]) -> Iterator[_Credited]:
    for rows, earned in zip(families, credit.of_each(ctx, conn, scope, families), strict=True):
        if earned.reached or rows[0].approved_at >= scope.start:
            lesson = lessons.described(rows)
            text = "" if lesson.kind == "example" else lesson.text  # which may have been written to one user
            yield _Credited(lesson.kind, shorten(text, _LESSON_CHARACTERS), earned)
