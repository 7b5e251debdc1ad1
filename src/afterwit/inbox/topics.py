"""Keeps a lesson that came from a user's question matched, and gets it a topic that holds nothing of theirs."""

from typing import Any

from sqlalchemy import Connection, Row, select

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.inbox.questions import TOPIC
from afterwit.inbox.records import DISMISS, MANUAL, Body, Choice, Option, Quote
from afterwit.inbox.wording import say
from afterwit.memory.guidance import cues, lessons
from afterwit.memory.guidance.lessons import LessonEdit
from afterwit.store import provenance, schema
from afterwit.store.jobs import Job
from afterwit.store.provenance import Source
from afterwit.store.schema import findings
from afterwit.text.entities import entities
from afterwit.text.tokens import terms
from afterwit.text.unicode import language, shorten
from afterwit.traces import storage

ASKED, REWORDED = "asked", "reworded"  # the keys of options
_MEMBERS = 30  # by which a cluster is described


def lesson_of(ctx: Context, conn: Connection, name: str) -> Row[Any] | None:
    """The row of this very lesson, and not of its duplicates. `name` may be its topic's question's subject."""
    named = (schema.lessons.c.bank == ctx.bank, schema.lessons.c.name == name.removeprefix(TOPIC))
    return conn.execute(select(schema.lessons).where(*named)).first()


def settle(ctx: Context, conn: Connection, name: str) -> list[int]:
    """After any change to a lesson or to its cue. Returns the facts that now want vectors."""
    lesson = lesson_of(ctx, conn, name)
    if not lesson or not lessons.is_cued(lesson):
        return []
    cue = cues.of(conn, lesson.id)
    if lesson.versions[-1]["topic"]:
        ctx.remove(conn, schema.cues, [cue.id] if cue else [])
        cue = None
    elif not cue:
        cue = _new_cue(ctx, conn, lesson)
    changed = cues.index(ctx, conn, lesson, cue.text if cue else None)
    _ask(ctx, conn, lesson, cue)
    return changed


def _new_cue(ctx: Context, conn: Connection, lesson: Row[Any]) -> Any:
    """From its question as that now stands, which is from those of its users who are left."""
    asked = conn.execute(select(schema.questions).where(schema.questions.c.name == lesson.question)).first()
    body = questions.body_of(asked) if asked and questions.is_from_runs(asked) else None
    if asked and body and body.topic and (sources := _askers(ctx, conn, asked, body)):
        cues.add(ctx, conn, lesson.id, body.topic, sources)
    return cues.of(conn, lesson.id)


def _askers(ctx: Context, conn: Connection, asked: Row[Any], body: Body) -> list[Source]:
    if cluster := questions.cluster_of(asked.subject):
        members = select(findings.c.trace, findings.c.body).where(findings.c.cluster == cluster).order_by(findings.c.id)
        askings = [(row.trace, row.body["asked"]) for row in conn.execute(members.limit(_MEMBERS))]
    else:
        runs = (storage.find(ctx, conn, quote.trace_id or "") for quote in body.quotes)
        askings = [(run.row, "") for run in runs if run]
    words = set(terms(body.topic or ""))
    theirs = {trace for trace, text in askings if words.issubset(terms(text))} or {trace for trace, _ in askings}
    sources = [source for trace in theirs for source in provenance.of_run(conn, trace)]
    return sources or provenance.named_by(conn, schema.questions, asked.id, *provenance.NAMED)  # its runs have expired


def _needs_topic(lesson: Row[Any], cue: Row[Any] | None, was_asked: bool) -> bool:
    now = lesson.versions[-1]
    if lesson.status != "approved" or now["topic"]:
        return False
    if lesson.kind == "knowledge":
        erased_cue = "" if was_asked else None
        return now["by"] != lessons.AFTERWIT and not lessons.stands_alone(now["text"], cue.text if cue else erased_cue)
    return lesson.kind == "example" or not (cue or now["keywords"])


def _ask(ctx: Context, conn: Connection, lesson: Row[Any], cue: Row[Any] | None) -> None:
    subject = TOPIC + lesson.name
    asked = questions.about(ctx, conn, subject)
    answer = asked.answer if asked else None
    if _needs_topic(lesson, cue, bool(asked)):
        # Its topic has been taken away again, or the cue that the owner was content with has been erased.
        if answer and (answer["option"] != DISMISS or not cue):
            questions.change(conn, asked, status="open", answer=None, answered_at=None)
        pose(ctx, conn, lesson, cue, {})
        if cue and not asked and ctx.settings.llm_for("reviewer"):
            ctx.enqueue(conn, "reword", lesson.name, priority=50)
    elif answer and lesson.versions[-1]["topic"]:  # it stays, to be undone, without the words that it was asked in
        option = answer["option"]
        pose(ctx, conn, lesson, None, {option: answer["text"]} if option in (ASKED, REWORDED) else {})
    else:
        questions.withdraw(ctx, conn, subject)


def pose(ctx: Context, conn: Connection, lesson: Row[Any], cue: Row[Any] | None, wordings: dict[str, str]) -> None:
    """`wordings` are offered beside the cue's own. That is not, if it plainly holds something of its user's."""
    text = lesson.versions[-1]["text"]
    spoken = language(f"{cue.text if cue else ''} {text}")
    if cue and "…" not in cue.text and not entities(cue.text):
        wordings = wordings | {ASKED: cue.text}
    effect, dismiss_effect = (say("topic", name, spoken) for name in ("effect", "dismiss_effect"))
    options = []
    for key, wording in wordings.items():
        options.append(Option(key=key, label=say("topic", key, spoken, text=wording), text=wording, effect=effect))
    options.append(Option(key=DISMISS, label=say("topic", DISMISS, spoken), effect=dismiss_effect))
    options.append(Option(key=MANUAL, label=say("topic", MANUAL, spoken), effect=effect, manual=True))
    quotes = [Quote(asked=cue.text, quote=shorten(text, 300))] if cue else []
    asking = say("topic", "ask", spoken, text=shorten(text, 200))
    body = Body(text=asking, options=options, topic=cue.text if cue else None, quotes=quotes)
    sources: list[Source] = [(schema.lessons, lesson.id)]
    if cue:
        sources.append((schema.cues, cue.id))
    questions.pose(ctx, conn, TOPIC + lesson.name, body, 1, *sources, kind="topic")


def meant(ctx: Context, conn: Connection, asked: Row[Any], choice: Choice) -> Choice:
    """The answer itself, typed once more, is no topic. It changes nothing, as any repeated answer does."""
    lesson = lesson_of(ctx, conn, asked.subject)
    is_repeated = lesson and choice.option == MANUAL and choice.text == lesson.versions[-1]["text"]
    return Choice(option=DISMISS, by=choice.by) if is_repeated else choice


def give(ctx: Context, conn: Connection, asked: Row[Any], topic: str, by: str) -> list[int]:
    """An answer to a topic's question, or with an empty `topic` its undoing. `settle` must follow."""
    if not (lesson := lesson_of(ctx, conn, asked.subject)):
        return []
    # The lesson is no less a person's for being given its topic by a model.
    author = lesson.versions[-1]["by"] if by == lessons.AFTERWIT else by
    return lessons.edit(ctx, conn, [lesson], LessonEdit.parse({"topic": topic, "by": author}))


def run(ctx: Context, job: Job) -> None:
    """For the lessons of an earlier format, whose topics have just become cues."""
    with job.commit() as conn:
        for name in conn.scalars(select(schema.lessons.c.name).where(schema.lessons.c.bank == ctx.bank)).all():
            settle(ctx, conn, name)
