"""The test of each approved lesson. An answered question is among them, since its answer is a lesson."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, select

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.judge.claims import claims
from afterwit.lessons import clusters
from afterwit.memory import facts
from afterwit.memory.beliefs.statements import BLANK
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lessons import Lesson
from afterwit.review import marks
from afterwit.review.checker import OF_FACT
from afterwit.review.result import TOPIC, Finding, Found
from afterwit.review.timeline import Timeline
from afterwit.store import schema
from afterwit.store.schema import findings, reviews, uses
from afterwit.suite.drafts import Asked, Draft, same_words
from afterwit.suite.records import Demands
from afterwit.suite.wording import say
from afterwit.text import asks
from afterwit.text.unicode import language
from afterwit.traces import storage

ORIGIN = "lesson:"
_SEARCHED = 30  # of the runs that a lesson bore on
STATED = ("fact_error", "unsupported", "dislike", "user_correction", "gate_rejection")  # findings on what was said
UNWANTED_CALLS = ("unconfirmed_action", "premature_action")
# What a check can see again in one new answer, with no user to react to it and no reference.
CHECKABLE = ("false_success", "invented_argument", "loop", "format", "left_undone", "handoff", "failed_code")


def drafts(ctx: Context, conn: Connection) -> Iterator[Draft]:
    for rows in lessons.families(lessons.approved(ctx, conn, "knowledge", "note", "example", "route")):
        lesson = lessons.described(rows)
        members = [row for cluster in _clusters(rows) for row in clusters.members(conn, cluster)]
        stated, changed_at = _as_corrected(ctx, conn, rows[0])
        yield Draft(
            origin=ORIGIN + rows[0].family,
            source="lesson",
            demands=_demands(lesson, stated, [Found.model_validate(row.body) for row in members]),
            settled_at=changed_at,
            lesson=rows[0].id,
            topic=None if BLANK in (lesson.topic or "") else lesson.topic,
            fallback=_question_for(lesson, stated),
            more_wordings=partial(_wordings, ctx, conn, rows, members),
            about={
                "lesson": lesson.id,
                "kind": lesson.kind,
                "is_apps_word": rows[0].versions[-1]["by"] == lessons.AFTERWIT,
            },
        )


def _clusters(rows: Sequence[Row[Any]]) -> list[int]:
    return list(dict.fromkeys(row.cluster for row in rows if row.cluster))


def _as_corrected(ctx: Context, conn: Connection, lesson: Row[Any]) -> tuple[str, datetime]:
    """What it says now, and since when. The owner may have corrected its fact, and not the lesson itself."""
    latest = lesson.versions[-1]
    settled_at = max(lesson.approved_at, datetime.fromisoformat(latest["at"]))
    own = schema.facts.c.document.in_(facts.document_ids(ctx, lessons.document(lesson.name)))
    passages = facts.rows(conn, own, schema.facts.c.passage.is_(None)) if lesson.kind == "knowledge" else []
    if edits := [row["edited_at"] for row in passages if row["edited_at"]]:
        return " ".join(row["text"] for row in passages), max(edits)
    return latest["text"], settled_at


def _demands(lesson: Lesson, text: str, members: list[Found]) -> Demands:
    if lesson.kind == "route":
        return Demands(route=text, may_refuse=True)
    if lesson.kind != "note":
        return Demands(must_state=[text])
    unwanted = {found.details.get("tool", "") for found in members if found.finding.type in UNWANTED_CALLS}
    recurring = {found.finding.type for found in members}.intersection(CHECKABLE)
    # A note gives no fact, so to admit a gap or a failure may be just what it asks for.
    return Demands(
        must_follow=[text], must_not_call=sorted(unwanted - {""}), must_avoid=sorted(recurring), may_refuse=True
    )


def _question_for(lesson: Lesson, text: str) -> str | None:
    """For a lesson that nobody has asked about. The question must not give its answer away."""
    spoken = language(text)
    if BLANK in (lesson.topic or ""):
        return say("question", "gap", spoken, text=lesson.topic)
    if lesson.kind != "knowledge":
        return say("question", "about", spoken, text=lesson.keywords[0]) if lesson.keywords else None
    sentences = claims(text)
    if not sentences or not lessons.stands_alone(text, None):
        return None
    gapped = sentences[0].text
    for figure in reversed(sentences[0].figures):
        gapped = gapped[: figure.start] + BLANK + gapped[figure.end :]
    if sentences[0].figures:
        return say("question", "gap", spoken, text=gapped)
    return say("question", "about", spoken, text=asks.subject(gapped) or gapped)


def _wordings(ctx: Context, conn: Connection, rows: Sequence[Row[Any]], members: list[Row[Any]]) -> Iterator[Asked]:
    """Those that the owner was shown come first, since a cluster may hold a stray."""
    asked = [questions.row_of(ctx, conn, row.question) for row in rows if row.question]
    bodies = list(filter(None, map(questions.body_of, asked)))
    shown = {quote.trace_id for body in bodies for quote in body.quotes}
    topics = {same_words(body.topic or "") for body in bodies}

    def rank(row: Row[Any]) -> tuple[bool, bool]:
        return same_words(row.body["asked"]) not in topics, row.body["trace_id"] not in shown

    yield from _of_findings(conn, sorted(members, key=rank))
    for quote in (quote for body in bodies for quote in body.quotes if not members):
        if stored := storage.find(ctx, conn, quote.trace_id or ""):
            yield from _of_quote(Timeline(stored), quote.quote)
    yield from _of_uses(conn, rows)


def _of_findings(conn: Connection, members: list[Row[Any]]) -> Iterator[Asked]:
    seen = set()
    for row in members:
        found = Found.model_validate(row.body)
        words = same_words(found.asked)
        stored = None if words in seen else storage.by_row(conn, row.trace)
        seen.add(words)
        if not stored:
            continue
        run = Timeline(stored)
        same_run = [Finding.model_validate(other.body["finding"]) for other in members if other.trace == row.trace]
        answer = marks.answer_at(run, found.finding.step)
        if answer and (wording := Asked.at(run, answer, _wrong_words(same_run) if found.cause == TOPIC else [])):
            yield wording


def _wrong_words(faults: list[Finding]) -> list[str]:
    """A dislike quotes the whole answer, so it counts only where no check has named the wrong part."""
    stated = [fault for fault in faults if fault.type in STATED]
    return [fault.quote for fault in stated if fault.type in OF_FACT] or [fault.quote for fault in stated]


def _of_quote(run: Timeline, quote: str) -> Iterator[Asked]:
    answer = next((answer for answer in run.answers if quote in answer.text), None) or marks.answer_at(run, None)
    if answer and (wording := Asked.at(run, answer, [quote])):
        yield wording


def _of_uses(conn: Connection, rows: Sequence[Row[Any]]) -> Iterator[Asked]:
    """Runs that went against its fact. A note or a route is for whatever run it was given to."""
    reached = select(uses.c.review).where(uses.c.lesson.in_([row.id for row in rows])).order_by(uses.c.review)
    text = rows[0].versions[-1]["text"]
    if rows[0].kind in ("knowledge", "example"):
        against = findings.c.body[("finding", "type")].as_string() == "fact_error"
        faults = conn.execute(select(findings).where(findings.c.review.in_(reached), against).limit(_SEARCHED)).all()
        yield from _of_findings(conn, [row for row in faults if (row.body["finding"]["evidence"] or "\0") in text])
    elif not _clusters(rows):
        for trace in conn.scalars(select(reviews.c.trace).where(reviews.c.id.in_(reached.limit(_SEARCHED)))).all():
            stored = storage.by_row(conn, trace)
            run = Timeline(stored) if stored else None
            if run and run.answers and (wording := Asked.at(run, run.answers[0])):
                yield wording
