"""An LLM words a topic for a bare answer. It takes effect only if code finds nothing of the user's in it."""

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from afterwit.context import Context
from afterwit.inbox import decisions, questions, topics
from afterwit.inbox.records import Choice
from afterwit.memory.guidance import cues, lessons
from afterwit.models.chat import LLMFailed
from afterwit.store.jobs import Job
from afterwit.store.schema import facts, postings, trace_terms, traces
from afterwit.text import echoes, secrets
from afterwit.text.templates import as_data, from_data, render
from afterwit.text.tokens import terms

_USERS = 3  # a word that so many users have used is nobody's own
_LOOKED_AT = 200  # runs


class Worded(BaseModel):
    topic: str


def run(ctx: Context, job: Job) -> None:
    with ctx.read() as conn:
        lesson = topics.lesson_of(ctx, conn, job.subject)
        cue = cues.of(conn, lesson.id) if lesson else None
    if not lesson or not cue:
        return
    text = lesson.versions[-1]["text"]
    try:
        topic = worded(ctx, cue.text, text)
    except LLMFailed:
        return  # the owner has been asked already
    if not topic:
        return
    with job.commit() as conn:
        asked = questions.about(ctx, conn, questions.TOPIC + lesson.name)
        if not asked or asked.answer or cues.of(conn, lesson.id) != cue:
            return
        topics.pose(ctx, conn, lesson, cue, {topics.REWORDED: topic})
        if is_nobodys(ctx, conn, topic, cue.text, text):
            choice = Choice(option=topics.REWORDED, by=lessons.AFTERWIT)
            decisions.apply(ctx, conn, questions.about(ctx, conn, asked.subject), choice)


def worded(ctx: Context, asked: str, answer: str) -> str | None:
    """A general question that the answer settles, if the LLM gives a usable one."""
    case = f"<question>{as_data(asked[:2000])}</question>\n<answer>{as_data(answer[:1000])}</answer>"
    reply = ctx.chat().ask("reviewer", Worded, render("inbox/topic_writer.jinja"), case, max_tokens=200)
    topic = from_data(reply.topic).strip()
    return topic if 0 < len(topic) <= 200 and not secrets.find(topic) else None


def is_nobodys(ctx: Context, conn: Connection, topic: str, asked: str, answer: str) -> bool:
    theirs = echoes.own_terms(asked, terms(answer)).intersection(terms(topic))
    return not echoes.has_names(topic, asked) and all(_is_public(ctx, conn, term) for term in theirs)


def _is_public(ctx: Context, conn: Connection, term: str) -> bool:
    """Whether the owner has written it, or several users have."""
    written = select(facts.c.id).join(postings).where(postings.c.bank == ctx.bank, postings.c.term == term)
    if conn.scalar(written.where(facts.c.authority == "owner", ~facts.c.private, facts.c.cue.is_(None)).limit(1)):
        return True
    used = select(traces.c.user).join(trace_terms).where(trace_terms.c.bank == ctx.bank, trace_terms.c.term == term)
    users = used.limit(_LOOKED_AT).subquery()
    return conn.execute(select(func.count(users.c.user.distinct()))).scalar_one() >= _USERS
