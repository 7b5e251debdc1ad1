"""Asks each question once, shows a day's worth, and applies the answers."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, func, select, update

from afterwit.context import Context
from afterwit.errors import Conflict, InvalidInput, NotFound
from afterwit.memory import embedding, lessons
from afterwit.records import Input, Result, new_id
from afterwit.store.provenance import Source
from afterwit.store.schema import questions

MANUAL = "manual"


class Option(Result):
    """A choice. It makes a `lesson` of its `text`, or of the owner's if it is `manual`; or it changes nothing."""

    key: str
    label: str
    manual: bool = False
    lesson: lessons.Kind | None = None
    text: str | None = None
    overrules: list[str] = []  # fingerprints of the passages that this answer would correct


class Quote(Result):
    """Words from a run, or from a document, that a question is about."""

    trace_id: str | None = None
    document_id: str | None = None
    fact_id: str | None = None
    asked: str | None = None
    quote: str
    comment: str | None = None  # what its user said of it


class Body(Result):
    level: Literal["field", "block", "global"] = "field"
    text: str
    options: list[Option]
    topic: str | None = None
    tags: list[str] = []  # for the fact that an answer makes
    quotes: list[Quote] = []


class Question(Body):
    id: str
    users: int
    created_at: datetime


class Inbox(Result):
    """Open questions, those that affect most users first. `waiting` more are past today's budget."""

    items: list[Question]
    waiting: int

    def __iter__(self) -> Iterator[Question]:  # type: ignore[override]
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Question:
        return self.items[index]


class Choice(Input):
    option: str = MANUAL
    text: str | None = None


class Answer(Result):
    question_id: str
    option: str
    text: str | None
    lesson: lessons.Kind | None
    answered_at: datetime


def pose(ctx: Context, conn: Connection, subject: str, body: Body, users: int, *sources: Source) -> None:
    """Ask about `subject`, or bring its question up to date. One that was answered stays answered."""
    values = {"body": body.model_dump(mode="json"), "users": users}
    if known := conn.scalar(update(questions).where(_about(ctx, subject)).values(values).returning(questions.c.id)):
        ctx.cite(conn, questions, known, sources)
    else:
        new = {"name": new_id()[:10], "subject": subject, "status": "open", "created_at": ctx.db.now()}
        ctx.add(conn, questions, sources, **new, **values)


def withdraw(ctx: Context, conn: Connection, subject: str) -> None:
    """Drop a question whose cause is gone. An answered one stays, so that its answer can be undone."""
    ctx.remove(conn, questions, conn.scalars(select(questions.c.id).where(_about(ctx, subject), _OPEN)))


def status_of(ctx: Context, conn: Connection, subject: str) -> tuple[str, str] | None:
    """The id and status of the question about `subject`."""
    row = conn.execute(select(questions.c.name, questions.c.status).where(_about(ctx, subject))).first()
    return (row.name, row.status) if row else None


def subject_of(ctx: Context, conn: Connection, name: str) -> str | None:
    named = select(questions.c.subject).where(questions.c.bank == ctx.bank, questions.c.name == name)
    return conn.execute(named).scalar_one_or_none()


_OPEN = questions.c.status == "open"


def _about(ctx: Context, subject: str) -> Any:
    return (questions.c.bank == ctx.bank) & (questions.c.subject == subject)


def inbox(ctx: Context, conn: Connection, *, everything: bool = False) -> Inbox:
    mine = questions.c.bank == ctx.bank
    unanswered = (mine, _OPEN, questions.c.body.is_not(None))
    query = select(questions).where(*unanswered).order_by(questions.c.users.desc(), questions.c.id)
    if not everything:
        today = ctx.db.now().replace(hour=0, minute=0, second=0, microsecond=0)
        spent = conn.execute(select(func.count()).where(mine, questions.c.answered_at >= today)).scalar_one()
        query = query.limit(max(0, ctx.config.daily_questions - spent))
    items = [
        Question(id=row.name, users=row.users, created_at=row.created_at, **row.body) for row in conn.execute(query)
    ]
    total = conn.execute(select(func.count()).where(*unanswered)).scalar_one()
    return Inbox(items=items, waiting=max(0, total - len(items)))


def answer(
    ctx: Context, name: str, choice: Choice, then: Callable[[Context, Connection, str, Option, list[int]], None]
) -> Answer:
    """The same answer again changes nothing, and a different one is a conflict.

    `then` is given the question's subject, the option and the new facts, in the same transaction.
    """
    choice = Choice.parse(choice.model_dump() | ctx.defense.screened([{"text": choice.text}])[0])
    with ctx.write() as conn:
        row = _get(ctx, conn, name)
        if row.answer:
            given = Answer(question_id=name, answered_at=row.answered_at, **row.answer)
            if given.option == choice.option and (choice.option != MANUAL or given.text == choice.text):
                return given
            raise Conflict(f"Question {name} was already answered otherwise. Undo that answer first.")
        if not row.body:
            raise Conflict(f"Some of question {name}'s evidence was erased. Read the inbox again in a moment.")
        body = Body.model_validate(row.body)
        option = _chosen(body, choice)
        text = choice.text if option.manual else option.text
        new = []
        if option.lesson and text:
            new = lessons.approve(ctx, conn, option.lesson, text, body.topic, name, option.overrules, body.tags)
        then(ctx, conn, row.subject, option, new)
        stored, now = {"option": option.key, "text": text, "lesson": option.lesson}, ctx.db.now()
        conn.execute(
            update(questions).where(questions.c.id == row.id).values(status="answered", answer=stored, answered_at=now)
        )
    if new:
        embedding.embed(ctx, new)
    return Answer.model_validate({"question_id": name, "answered_at": now, **stored})


def _chosen(body: Body, choice: Choice) -> Option:
    option = next((option for option in body.options if option.key == choice.option), None)
    if not option:
        keys = ", ".join(option.key for option in body.options)
        raise InvalidInput(f"This question has no option {choice.option!r}. Choose one of: {keys}.")
    written = bool(choice.text and choice.text.strip())
    if option.manual and not written:
        raise InvalidInput("The manual option needs your text.")
    if option.manual and choice.text in [each.key for each in body.options]:
        raise InvalidInput(f"{choice.text!r} is an option's key. To choose it, give it as the option, and not as text.")
    if written and not option.manual:
        raise InvalidInput(f"Text goes only with the option {MANUAL!r}; with {option.key!r} it would be lost.")
    return option


def undo(ctx: Context, name: str, then: Callable[[Context, Connection, Any], None]) -> None:
    """Retire what an answer taught, and open its question again."""
    with ctx.write() as conn:
        row = _get(ctx, conn, name)
        lessons.retire(ctx, conn, name)
        then(ctx, conn, row)
        conn.execute(
            update(questions).where(questions.c.id == row.id).values(status="open", answer=None, answered_at=None)
        )


def _get(ctx: Context, conn: Connection, name: str) -> Any:
    row = conn.execute(select(questions).where(questions.c.bank == ctx.bank, questions.c.name == name)).first()
    if not row:
        raise NotFound(f"There is no question {name!r}.")
    return row
