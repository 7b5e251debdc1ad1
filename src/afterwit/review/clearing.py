"""When the owner answers that the app was right, the runs that said so lose that fault. Undoing it gives it back."""

from typing import Any

from sqlalchemy import Connection, Row, select

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.inbox.records import APP_WAS_RIGHT
from afterwit.judge import comparer, rivals
from afterwit.judge.claims import all_agree, claims
from afterwit.judge.comparer import Said
from afterwit.judge.outcomes import Outcome
from afterwit.review import retention
from afterwit.review.result import Found
from afterwit.store import provenance, schema
from afterwit.store.jobs import Job
from afterwit.store.portions import Portion
from afterwit.store.schema import findings, marks, traces
from afterwit.text.figures import figures, squash
from afterwit.traces import storage


def run(ctx: Context, job: Job) -> None:
    """Its subject is the question's id."""
    with ctx.read() as conn:
        question = conn.execute(select(schema.questions).where(schema.questions.c.name == job.subject)).first()
        answer = questions.answer_of(question) if question else None
        is_cleared = bool(answer and answer.option == APP_WAS_RIGHT)
        cluster = questions.cluster_of(question.subject) if question and is_cleared else None
        members = conn.execute(select(findings).where(findings.c.cluster == cluster)).all() if cluster else []
        marked = conn.execute(select(marks.c.id, marks.c.trace).where(marks.c.question == job.subject)).all()
    if question and answer and is_cleared:
        _clear(ctx, job, question, [row for row in members if _says(ctx, row, answer.text or "")])
        return
    portion = Portion()
    for rows in portion.of(marked):
        with job.step({"runs": len(rows)}) as conn, portion.timed():
            ctx.remove(conn, marks, [row.id for row in rows])
            for trace in {row.trace for row in rows}:
                storage.reopen(ctx, conn, trace)


def _says(ctx: Context, row: Row[Any], right: str) -> bool:
    """A cluster may hold other answers to its question too, and those are as wrong as ever."""
    found = Found.model_validate(row.body)
    said = found.answer if found.finding.is_symptom else found.finding.quote
    stated = [claim.text for claim in claims(said) if claim.text not in found.fleeting]
    if stated and all(squash(sentence) in squash(right) for sentence in stated):
        return True
    model = ctx.comparer.get()
    if not (model and stated and all_agree(figures(said), figures(f"{right} {found.asked}"))):
        return False
    [chances] = comparer.read(model, [(Said(found.asked, right), Said(found.asked, " ".join(stated)))])
    return bool(chances[Outcome.SUPPORTED] >= rivals.LIKELY)


def _clear(ctx: Context, job: Job, question: Row[Any], cleared: list[Row[Any]]) -> None:
    with job.step({}) as conn:
        retention.keep_quotes(ctx, conn, schema.lessons.c.question == question.name)
        in_cluster = findings.c.cluster == questions.cluster_of(question.subject)
        if runs := conn.scalars(select(findings.c.trace).where(in_cluster)).all():
            questions.stand_alone(ctx, conn, question, runs)
    portion = Portion()
    for rows in portion.of(cleared):
        with job.step({"findings": len(rows)}) as conn, portion.timed():
            for row in rows:
                _mark(ctx, conn, row, question.name)


def _mark(ctx: Context, conn: Connection, row: Row[Any], question: str) -> None:
    """A person's own mark on this very finding stands."""
    finding = Found.model_validate(row.body).finding
    earlier = select(marks.c.id).where(marks.c.trace == row.trace, marks.c.finding == finding.id)
    if provenance.all_exist(conn, traces, [row.trace]) and not conn.scalar(earlier):
        about = {"trace": row.trace, "finding": finding.id, "type": finding.type, "step": finding.step}
        ctx.add(conn, marks, [(traces, row.trace)], holds=False, marked_at=ctx.db.now(), question=question, **about)
        storage.reopen(ctx, conn, row.trace)
