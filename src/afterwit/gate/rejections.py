"""The gate's rejections, a person's word on each, and what that teaches."""

from datetime import datetime
from typing import Any, Self

from pydantic import model_validator
from sqlalchemy import Connection, Row, func, select, update

from afterwit.context import Context
from afterwit.errors import InvalidInput, NotFound
from afterwit.gate import precedents, wording
from afterwit.gate.draft_evidence import evidence_for, topic
from afterwit.gate.personal_data import is_own_answer, is_own_passage
from afterwit.gate.result import SETTING, Draft, GateResult, Span, Status, Verdict
from afterwit.gate.reviewer import Example
from afterwit.inbox import questions
from afterwit.inbox.examples import propose_example
from afterwit.inbox.records import Quote
from afterwit.judge.precedents import EVASION, FACT, Precedent
from afterwit.records import Input, Page, Paged, Result
from afterwit.store.postings import numbers
from afterwit.store.schema import verdicts
from afterwit.text import echoes, reasoning, secrets
from afterwit.text.entities import entities
from afterwit.text.tokens import terms
from afterwit.text.unicode import shorten
from afterwit.traces import storage
from afterwit.traces.record import Trace

_RECENT = 100  # marks among which examples are sought
_MOST_EXAMPLES = 3
_ENDS = 5000  # characters that are read from each end of what a user said
_table = verdicts.c
_HAS_REVISION = func.coalesce(_table.result["revision"].as_string(), "") != ""
_IS_HALF_MARKED = _table.reason_holds.is_(True) & _table.revision_better.is_(None) & _HAS_REVISION
_IS_MARKED = _table.marked_at.is_not(None) & ~_IS_HALF_MARKED


class Rejection(Result):
    """A draft in which the gate found a fault. `reason_holds` and `revision_better` are a person's marks."""

    id: str
    trace_id: str
    question: str
    draft: str
    status: Status
    verdict: Verdict
    reason: str
    spans: list[Span]
    revision: str | None
    reason_holds: bool | None
    revision_better: bool | None
    created_at: datetime


class RejectionFilter(Paged):
    marked: bool | None = None


class RejectionMark(Input):
    reason_holds: bool
    revision_better: bool | None = None

    @model_validator(mode="after")
    def _reason_first(self) -> Self:
        if self.revision_better and not self.reason_holds:
            raise ValueError("a revision can be better only if the reason holds")
        return self


def _described(row: Row[Any]) -> Rejection:
    return Rejection.model_validate(row.result | row._asdict() | {"id": row.rejection})


def page(ctx: Context, asked: RejectionFilter) -> Page[Rejection]:
    """The latest first."""
    where = [_table.bank == ctx.bank, _table.rejection.is_not(None)]
    if asked.marked is not None:
        where.append(_IS_MARKED if asked.marked else ~_IS_MARKED)
    with ctx.read() as conn:
        ids = numbers(conn, _table.id, *where)[::-1]
        rows = conn.execute(select(verdicts).where(_table.id.in_(ids[asked.part].tolist())).order_by(_table.id.desc()))
        return asked.page(list(map(_described, rows)), len(ids))


def _row(ctx: Context, conn: Connection, name: str) -> Row[Any]:
    row = conn.execute(select(verdicts).where(_table.bank == ctx.bank, _table.rejection == name)).first()
    if not row:
        raise NotFound(f"There is no rejection {name!r}.")
    return row


def get(ctx: Context, name: str) -> Rejection:
    with ctx.read() as conn:
        return _described(_row(ctx, conn, name))


def mark(ctx: Context, name: str, given: RejectionMark | None) -> Rejection:
    """With none, its mark is taken back. While its reason holds, what was said of its revision stands."""
    taught = _taught(ctx, name, given.reason_holds) if given else []
    values = given.model_dump() if given else dict.fromkeys(RejectionMark.model_fields)
    if given and given.reason_holds and given.revision_better is None:
        del values["revision_better"]
    with ctx.write() as conn:
        marked = update(verdicts).where(_table.id == _row(ctx, conn, name).id)
        row = conn.execute(marked.values(**values, marked_at=ctx.db.now() if given else None).returning(verdicts)).one()
        if row.revision_better is not None and not row.result["revision"]:
            raise InvalidInput(f"Rejection {name} has no revision to judge.")
        precedents.keep(ctx, conn, name, taught, (verdicts, row.id))
        if not row.reason_holds and row.digest:
            conn.execute(update(verdicts).where(_table.bank == ctx.bank, _table.digest == row.digest).values(digest=""))
        _propose(ctx, conn, row)
        if trace := storage.find(ctx, conn, row.trace):
            storage.reopen(ctx, conn, trace.row)
    return _described(row)


def _taught(ctx: Context, name: str, holds: bool) -> list[Precedent]:
    """Banned words, patterns and credentials are the owner's settings, which no mark changes."""
    with ctx.read() as conn:
        row = _row(ctx, conn, name)
        run = storage.find(ctx, conn, row.trace)
    result = GateResult.model_validate(row.result)
    faults = []
    for span in result.spans:
        if span.kind != "policy":
            faults.append((FACT, span.start, span.end))
        elif span.source == wording.RULE and span.evidence:
            faults.append((span.evidence, span.start, span.end))
    if result.verdict == "off_topic" and not holds:
        faults.append((EVASION, 0, 0))
    setting = run.trace.model_dump(include=SETTING) if run else {}
    draft = Draft.parse({"question": row.question, "draft": row.draft, "trace_id": row.trace, **setting})
    evidence, _ = evidence_for(ctx, draft, ctx.encoder.get())
    about = topic(draft.question, draft.history)
    return list(precedents.from_mark(ctx, reasoning.blanked(row.draft), about, evidence, faults, holds=holds))


def _may_share(row: Row[Any]) -> bool:
    """An example is seen in other users' calls."""
    shown = " ".join([row.question, row.draft, row.result["reason"], row.result["revision"] or ""])
    passages = (span["evidence"] or "" for span in row.result["spans"] if span["source"] == "context")
    if row.private or secrets.find(shown) or is_own_answer(row.question, row.result["revision"] or row.draft):
        return False
    return not any(is_own_passage(row.question, passage) for passage in passages)


def _propose(ctx: Context, conn: Connection, row: Row[Any]) -> None:
    """A better revision is a candidate for an `example` lesson. Only an answer in the inbox makes it one."""
    subject = f"example:{row.id}"
    if row.revision_better and row.question.strip() and _may_share(row):
        wrong = Quote(trace_id=row.trace, asked=row.question, quote=row.draft)
        propose_example(ctx, conn, subject, wrong, row.result["revision"], (verdicts, row.id))
    else:
        questions.withdraw(ctx, conn, subject)


def examples(ctx: Context, question: str) -> list[Example]:
    """For the reviewer: of the latest that were marked, those whose questions are most like this one."""
    marked = select(verdicts).where(_table.bank == ctx.bank, _table.marked_at.is_not(None), ~_table.private)
    wanted = set(terms(question))
    chosen = []
    with ctx.read() as conn:
        rows = conn.execute(marked.order_by(_table.marked_at.desc()).limit(_RECENT)).all()
        for row in sorted(rows, key=lambda row: -len(wanted.intersection(terms(row.question)))):
            result = GateResult.model_validate(row.result)
            if result.verdict != "policy" and _may_share(row) and (run := storage.find(ctx, conn, row.trace)):
                chosen.append(_example(row, result, run.trace))
            if len(chosen) == _MOST_EXAMPLES:
                break
    return chosen


def _example(row: Row[Any], result: GateResult, trace: Trace) -> Example:
    """It goes into other users' calls, so it loses each word of its user's that the owner has not written too."""
    earlier = "\n".join(message.content for message in trace.history if message.role == "user")
    users = f"{row.question[:_ENDS]}\n{row.question[-_ENDS:]}\n{earlier[:_ENDS]}\n{earlier[-_ENDS:]}"
    owners = " ".join(span.evidence or "" for span in result.spans if span.source in ("owner", "answer"))
    names = " ".join([*entities(users), trace.user or ""])
    private = echoes.own_terms(users, terms(owners)) | set(terms(names))
    shown = (row.question, result.spans[0].text if result.spans else row.draft, result.reason)
    question, quote, reason = (shorten(echoes.masked(text[:400], private), 200) for text in shown)
    return Example(question, quote, reason, row.reason_holds)
