"""Makes one matter one question. The comparer reads each new cluster beside its nearest, and like ones merge.

After an answer, it also finds the open questions that the answer may cover. A bank's jobs of this kind take turns.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select, update

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.judge import comparer, pairs
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.judge.references import words
from afterwit.lessons import clusters
from afterwit.memory.guidance import lesson_match, lessons
from afterwit.review import relapses, topics
from afterwit.review.result import TOPIC, Found
from afterwit.store import provenance, schema
from afterwit.store.jobs import Job
from afterwit.store.schema import findings
from afterwit.text.tokens import terms

# Mean chances that two ask the same. A wrong merge hides a gap, and a wrong split costs a question.
SAME = 0.3
_AS_ANSWERED = 0.55  # since nobody reads what joins an answered one
_RELATED = 0.2
# Of the comparer's log odds and of the wordings' nearness, with the bias. Fitted on `questions-tune`.
_WEIGHTS = np.array([0.7, 2.9, -3.0])
_WHOLE = 200  # characters of a message that is read whole
_HOPELESS = 0.03  # on a first reading
_MOST_COMPARED = 6  # clusters
_WORDINGS = 3  # of each
_table = schema.clusters.c


@dataclass(frozen=True)
class _Matter:
    """A cluster, with its commonest wordings and its question's row."""

    row: Row[Any]
    wordings: list[str]
    question: Row[Any] | None

    @classmethod
    def of(cls, ctx: Context, conn: Connection, row: Row[Any]) -> "_Matter":
        members = (Found.model_validate(member.body) for member in clusters.members(conn, row.id))
        asked = Counter(map(_wording, members))
        question = questions.about(ctx, conn, questions.cluster_subject(row.id))
        return cls(row, [wording for wording, _ in asked.most_common(_WORDINGS)], question)

    @property
    def is_decided(self) -> bool:
        """Whether it has a lesson, or a person has answered or edited its question, which must then stay."""
        if not self.question:
            return False
        answer = questions.answer_of(self.question)
        return bool(answer and answer.is_decision) or self.question.edit is not None

    @property
    def lesson(self) -> str | None:
        """The id of the fact with which the owner answered it."""
        answer = questions.answer_of(self.question) if self.question else None
        return answer.lesson_id if answer and answer.lesson == "knowledge" else None


def _wording(found: Found) -> str:
    """What stands before a short message's one question often says what it is about."""
    is_one = len(found.asked) <= _WHOLE and len(re.findall("[?？]+", found.asked)) < 2
    return found.asked if is_one and not topics.WANTS_PERSON.search(found.asked) else topics.question(found)


def run(ctx: Context, job: Job, note_moved: Callable[[Context, Connection, Sequence[int]], None]) -> None:
    model = ctx.comparer.get()
    if not (model and model.tuned):
        return
    if "lesson" in job.payload:
        _note_covered(ctx, job, model, job.payload["lesson"])
        return
    with ctx.read() as conn:
        row = conn.execute(select(schema.clusters).where(_table.name == job.payload["cluster"])).first()
        if row and not row.terms:
            row = None  # it has lost a member, and is read again if another joins
        own = _Matter.of(ctx, conn, row) if row else None
        near = [_Matter.of(ctx, conn, other) for other in _nearest(ctx, conn, row)] if row else []
    likeness = _likeness(ctx, model, own, near) if own else []
    with job.commit() as conn:
        if own and (same := _same(own, likeness)):
            note_moved(ctx, conn, _merge(ctx, conn, own.row.id, same.row.id))
        elif own and (related := [other.lesson for chance, other in likeness if chance >= _RELATED and other.lesson]):
            _offer(ctx, conn, own, related[0])
        ctx.enqueue(conn, "watch", delay=relapses.WATCH_DELAY)


def _nearest(ctx: Context, conn: Connection, row: Row[Any]) -> list[Row[Any]]:
    topic = clusters.topic_of(row)
    others = (other for other in clusters.candidates(ctx, conn, topic) if other.id != row.id and other.terms)
    alike = [other for other in others if (other.bank, other.cause, other.model) == (ctx.bank, TOPIC, row.model)]
    return sorted(alike, key=lambda other: -topic.nearness(clusters.topic_of(other)))[:_MOST_COMPARED]


def _likeness(ctx: Context, model: Judge, own: _Matter, near: list[_Matter]) -> list[tuple[float, _Matter]]:
    """The chance that each asks the same, the likeliest first."""
    others = (other for other in near if not (own.is_decided and other.is_decided))
    chances = ((_chance(ctx, model, own.wordings, other.wordings), other) for other in others)
    return sorted(chances, key=lambda pair: -pair[0])


def _same(own: _Matter, likeness: list[tuple[float, _Matter]]) -> _Matter | None:
    margins = []
    for chance, other in likeness:
        least = _AS_ANSWERED if own.is_decided or other.is_decided else SAME
        margins.append((chance - least, other))
    margin, best = max(margins, key=lambda pair: pair[0], default=(-1, None))
    return best if margin >= 0 else None


def _offer(ctx: Context, conn: Connection, matter: _Matter, lesson: str) -> None:
    """Its question gets an earlier answer as an option, unless either has changed since it was read."""
    question = questions.about(ctx, conn, questions.cluster_subject(matter.row.id))
    holds = any(row.status == "approved" for row in lessons.family(ctx, conn, lesson))
    if holds and question and not question.answer and clusters.row_of(conn, matter.row.id):
        questions.change(conn, question, held_by=lesson)
        clusters.refresh(ctx, conn, matter.row.id)


def _chance(ctx: Context, model: Judge, own: Sequence[str], others: Sequence[str]) -> float:
    compared = [(one, other) for one in own for other in others]
    if len(compared) == 1:
        compared.append(compared[0][::-1])
    asked = [comparer.of_questions(*pair) for pair in compared]
    first = pairs.chances(model, asked[:1])[:, Outcome.SUPPORTED]
    if not first.size or first[0] < _HOPELESS:
        return 0
    read = np.clip([*first, *pairs.chances(model, asked[1:])[:, Outcome.SUPPORTED]], 1e-3, 1 - 1e-3)
    signals = np.column_stack([np.log(read / (1 - read)), _nearness(ctx, compared), np.ones(len(read))])
    return float(np.mean(1 / (1 + np.exp(-signals @ _WEIGHTS))))


def _nearness(ctx: Context, compared: list[tuple[str, str]]) -> list[float]:
    """The share of their words that each two have in common, and their cosine. With no encoder, the share twice."""
    shares = [topics.best_overlap(set(terms(one)), [set(terms(other))]) for one, other in compared]
    if not (encoder := ctx.encoder.get()):
        return [2 * share for share in shares]
    texts = list({text for pair in compared for text in pair})
    vectors = dict(zip(texts, encoder.encode(texts), strict=True))
    return [share + float(vectors[one] @ vectors[other]) for share, (one, other) in zip(shares, compared, strict=True)]


def _merge(ctx: Context, conn: Connection, *both: int) -> list[int]:
    """Into the decided one, or else the older, whose question the owner may have open. Returns the runs that move."""
    rows = filter(None, (clusters.row_of(conn, cluster) for cluster in both))
    matters = sorted((_Matter.of(ctx, conn, row) for row in rows), key=lambda one: (not one.is_decided, one.row.id))
    if len(matters) < len(both) or matters[1].is_decided:  # since they were read
        return []
    kept, gone = (matter.row for matter in matters)
    joining = update(findings).where(findings.c.cluster == gone.id).values(cluster=kept.id)
    moved = conn.execute(joining.returning(findings.c.trace, findings.c.time)).all()
    conn.execute(update(schema.lessons).where(schema.lessons.c.cluster == gone.id).values(cluster=kept.id))
    conn.execute(update(schema.clusters).where(_table.id == kept.id).values(guided=kept.guided or gone.guided))
    ctx.remove(conn, schema.questions, [matters[1].question.id] if matters[1].question else [])
    proposed = select(schema.proposals.c.id).where(schema.proposals.c.cluster == gone.id)
    ctx.remove(conn, schema.proposals, conn.scalars(proposed).all())
    provenance.move(ctx.db, conn, ctx.bank, schema.clusters, gone.id, kept.id)
    ctx.remove(conn, schema.clusters, [gone.id])
    if moved:
        questions.release(ctx, conn, questions.cluster_subject(kept.id), max(finding.time for finding in moved))
    has_doubled = (kept.size + gone.size).bit_length() > kept.size.bit_length()
    clusters.refresh(ctx, conn, kept.id, recount=True, has_grown=has_doubled)
    ctx.enqueue(conn, "group", cluster=kept.name)  # it may now be near a third
    return sorted({finding.trace for finding in moved})


def _note_covered(ctx: Context, job: Job, model: Judge, name: str) -> None:
    """Such a question offers the answer as an option. One that asks the very same has merged with the answer's own."""
    reached = lesson_match.clusters_reached(ctx, name)
    with ctx.read() as conn:
        kin = [row for row in lessons.family(ctx, conn, name) if row.status == "approved"]
        if not kin:
            return
        lesson = lessons.described(kin, lessons.cue_of(conn, kin[0]))
        rows = filter(None, (clusters.row_of(conn, cluster) for cluster in reached[: 2 * _MOST_COMPARED]))
        near = [_Matter.of(ctx, conn, row) for row in rows if row.cause == TOPIC]
    waiting = [matter for matter in near if matter.question and not matter.question.answer]
    covered = [matter for matter in waiting if _may_cover(ctx, model, lesson, matter.wordings)]
    with job.commit() as conn:
        for matter in covered:
            _offer(ctx, conn, matter, name)


def _may_cover(ctx: Context, model: Judge, lesson: lessons.Lesson, wordings: list[str]) -> bool:
    """If it answers a like question, or speaks of all that this one is about."""
    topic = lesson.topic or lesson.asked or ""
    if any(words(wording) and words(wording) <= words(f"{topic} {lesson.text}") for wording in wordings):
        return True
    return bool(topic) and _chance(ctx, model, [topic], wordings) >= _RELATED
