"""The faults that the owner has settled: by a lesson, or by upholding or correcting a finding or the gate."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Any

from sqlalchemy import Connection, Row, func, select

from afterwit.context import Context
from afterwit.gate import wording as gate_wording
from afterwit.gate.result import GateResult
from afterwit.judge.claims import claims
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lessons import AFTERWIT, Lesson
from afterwit.records import digest
from afterwit.review.result import TOPIC, Found
from afterwit.store import schema
from afterwit.store.database import Memo
from afterwit.store.schema import cues, findings, marks, traces, verdicts
from afterwit.text import lexicon
from afterwit.text.figures import squash
from afterwit.text.unicode import plain

_MARK = "mark-"  # starts the name of one that is no lesson
_MOST_LESSONS = 500  # the latest
_MOST_MARKS = 200
_MEMBERS = 10  # of a lesson's cluster are read for what the app used to say
_WRONG_ANSWERS = 3
WRONG_FACTS = ("fact_error", "unsupported")
_LOADED = Memo[int, tuple[object, list["Settled"]]]()  # by bank, with the state that they are of


@dataclass(frozen=True)
class Settled:
    """Since `at`, a question like `asked` should get the `right` answer and no `wrong` one. Any of them may be unknown.

    It may be about a `rule` of the owner's instead, or about the behaviour that a lesson's `clusters` hold.
    """

    name: str
    at: datetime
    asked: str = ""
    right: str = ""
    wrong: tuple[str, ...] = ()
    rule: str = ""
    lesson: Lesson | None = None
    clusters: tuple[int, ...] = ()

    @property
    def about(self) -> str:
        """Its question with an answer. Empty if it is about no topic."""
        answer = self.right or next(iter(self.wrong), "")
        return f"{self.asked} {answer}".strip()[:1000] if answer else ""


def is_mark(name: str) -> bool:
    return name.startswith(_MARK)


def named(ctx: Context, conn: Connection, name: str) -> Settled | None:
    return next((fault for fault in of_bank(ctx, conn) if fault.name == name), None)


def of_bank(ctx: Context, conn: Connection) -> list[Settled]:
    state = _state(ctx, conn)
    loaded_state, loaded = _LOADED.of(ctx.db).get(ctx.bank, (None, []))
    if loaded_state != state:
        marked = sorted([*_of_findings(ctx, conn), *_of_rejections(ctx, conn)], key=lambda fault: fault.at)
        # Where the same words were marked again and again, the first mark stands for them all.
        first = {(fault.rule, squash(" ".join(fault.wrong) or fault.right)): fault for fault in reversed(marked)}
        loaded = [*_of_lessons(ctx, conn), *first.values()]
        _LOADED.of(ctx.db)[ctx.bank] = state, loaded
    return loaded


def _state(ctx: Context, conn: Connection) -> object:
    taught = schema.lessons.c
    summaries = [
        select(func.count(), func.max(taught.changed_at)).where(taught.bank == ctx.bank, taught.status == "approved"),
        select(func.count(), func.max(cues.c.id)).where(cues.c.bank == ctx.bank),
        select(func.count(), func.max(marks.c.id)).where(marks.c.bank == ctx.bank),
        select(func.count(), func.max(verdicts.c.marked_at)).where(
            verdicts.c.bank == ctx.bank, verdicts.c.marked_at.is_not(None)
        ),
    ]
    return [tuple(conn.execute(summary).one()) for summary in summaries]


def _of_lessons(ctx: Context, conn: Connection) -> Iterator[Settled]:
    approved = lessons.approved(ctx, conn, "knowledge", "note", "example", "route")
    for rows in lessons.families(approved)[-_MOST_LESSONS:]:
        lesson = lessons.described(rows, lessons.cue_of(conn, rows[0]))
        if all(row.by == AFTERWIT for row in rows):
            continue
        clusters = tuple(row.cluster for row in rows if row.cluster)
        right = lesson.text if lesson.kind in ("knowledge", "example") else ""
        wrong = _said_before(conn, clusters, rows[-1].created_at)
        asked = lesson.asked or lesson.topic or ""
        yield Settled(lesson.id, _in_effect_since(rows[0]), asked, right, wrong, lesson=lesson, clusters=clusters)


def _in_effect_since(row: Row[Any]) -> datetime:
    """A new text starts afresh, and a new topic does not."""
    *_, first = takewhile(lambda version: version["text"] == row.versions[-1]["text"], reversed(row.versions))
    approved_at: datetime = row.approved_at
    return max(approved_at, datetime.fromisoformat(first["at"]))


def _said_before(conn: Connection, clusters: tuple[int, ...], approved_at: datetime) -> tuple[str, ...]:
    earlier = select(findings.c.body).where(findings.c.cluster.in_(clusters), findings.c.time < approved_at)
    members = map(Found.model_validate, conn.scalars(earlier.order_by(findings.c.id).limit(_MEMBERS)))
    return tuple(dict.fromkeys(filter(None, map(_wrong_words, members))))[:_WRONG_ANSWERS]


def _wrong_words(found: Found) -> str:
    """Nothing for a refusal, which makes no claim."""
    words = found.finding.quote if found.finding.type in WRONG_FACTS else found.answer
    is_refusal = found.kind == "knowledge_gap" or lexicon.REFUSAL.search(plain(words))
    return "" if found.cause not in (TOPIC, None) or is_refusal else words[:500]


def _of_findings(ctx: Context, conn: Connection) -> Iterator[Settled]:
    of_run = (traces.c.name.label("run"), traces.c.body["input"].as_string().label("input"))
    upheld = select(marks, *of_run).join(traces, traces.c.id == marks.c.trace).where(marks.c.bank == ctx.bank)
    for mark in conn.execute(upheld.where(marks.c.holds).order_by(marks.c.id.desc()).limit(_MOST_MARKS)).all():
        name = _MARK + digest(mark.run, mark.finding)[:10]
        bodies = conn.scalars(select(findings.c.body).where(findings.c.trace == mark.trace)).all()
        found = next((found for found in map(Found.model_validate, bodies) if found.finding.id == mark.finding), None)
        if mark.quote:  # a reported miss, which is a finding only once its run has been reviewed again
            asked = found.asked if found else mark.input or ""
            yield Settled(name, mark.marked_at, asked, mark.correction or "", (mark.quote,))
        elif found and found.kind == "broken_rule":
            yield Settled(name, mark.marked_at, rule=found.details["rule"])
        elif found and found.cause in (TOPIC, None) and (mark.correction or mark.type in WRONG_FACTS):
            evidence = found.finding.evidence if found.kind == "fact_error" else None
            wrong = tuple(filter(None, [_wrong_words(found)]))
            yield Settled(name, mark.marked_at, found.asked, mark.correction or evidence or "", wrong)


def _of_rejections(ctx: Context, conn: Connection) -> Iterator[Settled]:
    """Not those that rest on one user's own records, which say nothing of another's."""
    upheld = select(verdicts).where(verdicts.c.bank == ctx.bank, verdicts.c.marked_at.is_not(None))
    shared = upheld.where(verdicts.c.reason_holds, ~verdicts.c.private)
    for row in conn.execute(shared.order_by(verdicts.c.marked_at.desc()).limit(_MOST_MARKS)).all():
        name, result = _MARK + row.rejection, GateResult.model_validate(row.result)
        of_fact = [span for span in result.spans if span.kind != "policy"]
        of_rule = [span.evidence for span in result.spans if span.source == gate_wording.RULE and span.evidence]
        if of_fact:
            faulted = (claim for span in of_fact for claim in claims(row.draft) if claim.overlaps(span.start, span.end))
            evidence = next((span.evidence for span in of_fact if span.kind == "contradicted"), None)
            right = result.revision if row.revision_better else evidence
            wrong = tuple(dict.fromkeys(claim.text for claim in faulted))[:_WRONG_ANSWERS]
            yield Settled(name, row.marked_at, row.question[:1000], right or "", wrong)
        elif of_rule:
            yield Settled(name, row.marked_at, rule=of_rule[0])
