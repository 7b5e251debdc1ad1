"""A lesson through its life. Until it is approved it lives in its question, so deciding on it answers that."""

import heapq
from collections.abc import Callable, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Row, literal, select

from afterwit.context import Context
from afterwit.errors import Conflict, InvalidInput, NotFound
from afterwit.inbox import decisions, questions, topics
from afterwit.inbox.questions import RETIRE
from afterwit.inbox.records import DISMISS, MANUAL, Body, Choice, Option
from afterwit.inbox.wording import say
from afterwit.lessons import standing
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lessons import Content, Kind, Lesson, LessonEdit, LessonOrigin, Status
from afterwit.records import Input, digest
from afterwit.store import schema
from afterwit.text.unicode import language, shorten

_question = schema.questions.c
_AGE = attrgetter("created_at")
Rows = Sequence[Row[Any]]  # a lesson's, which it has only once it has been approved
Work = Callable[[Connection, Lesson, Rows], list[int]]  # makes a change, and returns the new facts' rows


class LessonFilter(Input):
    status: Status | None = None
    kind: Kind | None = None
    limit: int | None = Field(None, ge=0, le=2**31)
    offset: int = Field(0, ge=0, le=2**31)


def _unapproved(ctx: Context, conn: Connection, row: Row[Any]) -> Lesson | None:
    """The lesson that a question proposes."""
    body, answer = questions.body_of(row), questions.answer_of(row)
    content = body.proposal if body else None
    if not content or (answer and (answer.lesson or answer.by == lessons.AFTERWIT)):
        return None
    name = lessons.next_name(ctx, conn, row.name)
    status: Status = "rejected" if answer else "proposed"
    asked = content.topic if questions.is_from_runs(row) else None
    return Lesson(id=name, status=status, question_id=row.name, created_at=row.created_at, asked=asked, **dict(content))


def listed(ctx: Context, conn: Connection, asked: LessonFilter) -> list[Lesson]:
    """Proposals may be thousands, so only as many are read as are needed."""
    decided = lessons.listed(ctx, conn) if asked.status in (None, "approved", "retired") else []
    wants_proposals = literal(asked.status not in ("approved", "retired"))
    proposing = select(schema.questions).where(_question.bank == ctx.bank, _question.proposes, wants_proposals)
    if asked.status:
        proposing = proposing.where(_question.answer.is_(None) == (asked.status == "proposed"))
    with conn.execute(proposing.order_by(_question.id)) as rows:
        proposed = filter(None, (_unapproved(ctx, conn, row) for row in rows))
        by_age = heapq.merge(sorted(decided, key=_AGE), proposed, key=_AGE)
        of_status = (lesson for lesson in by_age if asked.status in (None, lesson.status))
        wanted = (lesson for lesson in of_status if asked.kind in (None, lesson.kind))
        page = list(islice(wanted, asked.offset, None if asked.limit is None else asked.offset + asked.limit))
    return standing.noted(ctx, conn, page)


def find(ctx: Context, conn: Connection, name: str) -> tuple[Lesson, Rows]:
    """A lesson, with its rows if it has ever been approved."""
    if rows := lessons.family(ctx, conn, name):
        return lessons.described(rows, lessons.cue_of(conn, rows[0])), rows
    named = select(schema.questions).where(_question.bank == ctx.bank, _question.name == name.partition("-")[0])
    row = conn.execute(named).first()
    lesson = _unapproved(ctx, conn, row) if row else None
    if lesson and lesson.id == name:
        return lesson, []
    raise NotFound(f"There is no lesson {name!r}.")


def _change(ctx: Context, name: str, work: Work, act: str, by: str | None = None) -> Lesson:
    with ctx.write() as conn:
        lesson, rows = find(ctx, conn, name)
        new_facts = work(conn, lesson, rows)
        new_facts += [fact for row in rows for fact in topics.settle(ctx, conn, row.name)]
        if rows:  # whatever was doubted has changed
            doubts = select(_question.subject).where(_question.subject.startswith(f"{RETIRE}{lesson.id}:"))
            for subject in conn.scalars(doubts.where(_question.bank == ctx.bank)).all():
                questions.withdraw(ctx, conn, subject)
            ctx.enqueue(conn, "watch")  # and an alert about it may be over
        changed, _ = find(ctx, conn, name)
        if changed != lesson:
            ctx.audit(conn, f"lesson.{act}", lesson=name, by=by)
        [changed] = standing.noted(ctx, conn, [changed])
    decisions.take_effect(ctx, new_facts)
    return changed


def _question_of(ctx: Context, conn: Connection, lesson: Lesson) -> Row[Any]:
    return questions.row_of(ctx, conn, lesson.question_id or "")


def add(ctx: Context, content: Content, by: str) -> Lesson:
    content = lessons.screened(ctx, content)
    with ctx.write() as conn:
        twin = lessons.duplicate_of(ctx, conn, content)
        kin = lessons.family(ctx, conn, twin.name) if twin else []
        if any(lessons.content_of(row).model_dump() == content.model_dump() for row in kin):
            return lessons.described(kin)
        name, new = lessons.approve(ctx, conn, content, LessonOrigin(by))
        ctx.audit(conn, "lesson.add", lesson=name, by=by)
        added, _ = find(ctx, conn, name)
    decisions.take_effect(ctx, new)
    return added


def draft(ctx: Context, content: Content) -> Lesson:
    """The owner's own lesson, unapproved. Like any proposed one, it waits in the inbox."""
    content = lessons.screened(ctx, content)
    spoken = language(f"{content.topic or ''} {content.text}")
    subject = f"own:{digest(content.model_dump())}"
    options = [
        Option(key="yes", label=say("own", "yes", spoken), lesson=content.kind, text=content.text, proposed=True),
        Option(key=DISMISS, label=say("own", "no", spoken)),
        Option(key=MANUAL, label=say("own", MANUAL, spoken), manual=True, lesson=content.kind),
    ]
    text = say("own", "ask", spoken, text=shorten(content.text, 400))
    body = Body(text=text, options=options, topic=content.topic, keywords=content.keywords)
    with ctx.write() as conn:
        questions.pose(ctx, conn, subject, body, 1)
        row = questions.about(ctx, conn, subject)
        if row.answer and row.answer.get("lesson_id"):
            taught, _ = find(ctx, conn, row.answer["lesson_id"])
            if taught.status == "approved":
                return taught
        decisions.reopen(ctx, conn, row)
        if ctx.config.auto_replay:
            ctx.enqueue(conn, "replay", row.id, priority=100)
        return find(ctx, conn, lessons.next_name(ctx, conn, row.name))[0]


def approve(ctx: Context, name: str, by: str) -> Lesson:
    def work(conn: Connection, lesson: Lesson, rows: Rows) -> list[int]:
        if rows:
            return lessons.reinstate(ctx, conn, rows, by)
        decisions.reopen(ctx, conn, _question_of(ctx, conn, lesson))
        row = _question_of(ctx, conn, lesson)
        key = next(option["key"] for option in row.body["options"] if option["proposed"])
        return decisions.apply(ctx, conn, row, Choice.parse({"option": key, "by": by}))[1]

    return _change(ctx, name, work, "approve", by)


def reject(ctx: Context, name: str, by: str) -> Lesson:
    def work(conn: Connection, lesson: Lesson, rows: Rows) -> list[int]:
        if rows:
            hint = ""
            if lesson.question_id and not _question_of(ctx, conn, lesson).answer:
                hint = f" Its question proposes {lessons.next_name(ctx, conn, lesson.question_id)} now."
            raise Conflict(f"Lesson {name} is {lesson.status}, and only a proposed one can be rejected.{hint}")
        row = _question_of(ctx, conn, lesson)
        return decisions.apply(ctx, conn, row, Choice.parse({"option": DISMISS, "by": by}))[1]

    return _change(ctx, name, work, "reject", by)


def retire(ctx: Context, name: str) -> Lesson:
    def work(conn: Connection, lesson: Lesson, rows: Rows) -> list[int]:
        if not rows:
            raise Conflict(f"Lesson {name} is {lesson.status}, so it is not in effect. Reject it.")
        lessons.retire(ctx, conn, rows)
        return []

    return _change(ctx, name, work, "retire")


def edit(ctx: Context, name: str, asked: LessonEdit) -> Lesson:
    if not asked.changes() and asked.version is None:
        raise InvalidInput("Give the text, topic, keywords or version to change to.")

    def work(conn: Connection, lesson: Lesson, rows: Rows) -> list[int]:
        if asked.based_on not in (None, lesson.revision):
            now = " · ".join(filter(None, [lesson.text, lesson.topic, ", ".join(lesson.keywords)]))
            raise Conflict(
                f"This lesson has been changed since, so your edit was not saved. It is now: “{shorten(now, 400)}”"
            )
        if rows:
            return lessons.edit(ctx, conn, rows, asked)
        if asked.version is not None:
            raise InvalidInput(f"Lesson {name} has no versions until it is approved.")
        content = lessons.screened(ctx, Content.parse(lesson.model_dump() | asked.changes()))
        row = _question_of(ctx, conn, lesson)
        questions.change(conn, row, edit=(row.edit or {}) | content.model_dump(include=set(asked.changes())))
        ctx.enqueue(conn, "replay", row.id)
        return []

    return _change(ctx, name, work, "edit", asked.by)
