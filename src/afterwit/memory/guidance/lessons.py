"""Lessons that have been approved: their versions, their duplicates, and the facts that they make."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, computed_field, model_validator
from sqlalchemy import Connection, Row, select, update

from afterwit.context import Context
from afterwit.errors import InvalidInput, NotFound
from afterwit.memory import embedding, facts
from afterwit.memory.retain import writer
from afterwit.memory.retain.items import Item
from afterwit.records import Authority, Input, Result, digest, new_id
from afterwit.store import provenance
from afterwit.store.config import Phrases
from afterwit.store.schema import cues, documents, lessons, questions
from afterwit.text import asks, lexicon
from afterwit.text.figures import figures, squash
from afterwit.text.tokens import count_tokens, terms

Kind = Literal["knowledge", "note", "example", "route"]
Status = Literal["proposed", "approved", "rejected", "retired"]
Unused = Literal["overridden", "set_aside", "over_budget", "unmatched"]
OWNER = "owner"  # who decided, where no name was given
AFTERWIT = "afterwit"  # who decided, where no person did
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
Topic = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
_NEGATION = re.compile(r"(?i)\b(?:no|not)\b|n['’]t")  # which `terms` leaves out
_SIGNS = re.compile(r"[<>≤≥=$€£¥%#+]|(?<!\w)-(?=\d)|(?<=\d)[.:](?=\d)")
_VERSIONED = ("text", "topic", "keywords")
_table = lessons.c


class Version(Result):
    version: int
    text: str
    topic: str | None = None
    keywords: list[str] = []
    by: str
    at: datetime


class Lesson(Result):
    """`knowledge` is a fact, a `note` a line for the prompt, an `example` a good answer, and a `route` a branch's name.

    It fits a query that is like its `topic` or holds one of its `keywords`. A note with neither fits every query.
    `merged` are the ids of its duplicates. `asked` is a user's question, by which it is matched while it has no topic.
    Guidance never gives that, and it goes when its user is erased.

    An approved one is `unused` if a newer word has `overridden` it, its fact was `set_aside`, it is `over_budget` for
    the bank's `lesson_tokens`, or it is `unmatched`, since nothing says any longer which queries it is for.
    """

    id: str
    kind: Kind
    status: Status
    text: str
    topic: str | None = None
    keywords: list[str] = []
    version: int = 1
    question_id: str | None = None
    merged: list[str] = []
    approved_by: str | None = None
    created_at: datetime
    approved_at: datetime | None = None
    retired_at: datetime | None = None
    asked: str | None = None
    unused: Unused | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def revision(self) -> str:
        """It changes with what the lesson says, and when."""
        return digest(self.text, self.topic, self.keywords)[:12]


class Content(Input):
    """What a lesson says, and when."""

    kind: Kind
    text: Words
    topic: Topic | None = None
    keywords: Phrases = []
    is_cued: ClassVar[bool] = False

    @model_validator(mode="after")
    def _has_condition(self) -> Self:
        self.topic = self.topic or None
        if self.kind in ("example", "route") and not (self.topic or self.keywords or self.is_cued):
            raise ValueError(f"a lesson of the kind {self.kind} needs a topic or keywords, to say when it applies")
        if self.kind == "route" and (len(self.text) > 200 or "\n" in self.text):
            raise ValueError("a route's text is the name of a branch, on one short line")
        return self


class Cued(Content):
    """One from a user's question, which says when it applies (see `cues`)."""

    is_cued = True


class Decider(Input):
    """`by` names the person who decides."""

    by: Annotated[str, Field(min_length=1, max_length=200)] = OWNER


class LessonEdit(Decider):
    """`version` brings an earlier one back. An empty `topic` takes it away. `based_on` is the `revision` last seen."""

    text: Words | None = None
    topic: str | None = None
    keywords: Phrases | None = None
    version: int | None = None
    based_on: str | None = None

    def changes(self) -> dict[str, Any]:
        return self.model_dump(include=set(_VERSIONED), exclude_none=True)


@dataclass(frozen=True)
class LessonOrigin:
    by: str = OWNER
    question: str | None = None
    cluster: int | None = None
    overrules: Sequence[str] = ()  # fingerprints of the passages that its fact corrects
    tags: list[str] = field(default_factory=list)
    cue: str = ""


def next_name(ctx: Context, conn: Connection, question: str) -> str:
    """A lesson has its question's id from the time that it is proposed, and a number too after an undo."""
    taken = len(conn.scalars(select(_table.id).where(_table.bank == ctx.bank, _table.question == question)).all())
    return f"{question}-{taken + 1}" if taken else question


def screened(ctx: Context, content: Content) -> Content:
    if content.kind in ("note", "example") and (size := tokens(content)) > ctx.config.lesson_tokens:
        raise InvalidInput(
            f"This {content.kind} has about {size} tokens, so it would never fit the {ctx.config.lesson_tokens} that "
            "guidance has for lessons. Shorten it, or raise the bank's lesson_tokens."
        )
    return content.parse(content.model_dump() | ctx.defense.screened([content.model_dump(exclude={"kind"})])[0])


def tokens(lesson: Content | Lesson) -> int:
    """What it costs in a prompt."""
    return count_tokens(lesson.text + ("" if lesson.kind == "note" else lesson.topic or "")) + 5


def is_bare(lesson: Content | Lesson) -> bool:
    """Whether it means nothing without its topic, as "19:30" does."""
    return len(terms(asks.subject(lesson.text))) < 2


def stands_alone(text: str, asked: str | None) -> bool:
    """Whether an answer says what it is about, as "It is free for guests" does not. `asked` is None if unknown."""
    own = set(terms(asks.subject(text)))
    if not own or sum(term.isalpha() for term in terms(text)) < 2:
        return False
    if not own.isdisjoint(terms(asks.subject(asked or ""))):
        return True
    return (asked is None or len(own) > 2) and not lexicon.LEANS_ON_CONTEXT.match(text)


def is_cued(row: Row[Any]) -> bool:
    return bool(row.versions[0].get("cued"))


def approve(ctx: Context, conn: Connection, content: Content, origin: LessonOrigin) -> tuple[str, list[int]]:
    """Put a lesson into effect. Returns its id, and the facts that now want vectors."""
    name = next_name(ctx, conn, origin.question) if origin.question else new_id()[:10]
    now = ctx.db.now()
    twin = duplicate_of(ctx, conn, content, origin.cue)
    first = _version(content, 1, origin.by, now)
    first.update(overrules=list(origin.overrules), tags=origin.tags, cued=content.is_cued)
    identity = {"name": name, "kind": content.kind, "family": twin.family if twin else name}
    source = {"question": origin.question, "cluster": origin.cluster, "by": origin.by}
    times = {"created_at": now, "approved_at": now, "changed_at": now}
    row = ctx.add(conn, lessons, [], status="approved", versions=[first], **identity, **source, **times)
    return name, _write_fact(ctx, conn, row)


def _version(content: Content, number: int, by: str, now: datetime) -> dict[str, Any]:
    return Version(version=number, by=by, at=now, **content.model_dump(exclude={"kind"})).model_dump(mode="json")


def _write_fact(ctx: Context, conn: Connection, lesson: int) -> list[int]:
    row = conn.execute(select(lessons).where(_table.id == lesson)).one()
    facts.queue_causes(ctx, conn)  # an example is a right answer too
    if row.kind != "knowledge" or row.status != "approved":
        return []
    first, latest = row.versions[0], row.versions[-1]
    about = {"lesson": row.name, "question": row.question, "overrules": " ".join(first["overrules"])}
    metadata = {name: value for name, value in about.items() if value}
    whose: Authority | None = "app" if latest["by"] == AFTERWIT else None  # no person has stood behind it
    item = Item(content=latest["text"], context=latest["topic"], metadata=metadata, tags=first["tags"], authority=whose)
    if not (draft := writer.prepare(ctx, conn, document(row.name), [item], ctx.db.now())):
        return []
    written, new = writer.write(ctx, conn, draft)
    embedding.queue(ctx, conn, soon=False)
    ctx.cite(conn, lessons, lesson, [(documents, written)])
    return new


def duplicate_of(ctx: Context, conn: Connection, content: Content, cue: str = "") -> Row[Any] | None:
    """The row of an approved lesson that says the same."""
    bare = content.kind == "knowledge" and len(terms(asks.subject(content.text))) < 3
    for row in approved(ctx, conn, content.kind):
        latest = row.versions[-1]
        if not _same(latest["text"], content.text):
            continue
        if not bare or _same(latest["topic"] or cue_of(conn, row) or "", content.topic or cue):
            return row
    return None


def _same(one: str, other: str) -> bool:
    if _SIGNS.findall(one) != _SIGNS.findall(other):
        return False
    if squash(one) == squash(other):
        return True
    words = terms(one)
    if len(words) <= 2 or words != terms(other) or len(_NEGATION.findall(one)) != len(_NEGATION.findall(other)):
        return False
    return [figure.value for figure in figures(one)] == [figure.value for figure in figures(other)]


def approved(ctx: Context, conn: Connection, *kinds: str) -> Sequence[Row[Any]]:
    mine = select(lessons).where(_table.bank == ctx.bank, _table.status == "approved", _table.kind.in_(kinds))
    return conn.execute(mine.order_by(_table.id)).all()


def family(ctx: Context, conn: Connection, name: str) -> Sequence[Row[Any]]:
    """A lesson's row, and those of its duplicates that have its status. The first stands for them all."""
    row = conn.execute(select(lessons).where(_table.bank == ctx.bank, _table.name == name)).first()
    if not row:
        return []
    kin = select(lessons).where(_table.bank == ctx.bank, _table.family == row.family, _table.status == row.status)
    return conn.execute(kin.order_by(_table.id)).all()


def cue_of(conn: Connection, row: Row[Any]) -> str | None:
    return conn.scalar(select(cues.c.text).where(cues.c.lesson == row.id)) if is_cued(row) else None


def content_of(row: Row[Any]) -> Content:
    return Content.model_construct(kind=row.kind, **{name: row.versions[-1][name] for name in _VERSIONED})


def described(rows: Sequence[Row[Any]], asked: str | None = None) -> Lesson:
    row, *others = rows
    renamed = {"id": row.name, "question_id": row.question, "approved_by": row.by}
    derived = {"version": len(row.versions), "merged": [other.name for other in others], "asked": asked}
    derived["keywords"] = list(dict.fromkeys(word for member in rows for word in member.versions[-1]["keywords"]))
    return Lesson.model_validate(row._asdict() | content_of(row).model_dump() | renamed | derived)


def families(rows: Sequence[Row[Any]]) -> list[list[Row[Any]]]:
    grouped: dict[tuple[str, str], list[Row[Any]]] = {}
    for row in rows:
        grouped.setdefault((row.family, row.status), []).append(row)
    return list(grouped.values())


def listed(ctx: Context, conn: Connection) -> list[Lesson]:
    rows = conn.execute(select(lessons).where(_table.bank == ctx.bank).order_by(_table.id)).all()
    return [described(kin, cue_of(conn, kin[0])) for kin in families(rows)]


def edit(ctx: Context, conn: Connection, rows: Sequence[Row[Any]], asked: LessonEdit) -> list[int]:
    """A new version. Duplicates take its text, and its condition too if that was changed."""
    shown = described(rows)
    changes = {
        name: value for name, value in asked.changes().items() if (value or None) != (getattr(shown, name) or None)
    }
    history = rows[0].versions
    restored = {}
    if asked.version is not None:
        if not 1 <= asked.version <= len(history):
            raise NotFound(f"Lesson {rows[0].name} has no version {asked.version}. Its latest is {len(history)}.")
        restored = {name: history[asked.version - 1][name] for name in _VERSIONED}
        changes = {"text": restored["text"]} | asked.changes()
    new = []
    for row in rows:
        old = content_of(row).model_dump()
        schema = Cued if is_cued(row) else Content
        content = screened(ctx, schema.parse(old | (restored if row is rows[0] else {}) | changes))
        if content.model_dump() != old:
            versions = [*row.versions, _version(content, len(row.versions) + 1, asked.by, ctx.db.now())]
            conn.execute(update(lessons).where(_table.id == row.id).values(versions=versions, changed_at=ctx.db.now()))
            new += _write_fact(ctx, conn, row.id)
    return new


def retire(ctx: Context, conn: Connection, rows: Sequence[Row[Any]]) -> None:
    for row in (lesson for lesson in rows if lesson.status == "approved"):
        conn.execute(update(lessons).where(_table.id == row.id).values(status="retired", retired_at=ctx.db.now()))
        held = update(questions).where(questions.c.bank == ctx.bank, questions.c.held_by == row.name)
        conn.execute(held.values(held_by=None, held_at=None))
        provenance.forget_sources(conn, lessons, row.id)  # it stays on record
        ctx.remove(conn, documents, conn.scalars(facts.document_ids(ctx, document(row.name))))
        facts.queue_causes(ctx, conn)


def reinstate(ctx: Context, conn: Connection, rows: Sequence[Row[Any]], by: str) -> list[int]:
    new = []
    for row in (lesson for lesson in rows if lesson.status == "retired"):
        now = ctx.db.now()
        again = {"status": "approved", "approved_at": now, "changed_at": now, "retired_at": None, "by": by}
        conn.execute(update(lessons).where(_table.id == row.id).values(again))
        new += _write_fact(ctx, conn, row.id)
    return new


def taught_by(ctx: Context, conn: Connection, question: str) -> Sequence[Row[Any]]:
    return conn.execute(select(lessons).where(_table.bank == ctx.bank, _table.question == question)).all()


def document(lesson: str) -> str:
    return f"lesson-{lesson}"


def watch_effect(ctx: Context, conn: Connection, lesson: str) -> None:
    ctx.enqueue(conn, "effect", lesson, delay=2, priority=100)
