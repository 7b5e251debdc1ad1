"""Asks each question once, and shows a day's worth."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, get_args

from sqlalchemy import ColumnElement, Connection, Row, func, select, update

from afterwit.context import Context
from afterwit.errors import NotFound
from afterwit.inbox.records import EARLIER, Answer, Body, Inbox, InboxFilter, Kind, Level, Question, Severity, Status
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lesson_results import Replay
from afterwit.records import digest, new_id
from afterwit.store import provenance
from afterwit.store.provenance import Source, chunks
from afterwit.store.schema import cases, clusters, questions, replays
from afterwit.text.unicode import shorten

CLUSTER, RETIRE, TOPIC = "cluster:", "retire:", "topic:"  # how some subjects start
_BUDGETED = ("lesson", "conflict")
_PRESSING = ("approval", "agent", "case", "topic")  # something waits on these
_WEEK = timedelta(days=7)
_TODAY = InboxFilter()
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # a question's `harm` is a place among these
_table = questions.c
WORST_FIRST = (_table.harm, _table.rank, _table.users.desc(), _table.pace.desc(), _table.id)
GRAVE = _table.harm == SEVERITIES.index("high")
_OPEN = _table.status == "open"
_BY_PERSON = _table.answer["by"].as_string() != lessons.AFTERWIT


def cluster_subject(cluster: int) -> str:
    return f"{CLUSTER}{cluster}"


def is_from_runs(row: Row[Any]) -> bool:
    """Whether its topic is a user's words, which the owner has not put in their own."""
    return row.subject.startswith((CLUSTER, "example:", "correction:")) and not (row.edit or {}).get("topic")


def cluster_of(subject: str | None) -> int | None:
    return int(subject.removeprefix(CLUSTER)) if subject and subject.startswith(CLUSTER) else None


def pose(
    ctx: Context,
    conn: Connection,
    subject: str,
    body: Body,
    users: int,
    *sources: Source,
    kind: Kind = "lesson",
    **more: Any,
) -> None:
    """Ask about `subject`, or bring its question up to date. One that was answered stays answered."""
    values = {"body": body.model_dump(mode="json"), "users": users, "proposes": bool(body.proposal), "minor": False}
    values.update(rank=get_args(Level).index(body.level), **more)
    known = conn.execute(update(questions).where(_about(ctx, subject)).values(values).returning(questions)).first()
    if known:
        ctx.cite(conn, questions, known.id, sources)
    else:
        new = {"name": new_id()[:10], "subject": subject, "status": "open", "created_at": ctx.db.now()}
        ctx.add(conn, questions, sources, kind=kind, announced=False, **new, **values)
    if ctx.settings.webhooks_for(ctx.name) and not (known and (known.announced or known.answer)):
        ctx.enqueue(conn, "announce", delay=10 if kind in _BUDGETED else 1)


def change(conn: Connection, row: Row[Any], **values: Any) -> None:
    conn.execute(update(questions).where(_table.id == row.id).values(values))


def status_of(ctx: Context, row: Row[Any]) -> Status:
    lapsed = row.status == "open" and row.expires_at and row.expires_at <= ctx.db.now()
    return "expired" if lapsed else row.status


def is_open(ctx: Context) -> ColumnElement[bool]:
    unexpired = _table.expires_at.is_(None) | (_table.expires_at > ctx.db.now())
    return (_table.bank == ctx.bank) & _OPEN & unexpired


def withdraw(ctx: Context, conn: Connection, subject: str) -> None:
    """Drop a question whose cause is gone. An answered one stays, so that its answer can be undone."""
    ctx.remove(conn, questions, conn.scalars(select(_table.id).where(_about(ctx, subject), _OPEN)))


def stand_alone(ctx: Context, conn: Connection, row: Row[Any], runs: Iterable[int]) -> None:
    """Keep a question as it is, though these runs expire or lose their findings. Erasing one still takes its words."""
    sources = [source for run in set(runs) for source in provenance.of_run(conn, run)]
    provenance.forget_sources(conn, questions, row.id)
    ctx.cite(conn, questions, row.id, sources)


def hold(ctx: Context, conn: Connection, subjects: list[str], lesson: str) -> None:
    """Keep these out of today's inbox until their fault comes again, or for a week."""
    wanted = (_table.bank == ctx.bank, _table.subject.in_(subjects), _OPEN)
    if conn.execute(update(questions).where(*wanted).values(held_by=lesson, held_at=ctx.db.now())).rowcount:
        queue_replays(ctx, conn)


def release(ctx: Context, conn: Connection, subject: str, recurred: datetime) -> None:
    held = update(questions).where(_about(ctx, subject), _table.held_at <= recurred)
    conn.execute(held.values(held_by=None, held_at=None))


def about(ctx: Context, conn: Connection, subject: str) -> Any:
    """The row of the question about `subject`, if there is one."""
    return conn.execute(select(questions).where(_about(ctx, subject))).first()


def subject_of(ctx: Context, conn: Connection, name: str) -> str | None:
    named = select(_table.subject).where(_table.bank == ctx.bank, _table.name == name)
    return conn.execute(named).scalar_one_or_none()


def _about(ctx: Context, subject: str) -> ColumnElement[bool]:
    return (_table.bank == ctx.bank) & (_table.subject == subject)


def count(ctx: Context, conn: Connection) -> int:
    """Of the open questions."""
    return conn.execute(select(func.count()).where(is_open(ctx), _table.body.is_not(None))).scalar_one()


def queue_replays(ctx: Context, conn: Connection) -> None:
    """After a change to what the inbox shows, whose proposals each want a replay."""
    if ctx.config.auto_replay:
        ctx.enqueue(conn, "rehearse", delay=2, priority=100)


def shown(ctx: Context, conn: Connection) -> list[int]:
    """The rows of today's first questions, as far as the budget covers them."""
    return list(_batch(ctx, conn, _TODAY)[1][: ctx.config.daily_questions])


def _batch(ctx: Context, conn: Connection, asked: InboxFilter) -> tuple[Sequence[int], Sequence[int], int]:
    """The pressing questions, the others that are shown, and how many others there are."""
    now = ctx.db.now()
    unanswered = (is_open(ctx), _table.body.is_not(None))
    budgeted = _table.kind.in_(_BUDGETED)
    query = select(_table.id).where(*unanswered).order_by(*WORST_FIRST)
    pressing = conn.scalars(query.where(_table.kind.in_(_PRESSING))).all()
    rest = query.where(budgeted)
    total = conn.execute(select(func.count()).where(*unanswered, budgeted)).scalar_one()
    if asked.everything:
        return pressing, conn.scalars(rest).all(), total
    today = now.astimezone(ctx.config.zone).replace(hour=0, minute=0, second=0, microsecond=0)
    answered = (_table.bank == ctx.bank, budgeted, _table.answered_at >= today, _BY_PERSON)
    spent = conn.execute(select(func.count()).where(*answered)).scalar_one()
    rest = rest.where(_table.held_at.is_(None) | (_table.held_at < now - _WEEK))
    grave = conn.scalars(rest.where(GRAVE)).all()  # these use the budget up, and never wait for it
    rest = rest.where(~GRAVE, ~_table.minor) if total > ctx.config.daily_questions else rest.where(~GRAVE)
    others = conn.scalars(rest.limit(max(0, ctx.config.daily_questions - spent - len(grave)))).all()
    return pressing, [*grave, *others], total


def inbox(ctx: Context, conn: Connection, asked: InboxFilter = _TODAY) -> Inbox:
    pressing, shown, total = _batch(ctx, conn, asked)
    ids = [*pressing, *shown][asked.offset :][: asked.limit]
    rows = {row.id: row for part in chunks(ids) for row in conn.execute(select(questions).where(_table.id.in_(part)))}

    def settled(by: ColumnElement[bool]) -> list[Question]:
        if asked.limit == 0:
            return []
        lately = select(questions).where(_table.bank == ctx.bank, _table.answered_at > ctx.db.now() - _WEEK, by)
        latest = conn.execute(lately.where(_table.body.is_not(None)).order_by(_table.answered_at.desc()).limit(20))
        return [described(ctx, conn, row) for row in latest.all()]

    return Inbox(
        items=[described(ctx, conn, rows[number]) for number in ids if number in rows],
        total=len(pressing) + len(shown),
        waiting=max(0, total - len(shown)),
        done=settled(~_BY_PERSON),
        answered=settled(_BY_PERSON),
    )


def row_of(ctx: Context, conn: Connection, name: str) -> Row[Any]:
    row = conn.execute(select(questions).where(_table.bank == ctx.bank, _table.name == name)).first()
    if not row:
        raise NotFound(f"There is no question {name!r}.")
    return row


def body_of(row: Row[Any]) -> Body | None:
    """With the owner's edits to its proposed lesson. None while its evidence is being erased."""
    if not row.body:
        return None
    edit = dict(row.edit or {})
    options = [option for option in row.body["options"] if option["key"] != EARLIER or row.held_by or row.answer]
    if text := edit.pop("text", None):
        reworded = {"text": text, "label": f"“{shorten(text, 300)}”"}
        options = [option | reworded if option["proposed"] else option for option in options]
    return Body.model_validate(row.body | edit | {"options": options})


def answer_of(row: Row[Any]) -> Answer | None:
    return Answer(question_id=row.name, answered_at=row.answered_at, **row.answer) if row.answer else None


def replay_of(ctx: Context, conn: Connection, question: str, content: lessons.Content | None) -> Replay | None:
    """The latest of this very lesson."""
    mine = select(replays.c.result).where(replays.c.bank == ctx.bank, replays.c.question == question)
    stored = conn.scalar(mine.where(replays.c.digest == digest(content.model_dump()))) if content else None
    return Replay.model_validate(stored) if stored else None


def described(ctx: Context, conn: Connection, row: Row[Any]) -> Question:
    body = body_of(row) or Body(text="", options=[])
    cluster = cluster_of(row.subject)
    with_runs = select(clusters.c.name).where(clusters.c.id == cluster, clusters.c.size > 0)
    return Question(
        severity=SEVERITIES[row.harm] if cluster else None,
        fault_id=conn.scalar(with_runs) if cluster else None,
        id=row.name,
        status=status_of(ctx, row),
        case_id=conn.scalar(select(cases.c.name).where(cases.c.id == row.in_case)) if row.in_case else None,
        replay=replay_of(ctx, conn, row.name, body.proposal) if row.proposes else None,
        answer=answer_of(row),
        **{name: getattr(row, name) for name in ("kind", "users", "unread", "held_by", "created_at", "expires_at")},
        **dict(body),
    )
