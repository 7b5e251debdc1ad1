"""What an answer should have been, where that is known."""

from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.judge.references import words
from afterwit.review import marks, settled
from afterwit.review.checks import expected
from afterwit.review.result import Found
from afterwit.review.timeline import Event, Timeline
from afterwit.store import schema
from afterwit.text import asks


def of(ctx: Context, conn: Connection, run: Timeline, answer: Event, findings: list[Found]) -> str:
    """A person's correction, or the run's expected answer, or the owner's answer to its question."""
    return _correction(conn, run, answer) or _expected(run, answer) or _taught(ctx, conn, run, answer, findings)


def _correction(conn: Connection, run: Timeline, answer: Event) -> str:
    table = schema.marks.c
    corrected = select(table.step, table.correction).where(table.trace == run.stored.row, table.correction.is_not(None))
    latest = conn.execute(corrected.order_by(table.id.desc())).all()
    return next((mark.correction for mark in latest if marks.answer_at(run, mark.step) is answer), "")


def _expected(run: Timeline, answer: Event) -> str:
    """The letter of an option is on no page."""
    if answer is not run.held_answer or expected.option_letter(run.trace.expected):
        return ""
    return expected.accepted(run.trace.expected)[0]


def _taught(ctx: Context, conn: Connection, run: Timeline, answer: Event, findings: list[Found]) -> str:
    """The answer to its cluster's question, or to one in the same words, or the one that it went against."""
    lessons = [fault for fault in reversed(settled.of_bank(ctx, conn)) if fault.lesson and fault.right]
    if not lessons:
        return ""
    table = schema.findings.c
    rows = conn.execute(select(table.cluster, table.body).where(table.trace == run.stored.row)).all()
    clusters = {row.cluster for row in rows if row.body["asked"] == answer.asked[:1000]}
    went_against = [found.finding.evidence for found in findings if found.source == "answer"]
    of_cluster = (lesson for lesson in lessons if clusters.intersection(lesson.clusters))
    of_words = (lesson for lesson in lessons if _asks_the_same(lesson.asked, answer.asked))
    of_evidence = (lesson for lesson in lessons if any(quote and quote in lesson.right for quote in went_against))
    lesson = next(of_cluster, None) or next(of_words, None) or next(of_evidence, None)
    return lesson.right if lesson else ""


def _asks_the_same(one: str, other: str) -> bool:
    subject = words(one)
    return bool(subject) and subject == words(other) and asks.exact_aspect(one) == asks.exact_aspect(other)
