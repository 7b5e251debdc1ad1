"""The tests that come from one run each: a correction, a confirmed rejection, or a right answer in the owner's log."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, func, select

from afterwit.context import Context
from afterwit.gate import wording as gate_wording
from afterwit.gate.result import GateResult
from afterwit.memory.guidance import lessons
from afterwit.review import marks, sharing
from afterwit.review.result import FROM_APP, FROM_OWNER, Finding, Review
from afterwit.review.timeline import Timeline
from afterwit.store import schema
from afterwit.store.schema import facts, provenance, questions, reviews, traces, verdicts
from afterwit.suite.drafts import LONGEST_DEMAND, Asked, Draft, name_of
from afterwit.suite.from_lessons import CHECKABLE, STATED, UNWANTED_CALLS
from afterwit.suite.records import Demands
from afterwit.text.unicode import shorten
from afterwit.traces import storage


def _taught(ctx: Context, conn: Connection) -> set[str]:
    """The subjects of the questions whose lessons are in effect. Such a lesson has the test."""
    approved = lessons.approved(ctx, conn, "example")
    named = select(questions.c.subject).where(questions.c.name.in_([row.question for row in approved]))
    return set(conn.scalars(named))


def corrections(ctx: Context, conn: Connection) -> Iterator[Draft]:
    """Of findings that a person upheld or reported."""
    table = schema.marks.c
    upheld = select(schema.marks, reviews.c.result, reviews.c.id.label("review")).where(
        table.bank == ctx.bank, table.holds
    )
    taught = _taught(ctx, conn)
    for row in conn.execute(upheld.outerjoin(reviews, reviews.c.trace == table.trace).order_by(table.id)).all():
        stored = storage.by_row(conn, row.trace)
        if not stored or f"correction:{row.trace}:{row.finding}" in taught:
            continue
        run = Timeline(stored)
        finding = _finding(row)
        answer = marks.answer_at(run, row.step)
        wrong = [finding.quote] if finding.type in STATED else []
        asked = Asked.at(run, answer, wrong) if answer else None
        if not (answer and asked):
            continue
        quoted = [] if row.correction else _facts_quoted(conn, row.review, finding.evidence)
        in_references = any(
            (finding.evidence or "\0") in text for text in (stored.trace.system_prompt, *asked.asking.context)
        )
        right = row.correction or (
            finding.evidence if finding.type == "fact_error" and (quoted or in_references) else None
        )
        demands = _demands(run, finding, right)
        if asked.wrong or demands != Demands(may_refuse=True):
            about = {"may_share": sharing.may_share(run, answer, right or "")}
            origin = f"mark:{stored.id}:{row.finding}"
            yield Draft(origin, "correction", demands, row.marked_at, asked, facts=quoted, about=about)


def _finding(mark: Row[Any]) -> Finding:
    reviewed = Review.model_validate(mark.result).findings if mark.result else []
    bare = Finding(type=mark.type, severity="high", description="", step=mark.step, quote=mark.quote or "")
    return next((finding for finding in reviewed if finding.id == mark.finding), bare)


def _facts_quoted(conn: Connection, review: int | None, evidence: str | None) -> list[int]:
    """The owner's, among those that a review read."""
    of_review = (
        provenance.c.kind == reviews.name,
        provenance.c.record == review,
        provenance.c.source_kind == facts.name,
    )
    read = [int(source) for source in conn.scalars(select(provenance.c.source).where(*of_review))]
    owners = select(facts.c.id, facts.c.text).where(
        facts.c.id.in_(read), facts.c.authority == "owner", ~facts.c.private
    )
    return [row.id for row in conn.execute(owners) if evidence and evidence in row.text]


def _demands(run: Timeline, finding: Finding, right: str | None) -> Demands:
    """With no right answer known, an honest refusal may be the best that the app can do."""
    called = [event.step.name for event in run.of("tool") if event.step.id == finding.step and event.step.name]
    return Demands(
        must_state=[right] if right else [],
        must_not_call=called if finding.type in UNWANTED_CALLS else [],
        must_follow=[finding.evidence] if finding.type == "broken_constraint" and finding.evidence else [],
        must_avoid=[finding.type] if finding.type in CHECKABLE else [],
        may_refuse=not right and finding.type not in ("knowledge_gap", "missed_need"),
    )


def rejections(ctx: Context, conn: Connection) -> Iterator[Draft]:
    """Of drafts that the gate rejected, where a person said that its reason holds."""
    confirmed = select(verdicts).where(
        verdicts.c.bank == ctx.bank, verdicts.c.marked_at.is_not(None), verdicts.c.reason_holds
    )
    taught = _taught(ctx, conn)
    for row in conn.execute(confirmed.order_by(verdicts.c.id)).all():
        stored = storage.find(ctx, conn, row.trace)
        if not stored or f"example:{row.id}" in taught:
            continue
        # The run's own answer may be the revision.
        as_drafted = stored.trace.model_copy(update={"input": row.question, "output": row.draft, "steps": []})
        run = Timeline(replace(stored, trace=as_drafted))
        result = GateResult.model_validate(row.result)
        asked = Asked.at(run, run.answers[-1], [span.text for span in result.spans]) if run.answers else None
        if not asked:
            continue
        settling = [
            span for span in result.spans if span.kind == "contradicted" and span.source in FROM_APP + FROM_OWNER
        ]
        right = [result.revision] if row.revision_better else [span.evidence for span in settling]
        rules = [span.evidence for span in result.spans if span.source == gate_wording.RULE]
        demands = Demands(must_state=_texts(right), must_follow=_texts(rules))
        demands.may_refuse = not demands.must_state and result.verdict != "off_topic"
        named = select(facts.c.id).where(facts.c.name.in_([span.fact_id for span in result.spans]))
        may_share = not row.private and sharing.may_share(run, run.answers[-1], " ".join(demands.must_state))
        origin = f"rejection:{row.rejection}"
        quoted = conn.scalars(named).all()
        yield Draft(origin, "rejection", demands, row.marked_at, asked, facts=quoted, about={"may_share": may_share})


def _texts(texts: list[str | None]) -> list[str]:
    return list(dict.fromkeys(shorten(text, LONGEST_DEMAND) for text in texts if text and text.strip()))[:10]


def _has_expected(ctx: Context) -> ColumnElement[bool]:
    """What an app's key calls the right answer is only the app's word."""
    return and_(traces.c.bank == ctx.bank, traces.c.writers["role of expected"].as_string() == "admin")


def state_of_expected(ctx: Context, conn: Connection) -> object:
    """Changes whenever `expected` might give something else. They may be thousands, and are slow to read."""
    totals = select(func.count(), func.sum(traces.c.id), func.sum(traces.c.version))
    return tuple(conn.execute(totals.where(_has_expected(ctx))).one())


def expected(ctx: Context, conn: Connection) -> Iterator[Draft]:
    """One for each question, from its latest run."""
    seen = set()
    latest = (
        select(traces.c.id, traces.c.time).where(_has_expected(ctx)).order_by(traces.c.time.desc(), traces.c.id.desc())
    )
    for row in conn.execute(latest).all():
        stored = storage.by_row(conn, row.id)
        if not stored or not stored.trace.expected.strip():
            continue
        run, right = Timeline(stored), shorten(stored.trace.expected, LONGEST_DEMAND)
        # A sheet of questions and right answers may hold no answer of the app's.
        last = run.held_answer or run.events[-1]
        asked = Asked.at(run, last)
        if asked and (name := name_of(asked.asking)) not in seen:
            seen.add(name)
            about = {"may_share": sharing.may_offer(run, last, right)}
            yield Draft(f"expected:{name}", "expected", Demands(must_state=[right]), row.time, asked, about=about)
