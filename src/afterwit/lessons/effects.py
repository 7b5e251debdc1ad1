"""Tracks a lesson's fault before its approval and after, and asks to retire one that does no good when it is used."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, exists, func, select

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.inbox.questions import RETIRE
from afterwit.inbox.records import MANUAL, Body, Option
from afterwit.inbox.wording import say
from afterwit.judge.claims import all_agree
from afterwit.judge.references import words
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lesson_results import Effect, Rate
from afterwit.review import wording
from afterwit.review.result import Found
from afterwit.review.settled import WRONG_FACTS
from afterwit.store import jobs, schema
from afterwit.store.jobs import Job
from afterwit.store.schema import findings, reviews, uses
from afterwit.text.figures import figures
from afterwit.text.unicode import language, shorten

_BEFORE = timedelta(days=28)
_SAMPLE = 50  # findings
_FEWEST = 5  # faults before a lesson is doubted, and runs that it reached before it is praised


def measure(ctx: Context, conn: Connection, rows: Sequence[Row[Any]]) -> Effect | None:
    """None for a lesson with no fault to track. An edit starts the count afresh."""
    lesson = rows[0]
    clusters = [row.cluster for row in rows if row.cluster]
    if not clusters and lesson.kind != "note":
        return None
    version = lesson.versions[-1]
    earlier = [reviews.c.time >= lesson.created_at - _BEFORE, reviews.c.time < lesson.created_at]
    later = [reviews.c.time >= max(lesson.approved_at, datetime.fromisoformat(version["at"]))]
    if lesson.retired_at:
        later.append(reviews.c.time < lesson.retired_at)

    was_checked: ColumnElement[bool] = reviews.c.score.is_not(None)
    if lesson.kind != "knowledge" and _shows_unaided(conn, clusters):
        was_checked |= reviews.c.status == "local"

    def runs(*where: ColumnElement[bool]) -> int:
        return conn.execute(select(func.count()).where(reviews.c.bank == ctx.bank, was_checked, *where)).scalar_one()

    has_fault = reviews.c.id.in_(select(findings.c.review).where(findings.c.cluster.in_(clusters)))
    was_given = exists().where(uses.c.review == reviews.c.id, uses.c.lesson.in_([row.id for row in rows]))
    before = Rate.of(runs(*earlier, has_fault), runs(*earlier))
    after = Rate.of(runs(*later, has_fault), runs(*later))
    reached = Rate.of(runs(*later, was_given, has_fault), runs(*later, was_given))

    verdict = _verdict(before, after)
    phrase: str = verdict
    compared = before, after
    # The fault may have become rare only because its question has.
    if verdict in ("helps", "too_early") and reached.count >= _FEWEST and reached.low > 0.5:
        verdict, phrase, compared = "no_help", "no_help_reached", (before, reached)
    elif verdict == "helps" and (reached.total < _FEWEST or reached.count > reached.total / 2):
        verdict = phrase = "too_early"
    others_before = others_after = None
    if lesson.kind == "note":
        has_other_fault = (reviews.c.score < 100) & ~has_fault
        others_before = Rate.of(runs(*earlier, has_other_fault), before.total)
        others_after = Rate.of(runs(*later, was_given, has_other_fault), reached.total)
        if _verdict(others_before, others_after) == "harms":
            verdict, phrase, compared = "harms", "harms_others", (others_before, others_after)

    if verdict in ("no_help", "harms") and _is_ignored(conn, rows):
        phrase, compared = "ignored", (before, after)

    spoken = language(version["text"] + (version["topic"] or ""))
    then, now = (wording.say("effect", "rate", spoken, **rate.model_dump()) for rate in compared)
    low, high = after.change_from(before)
    return Effect(
        verdict=verdict,
        before=before,
        after=after,
        reached=reached,
        change_low=low,
        change_high=high,
        others_before=others_before,
        others_after=others_after,
        summary=wording.say("effect", phrase, spoken, before=then, after=now),
    )


def _members(conn: Connection, clusters: list[int], *where: ColumnElement[bool]) -> list[Found]:
    """Their latest findings."""
    latest = select(findings.c.body).where(findings.c.cluster.in_(clusters), *where).order_by(findings.c.id.desc())
    return [Found.model_validate(body) for body in conn.scalars(latest.limit(_SAMPLE))]


def _shows_unaided(conn: Connection, clusters: list[int]) -> bool:
    """Whether the local checks see this fault with no references, as they do a dislike or a broken format."""
    sample = [found.finding for found in _members(conn, clusters)]
    return all(finding.tier == "local" and finding.type not in WRONG_FACTS for finding in sample)


def _is_ignored(conn: Connection, rows: Sequence[Row[Any]]) -> bool:
    """Whether it is a fact that most of its faulty runs did not state. Those say nothing against the fact."""
    lesson = rows[0]
    if lesson.kind != "knowledge":
        return False
    since = _members(conn, [row.cluster for row in rows if row.cluster], findings.c.time >= lesson.approved_at)
    text = lesson.versions[-1]["text"]
    ignoring = {found.trace_id for found in since if _goes_without(found, text)}
    return len(ignoring) * 2 >= len({found.trace_id for found in since})


def _goes_without(found: Found, fact: str) -> bool:
    """A user's dislike alone does not say whether the app gave the fact, so then its figures or its words do."""
    if found.kind in ("knowledge_gap", "evasion") or (found.source == "answer" and found.kind != "doubted"):
        return True
    if wanted := figures(fact):
        return not all_agree(wanted, figures(found.answer))
    return len(words(fact) & words(found.answer)) * 2 < len(words(fact))


def _verdict(before: Rate, after: Rate) -> Literal["helps", "no_help", "harms", "too_early"]:
    if before.rate is None or after.rate is None:
        return "too_early"
    low, high = after.change_from(before)
    if after.count >= _FEWEST and low > 0:
        return "harms"
    # No help is more than a want of proof: the fault is surely not halved.
    if after.count >= _FEWEST and before.count and after.low > before.rate / 2:
        return "no_help"
    return "helps" if high < 0 else "too_early"


def run(ctx: Context, job: Job) -> None:
    with ctx.read() as conn:
        is_behind = jobs.is_open(conn, ctx.bank, "review")
        rows = lessons.family(ctx, conn, job.subject)
        effect = measure(ctx, conn, rows) if rows and rows[0].status == "approved" else None
        is_doubted = effect and effect.verdict in ("no_help", "harms") and not _is_ignored(conn, rows)
    if not effect:
        return
    lesson = lessons.described(rows)
    subject = f"{RETIRE}{lesson.id}:{lesson.version}"
    with job.commit() as conn:
        now = lessons.family(ctx, conn, lesson.id)
        if not is_doubted or not now or lessons.described(now) != lesson:
            questions.withdraw(ctx, conn, subject)
            return
        question = questions.about(ctx, conn, subject)
        if is_behind and not (question and question.answer):
            ctx.enqueue(conn, "effect", lesson.id, delay=60, priority=100)  # its counts lack runs that have come in
        affected = max(effect.after.count, effect.others_after.count if effect.others_after else 0)
        questions.pose(ctx, conn, subject, _retirement(lesson, effect), affected, (schema.lessons, rows[0].id))


def _retirement(lesson: lessons.Lesson, effect: Effect) -> Body:
    spoken = language(lesson.text + (lesson.topic or ""))
    options = []
    for key, outcome in {"retire": "retire", "keep": "nothing", MANUAL: "reword"}.items():
        label = wording.say("effect", key, spoken)
        options.append(Option(key=key, label=label, manual=key == MANUAL, effect=say("effects", outcome, spoken)))
    text = wording.say("effect", "ask", spoken, text=shorten(lesson.text, 200), summary=effect.summary)
    return Body(text=text, options=options)
