"""Reads an answer, applies it, and takes one back."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from afterwit.context import Context
from afterwit.errors import Conflict, InvalidInput, Unreadable
from afterwit.inbox import asks_and_approvals, conflicts, earlier_answers, questions, topics
from afterwit.inbox.questions import RETIRE
from afterwit.inbox.records import APP_WAS_RIGHT, DISMISS, MANUAL, Answer, Body, Choice, Option
from afterwit.inbox.wording import say
from afterwit.judge.comparer import Said
from afterwit.memory import embedding
from afterwit.memory.guidance import lesson_match, lessons
from afterwit.memory.guidance.lessons import Content, Cued, Lesson, LessonEdit, LessonOrigin
from afterwit.store import schema
from afterwit.text.figures import squash
from afterwit.text.replies import is_no_answer
from afterwit.text.unicode import language, shorten

_TOO_LATE = {"cancelled": "its run was cancelled", "expired": "it has expired, and its agent was told so"}
_YES_OR_NO = re.compile(r"y|n|yes|yeah|yep|no|nope|ok|okay|sure|[是好对要可行]的?|可以|不[是好对要行]?|否|没有|无")
_OPEN = re.compile(r"(?i)^\W*(?:what|when|where|how|which|who|why)\b|多[少久]|几|哪|什么|怎么|如何")


def answer(ctx: Context, name: str, choice: Choice) -> Answer:
    with asked_again(ctx, name):
        against = contradicted(ctx, name, choice)
        if against and choice.on_conflict == "refuse":
            raise Conflict(
                f"This contradicts your earlier answer “{shorten(against[0].text, 200)}”, so it was not kept. "
                "Say whether it replaces that one, or both hold."
            )
        with ctx.write() as conn:
            recorded, new = apply(ctx, conn, questions.row_of(ctx, conn, name), choice, against)
    take_effect(ctx, new)
    return recorded


def contradicted(ctx: Context, name: str, choice: Choice) -> list[Lesson]:
    """The earlier answers that this one would contradict. A conflict's answer is meant to."""
    with ctx.read() as conn:
        row = questions.row_of(ctx, conn, name)
    body = questions.body_of(row)
    if row.kind != "lesson" or not body:
        return []
    option = chosen(ctx, row, choice)
    if isinstance(option, Answer) or option.lesson != "knowledge":
        return []
    text = choice.text if option.manual else option.text
    return earlier_answers.contradicted(ctx, Said(choice.topic or body.topic or "", text or ""))


@contextmanager
def asked_again(ctx: Context, name: str) -> Iterator[None]:
    """An answer that cannot be read leaves its question open, with the reason."""
    try:
        yield
    except Unreadable as error:
        with ctx.write() as conn:
            questions.change(conn, questions.row_of(ctx, conn, name), unread=str(error))
        raise


def take_effect(ctx: Context, new: list[int]) -> None:
    """For the facts that a lesson has just made.

    A question waits if the app would now be given one of them for it, since that may well be its answer.
    """
    if not new:
        return
    embedding.embed(ctx, new)
    with ctx.read() as conn:
        name = conn.scalar(select(schema.facts.c.metadata["lesson"].as_string()).where(schema.facts.c.id == new[0]))
    if not name:
        return
    reached = lesson_match.clusters_reached(ctx, name)
    with ctx.write() as conn:
        guided = select(schema.clusters.c.id).where(schema.clusters.c.id.in_(reached), schema.clusters.c.guided)
        kin = [row for row in lessons.family(ctx, conn, name) if row.status == "approved"]
        if any(row.cluster for row in kin):
            questions.hold(ctx, conn, [questions.cluster_subject(cluster) for cluster in conn.scalars(guided)], name)
        if kin and reached:
            ctx.enqueue(conn, "group", lesson=name)


def chosen(ctx: Context, row: Row[Any], choice: Choice) -> Answer | Option:
    """The same answer again changes nothing, and is returned. A different one is a conflict."""
    status = questions.status_of(ctx, row)
    if status in _TOO_LATE:
        why = "another answer has made it moot" if row.kind == "case" else _TOO_LATE[status]
        raise Conflict(f"Question {row.name} takes no answer now: {why}.")
    if earlier := questions.answer_of(row):
        if earlier.option == choice.option and (choice.option != MANUAL or earlier.text == choice.text):
            return earlier
        raise Conflict(f"Question {row.name} was already answered otherwise. Undo that answer first.")
    if not (body := questions.body_of(row)):
        raise Conflict(f"Some of question {row.name}'s evidence was erased. Read the inbox again in a moment.")
    option = _option(body, choice, row.kind == "approval")
    teaches = option.manual and not row.ask and row.kind != "case"
    return _meant(body, option, choice.text or "") if teaches else option


def record(ctx: Context, conn: Connection, row: Row[Any], stored: dict[str, Any]) -> Answer:
    now = ctx.db.now()
    questions.change(conn, row, status="answered", answer=stored | {"users": row.users}, answered_at=now, unread=None)
    if stored["by"] != lessons.AFTERWIT or stored.get("lesson_id") or row.ask:
        about = {"question": row.name, "kind": row.kind, "lesson": stored.get("lesson_id")}
        ctx.audit(conn, "answer", option=stored["option"], by=stored["by"], **about)
    return Answer.model_validate({"question_id": row.name, "answered_at": now, **stored})


def apply(
    ctx: Context, conn: Connection, row: Row[Any], choice: Choice, against: Sequence[Lesson] = ()
) -> tuple[Answer, list[int]]:
    """Returns the new facts too. `against` are the lessons that it contradicts."""
    typed = choice.text
    choice = Choice.parse(choice.model_dump() | ctx.defense.screened([{"text": choice.text}])[0])
    if row.kind == "topic":
        choice = topics.meant(ctx, conn, row, choice)
    option = chosen(ctx, row, choice)
    if isinstance(option, Answer):
        return option, []
    text = choice.text if option.manual else option.text or choice.text
    stored: dict[str, Any] = {"option": option.key, "text": text, "lesson": option.lesson, "by": choice.by}
    new: list[int] = []
    if against:
        stored["replaced" if choice.on_conflict == "replace" else "contradicts"] = [lesson.id for lesson in against]
    for name in stored.get("replaced", ()):
        lessons.retire(ctx, conn, lessons.family(ctx, conn, name))
    if option.lesson and text:
        stored["lesson_id"], new = _teach(ctx, conn, row, option, choice.model_copy(update={"text": text}))
    elif choice.topic:
        raise InvalidInput("A topic goes only with an answer that makes a lesson. With this one it would be lost.")
    if row.ask:
        if typed != choice.text and option.manual and row.kind == "approval":
            raise Unreadable("Memory Defense would redact this change, and the agent would then act on the marks.")
        new = asks_and_approvals.answered(ctx, conn, row, option, text, choice.by)
    elif row.subject.startswith(conflicts.SUBJECT):
        conflicts.settle(ctx, conn, row.subject, option, new)
    elif row.kind == "topic" and option.key != DISMISS:
        new = topics.give(ctx, conn, row, text or "", choice.by)
    elif option.key == "retire" and (kin := _doubted(ctx, conn, row)):
        lessons.retire(ctx, conn, kin)
    elif option.manual and (kin := _doubted(ctx, conn, row)):
        new = lessons.edit(ctx, conn, kin, LessonEdit.parse({"text": text, "by": choice.by}))
    recorded = record(ctx, conn, row, stored)
    if option.key == APP_WAS_RIGHT and questions.cluster_of(row.subject):
        ctx.enqueue(conn, "clear", row.name)
    if row.ask:
        asks_and_approvals.wake(ctx, conn, row)
    return recorded, new + _settle(ctx, conn, row)


def _teach(ctx: Context, conn: Connection, row: Row[Any], option: Option, choice: Choice) -> tuple[str, list[int]]:
    """A user's question never becomes the lesson's topic. It becomes its cue."""
    body = questions.body_of(row) or Body(text="", options=[])
    cue = body.topic if body.topic and questions.is_from_runs(row) else ""
    topic = choice.topic or (None if cue else body.topic)
    fields = {"kind": option.lesson, "text": choice.text, "topic": topic, "keywords": body.keywords}
    origin = LessonOrigin(choice.by, row.name, questions.cluster_of(row.subject), option.overrules, body.tags, cue)
    content = Cued.parse(fields) if cue else Content.parse(fields)
    return lessons.approve(ctx, conn, lessons.screened(ctx, content), origin)


def _settle(ctx: Context, conn: Connection, row: Row[Any]) -> list[int]:
    """The lessons that an answer to this question may have changed."""
    names = [lesson.name for lesson in (*lessons.taught_by(ctx, conn, row.name), *_doubted(ctx, conn, row))]
    if row.kind == "topic":
        names.append(row.subject)
    return [fact for name in names for fact in topics.settle(ctx, conn, name)]


def _doubted(ctx: Context, conn: Connection, row: Row[Any]) -> Sequence[Row[Any]]:
    """The rows of the lesson that a question asks to retire."""
    return lessons.family(ctx, conn, row.subject.split(":")[1]) if row.subject.startswith(RETIRE) else []


def _option(body: Body, choice: Choice, takes_reason: bool) -> Option:
    keys = [option.key for option in body.options]
    if choice.option not in keys:
        raise InvalidInput(f"This question has no option {choice.option!r}. Choose one of: {', '.join(keys)}.")
    option = body.options[keys.index(choice.option)]
    written = bool(choice.text and choice.text.strip())
    if option.manual and not written:
        raise InvalidInput("The manual option needs your text.")
    if option.manual and choice.text in keys:
        raise InvalidInput(
            f"{choice.text!r} is an option's key. Give it as the option, and not as text: "
            f"--option {choice.text}, or option={choice.text!r}."
        )
    if written and not option.manual and not takes_reason:
        raise InvalidInput(f"Text goes only with the option {MANUAL!r}; with {option.key!r} it would be lost.")
    return option


def _meant(body: Body, manual: Option, text: str) -> Option:
    """The option whose label it repeats, or else the manual one. "Yes" or "no idea" must never become a lesson."""
    typed = squash(text)
    offered = [option for option in body.options if not option.manual]
    alike = [option for option in offered if typed == squash(re.split("[:：“]", option.label)[0])]
    if len(alike) == 1:
        return alike[0]
    if _YES_OR_NO.fullmatch(typed) or typed == "nothing":
        # "Is parking free?" has such an answer. A question of ours, such as whether to retire a lesson, has options.
        why = None if manual.lesson == "knowledge" and body.topic and not _OPEN.search(body.topic) else "yes_or_no"
    elif text.strip() in map(str, range(1, len(body.options) + 1)):
        why = "number"
    else:
        why = "no_answer" if alike or not typed or is_no_answer(text) else None
    if why:
        raise Unreadable(say("typed", why, language(body.text), text=text.strip()[:60]))
    return manual


def undo(ctx: Context, name: str, answered_at: datetime | None = None) -> None:
    """Take back what an answer did, and open its question again."""
    with ctx.write() as conn:
        row = questions.row_of(ctx, conn, name)
        expect_answer(row, answered_at)
        new = reopen(ctx, conn, row)
    take_effect(ctx, new)


def expect_answer(row: Row[Any], answered_at: datetime | None) -> None:
    """Nobody should take back an answer that they have not seen."""
    if answered_at and (now := questions.answer_of(row)) and now.answered_at != answered_at:
        body = questions.body_of(row)
        label = next(
            (option.label for option in (body.options if body else []) if option.key == now.option), now.option
        )
        said = shorten(now.text or label, 200).rstrip(".。")
        raise Conflict(f"{now.by} has answered this anew since: “{said}”. Nothing was undone.")


def reopen(ctx: Context, conn: Connection, row: Row[Any]) -> list[int]:
    new: list[int] = []
    if not (earlier := questions.answer_of(row)):
        return new
    ctx.audit(conn, "undo", question=row.name)
    lessons.retire(ctx, conn, lessons.taught_by(ctx, conn, row.name))
    replaced = [lessons.family(ctx, conn, name) for name in earlier.replaced]
    restored = [fact for kin in replaced if kin for fact in lessons.reinstate(ctx, conn, kin, kin[0].by)]
    if earlier.option == APP_WAS_RIGHT and questions.cluster_of(row.subject):
        ctx.enqueue(conn, "clear", row.name)
    if row.ask:
        asks_and_approvals.reopen(ctx, conn, row)
    elif row.subject.startswith(conflicts.SUBJECT):
        conflicts.reopen(ctx, conn, row)
    elif row.kind == "topic":
        new = topics.give(ctx, conn, row, "", earlier.by)
    elif earlier.option == "retire" and (kin := _doubted(ctx, conn, row)):
        new = lessons.reinstate(ctx, conn, kin, earlier.by)
    elif earlier.option == MANUAL and (kin := _doubted(ctx, conn, row)):
        new = lessons.edit(ctx, conn, kin, LessonEdit(version=int(row.subject.split(":")[2])))
    # What the owner took back is theirs to decide from now on.
    questions.change(conn, row, status="open", answer=None, answered_at=None, edit=row.edit or {})
    return restored + new + _settle(ctx, conn, row)
