"""How a run stands to the faults that the owner has settled. It is noted in the index of runs, for alerts to count.

Findings alone would not do. The judge faults some right answers, and holds others to a fact on another topic. And it
passes an old figure where recall missed the right one. So the answer is compared with the old one and the right one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, get_args

import numpy as np
from sqlalchemy import Connection, Select, exists, insert, select

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.gate import precedents
from afterwit.judge.claims import all_agree
from afterwit.judge.evidence import Evidence
from afterwit.judge.pipeline import assess
from afterwit.judge.references import Reference, words
from afterwit.memory.guidance.pipeline import facts_of
from afterwit.models.encoder import Encoder
from afterwit.models.transformer import Vectors
from afterwit.review import settled
from afterwit.review.checker import Checked
from afterwit.review.result import TOPIC, Found, Review
from afterwit.review.settled import WRONG_FACTS, Settled
from afterwit.runtime.cached import cached_property
from afterwit.store.database import Memo
from afterwit.store.schema import findings, trace_terms, traces
from afterwit.text.figures import Figure, figures, squash

# It has the very fault; or it is at fault on that topic in another way; or it gives the right answer.
Standing = Literal["repeats", "differs", "holds"]

WATCH_DELAY = 2  # seconds, so that one look at the alerts covers a burst of reviews
_TERM = "~{standing}:{name}"  # no word starts so
_LAST_ANSWERS = 5
_TRIED = 3  # of the nearest settled faults
_LATEST = 200  # runs on one topic
_KNOWN_QUESTIONS = 40
# Cosines with a settled fault's question and answer.
_MAY_BE_ON_TOPIC = 0.25
_NEAR_TOPIC = 0.4
_ON_TOPIC = 0.5
_SURELY_ON_TOPIC = 0.7
_QUESTION_ON_TOPIC = 0.6  # with a share of its words too
_SHARED_WORDS = 0.2
_SAME_QUESTION = 0.82  # with another question
_MORE_IN_CHINESE = 0.07  # any two short Chinese questions are close
_LESSON_FIRST = 0.1  # a fault that was both marked and taught is the lesson's
# The judge's chances that a claim does not follow from an answer.
_SAID = 0.3
_NOT_SAID = 0.6
_MOST_REMEMBERED = 5000
_VECTORS = Memo[str, dict[int, Vectors]]()  # by model and by the hash of a text


class Sighting(NamedTuple):
    row: int  # of `traces`
    time: datetime
    stored_at: datetime
    standing: Standing


def read(ctx: Context, checked: Checked, review: Review, found: Sequence[Found]) -> dict[str, Standing] | None:
    """By the settled faults' names. None if a person has found the run sound where we did not."""
    if review.overruled:
        return None
    run = checked.run
    with ctx.read() as conn:
        earlier = _settled_before(ctx, conn, checked)
    standings = _of_rules(earlier, found) if run.answers else {}
    topical = [fault for fault in earlier if fault.about]
    for answer in run.answers[-_LAST_ANSWERS:] if topical else []:
        at_answer = [one for one in found if one.position == answer.position]
        # A fault that the gate mended is still the app's.
        said = next((one.answer for one in at_answer if one.kind == "gate_rejection"), answer.text[:1000])
        stands = _Answer(ctx, checked, answer.asked[:1000], said, at_answer).standing(topical)
        if stands and standings.get(stands[0]) != "repeats":
            standings[stands[0]] = stands[1]
    return standings


def _settled_before(ctx: Context, conn: Connection, checked: Checked) -> list[Settled]:
    time = checked.run.trace.time or ctx.db.now()
    return [fault for fault in settled.of_bank(ctx, conn) if fault.at < time]


def _of_rules(faults: Sequence[Settled], found: Sequence[Found]) -> dict[str, Standing]:
    tiers = {one.details.get("rule"): one.finding.tier for one in found if one.kind == "broken_rule"}
    by_tier: dict[str | None, Standing] = {"llm": "repeats", "local": "differs", None: "holds"}
    return {fault.name: by_tier[tiers.get(fault.rule)] for fault in faults if fault.rule}


@dataclass
class _Answer:
    ctx: Context
    checked: Checked
    asked: str
    said: str
    found: Sequence[Found]

    def standing(self, faults: Sequence[Settled]) -> tuple[str, Standing] | None:
        """To the nearest settled fault that it has to do with."""
        # "I don't know" would bring all questions together.
        text = self.asked if self._refuses else f"{self.asked} {self.said}"
        cosines = _nearness(self.ctx, text, [fault.about for fault in faults])
        near = [(cosine, fault) for cosine, fault in zip(cosines, faults, strict=True) if cosine >= _MAY_BE_ON_TOPIC]
        near.sort(key=lambda pair: pair[0] + (_LESSON_FIRST if pair[1].lesson else 0), reverse=True)
        for cosine, fault in near[:_TRIED]:
            if standing := self._to(fault, cosine):
                return (fault.name, standing) if standing == "holds" or self._is_in_force(fault) else None
        return None

    def _to(self, fault: Settled, cosine: float) -> Standing | None:
        if self._refuses:
            is_gap = fault.right and not self._gives(fault.right) and self._is_asked_about(fault, cosine)
            return "repeats" if is_gap else None
        if cosine >= _NEAR_TOPIC and any(self._repeats(fault, wrong, cosine) for wrong in fault.wrong):
            return "repeats"
        if cosine < _ON_TOPIC:
            return None
        if fault.right and self._gives(fault.right):
            return "holds"
        if against := [one for one in self._misstated if self._is_against(fault, one)]:
            is_sure = any(one.finding.tier == "llm" or one.finding.holds for one in against)
            if cosine >= _SURELY_ON_TOPIC or self._is_asked_about(fault, 0):
                return "repeats" if is_sure else "differs" if self._lacks(fault.right) else None
        return "holds" if cosine >= _SURELY_ON_TOPIC and not (self.found or figures(fault.right)) else None

    @cached_property
    def _refuses(self) -> bool:
        return any(one.kind == "knowledge_gap" for one in self.found)

    @cached_property
    def _misstated(self) -> list[Found]:
        return [one for one in self.found if one.finding.type in WRONG_FACTS or one.kind == "gate_rejection"]

    @cached_property
    def _figures(self) -> list[Figure]:
        return figures(self.said)

    def _has_any(self, wanted: Sequence[Figure]) -> bool:
        return any(stated.agrees(figure) for stated in self._figures for figure in wanted)

    def _gives(self, right: str) -> bool:
        """Plainly, with no model's help."""
        if wanted := figures(right):
            return all_agree(wanted, self._figures)
        return len(words(right)) > 1 and squash(right) in squash(self.said)

    def _repeats(self, fault: Settled, wrong: str, cosine: float) -> bool:
        if not self._misstated and not self._may_have_gone_unseen(fault):
            return False
        # The judge takes one fee for another, so something else must say that the subject is the same.
        if cosine < _SURELY_ON_TOPIC and not self._is_tied_to(fault, wrong):
            return False
        right_figures, wrong_figures = figures(fault.right), figures(wrong)
        harmless = [*right_figures, *figures(self.asked), *figures(fault.asked)]
        old = [figure for figure in wrong_figures if not all_agree([figure], harmless)]
        mended = [figure for figure in right_figures if not all_agree([figure], wrong_figures)]
        if mended and self._gives(fault.right):
            return False
        has_old_figure = self._has_any(old) and not self._has_any(mended)
        if not has_old_figure:
            return cosine >= _ON_TOPIC and self._doubt(wrong) < _SAID and self._lacks(fault.right)
        # Another topic may have the same figure, so the further it is from this one, the more the judge must agree.
        if cosine < _ON_TOPIC:
            return self._doubt(wrong) < _SAID
        return bool(self._misstated) or self._doubt(wrong) < _NOT_SAID

    def _is_tied_to(self, fault: Settled, wrong: str) -> bool:
        """A run with passages of its own may be about those, so it needs a word or a finding that points here."""
        if not self.checked.run.trace.context or any(self._is_against(fault, one) for one in self._misstated):
            return True
        shared = words(f"{self.asked} {self.said}") & words(f"{fault.asked} {wrong}")
        return any(len(word) > 1 for word in shared)

    def _may_have_gone_unseen(self, fault: Settled) -> bool:
        """A user's own records may differ from any fact, and a document may have changed since a mark."""
        if self.checked.run.of("tool") or not fault.right:
            return False
        return bool(fault.lesson) or not self.checked.had_references

    def _lacks(self, right: str) -> bool:
        """By the judge, since a figure may be in words that we cannot read."""
        return not right or self._doubt(right) >= _NOT_SAID

    def _doubt(self, claim: str) -> float:
        """That the answer makes this claim."""
        if squash(claim) == squash(self.said):
            return 0
        judge = self.checked.run.judge
        if not (judge and judge.tuned):
            return 0 if len(words(claim)) > 1 and squash(claim) in squash(self.said) else 1
        premise = Evidence()
        premise.add(Reference(self.said, "context"))
        assessed = assess(claim, self.asked, premise, judge)
        return assessed.risk if assessed.stated else 1  # nothing speaks against words that state nothing

    def _is_against(self, fault: Settled, found: Found) -> bool:
        evidence = squash(found.finding.evidence or "")
        right = squash(fault.right)
        return bool(evidence and right) and (evidence in right or right in evidence)

    def _is_asked_about(self, fault: Settled, cosine: float) -> bool:
        """A question alone says little of its topic, so it is also held to those that the app has answered rightly."""
        own = words(self.asked)
        more = _MORE_IN_CHINESE if self.checked.run.language == "zh" else 0
        if cosine >= _QUESTION_ON_TOPIC + more and len(own & words(fault.about)) >= _SHARED_WORDS * max(1, len(own)):
            return True
        with self.ctx.read() as conn:
            answered = _latest(self.ctx, fault, "holds", _KNOWN_QUESTIONS)
            inputs = conn.scalars(select(traces.c.body["input"].as_string()).where(traces.c.id.in_(answered))).all()
        known = [question[:1000] for question in {fault.asked, *inputs} if question and words(question)]
        return max(_nearness(self.ctx, self.asked, known), default=0) >= _SAME_QUESTION + more

    def _is_in_force(self, fault: Settled) -> bool:
        """Not if the owner has cleared these words, or a newer fact has superseded the lesson."""
        if any(not mark.holds and mark.claim in self.said for mark in precedents.of_bank(self.ctx)):
            return False
        return not fault.lesson or fault.lesson.kind != "knowledge" or bool(facts_of(self.ctx, [fault.lesson]))


def _nearness(ctx: Context, text: str, others: Sequence[str]) -> list[float]:
    """Cosines. With no encoder, the shares of the others' words that it has."""
    if others and (encoder := ctx.encoder.get()):
        try:
            own, *vectors = _vectors(ctx, encoder, [text, *others])
            return [float(cosine) for cosine in np.array(vectors) @ own]
        except Unavailable as error:
            ctx.encoder.rest(error)
    return [len(words(text) & words(other)) / max(1, len(words(other))) for other in others]


def _vectors(ctx: Context, encoder: Encoder, texts: Sequence[str]) -> list[Vectors]:
    remembered = _VECTORS.of(ctx.db).setdefault(encoder.name, {})
    known = {text: vector for text in texts if (vector := remembered.get(hash(text))) is not None}
    if lacking := [text for text in dict.fromkeys(texts) if text not in known]:
        known |= zip(lacking, encoder.encode(lacking), strict=True)
        if len(remembered) > _MOST_REMEMBERED:
            remembered.clear()
        remembered.update((hash(text), known[text]) for text in lacking)
    return [known[text] for text in texts]


def keep(ctx: Context, conn: Connection, checked: Checked, standings: dict[str, Standing]) -> None:
    """Once the run is indexed and its findings are in their clusters, which may tell of more."""
    stored = checked.run.stored
    standings = _of_clusters(ctx, conn, checked) | standings
    for name, standing in standings.items():
        term = _TERM.format(standing=standing, name=name)
        conn.execute(insert(trace_terms).values(bank=ctx.bank, term=term, trace=stored.row))
        if standing != "holds":
            ctx.enqueue(conn, "watch", name, delay=WATCH_DELAY)


def _of_clusters(ctx: Context, conn: Connection, checked: Checked) -> dict[str, Standing]:
    """For behaviour that a note was to mend, and for a gap that has joined the cluster of its own answer."""
    taught = [fault for fault in _settled_before(ctx, conn, checked) if fault.clusters]
    if not taught:
        return {}
    stored = checked.run.stored
    rows = conn.execute(select(findings.c.cluster, findings.c.body).where(findings.c.trace == stored.row)).all()
    standings: dict[str, Standing] = {}
    for fault in taught:
        members = [Found.model_validate(row.body) for row in rows if row.cluster in fault.clusters]
        if any(_is_same_fault(fault, found) for found in members):
            standings[fault.name] = "repeats"
        elif not (members or fault.about) and fault.name in stored.given:
            standings[fault.name] = "holds"
    return standings


def _is_same_fault(fault: Settled, found: Found) -> bool:
    if found.cause != TOPIC:
        return found.kind != "outage"  # no note keeps a tool from breaking down
    return found.kind == "knowledge_gap" and bool(fault.right) and squash(fault.right) not in squash(found.answer)


def _latest(ctx: Context, fault: Settled, standing: Standing, limit: int) -> Select[int]:
    term = _TERM.format(standing=standing, name=fault.name)
    noted = select(trace_terms.c.trace).where(trace_terms.c.bank == ctx.bank, trace_terms.c.term == term)
    return noted.order_by(trace_terms.c.trace.desc()).limit(limit)


def sightings(ctx: Context, conn: Connection, fault: Settled) -> list[Sighting]:
    """The latest runs on its topic, in order of time. One stored before it was settled is older, whatever its date."""
    since = select(traces.c.id, traces.c.time, traces.c.created_at)
    since = since.where(traces.c.time > fault.at, traces.c.created_at > fault.at)
    seen = []
    for standing in get_args(Standing):
        rows = conn.execute(since.where(traces.c.id.in_(_latest(ctx, fault, standing, _LATEST))))
        seen += [Sighting(row.id, row.time, row.created_at, standing) for row in rows]
    return sorted(seen, key=lambda run: (run.time, run.row))[-_LATEST:]


def still_show(ctx: Context, conn: Connection, fault: Settled, runs: Sequence[int]) -> bool:
    """Whether each of these is at fault on its topic, as its latest review has it."""
    terms = [_TERM.format(standing=standing, name=fault.name) for standing in ("repeats", "differs")]
    noted = select(trace_terms.c.trace).where(trace_terms.c.bank == ctx.bank, trace_terms.c.term.in_(terms))
    return set(conn.scalars(noted.where(trace_terms.c.trace.in_(runs)))) == set(runs)


def any_in(conn: Connection, runs: Sequence[int]) -> bool:
    """Whether one of these runs is at fault on a settled topic."""
    repeats, differs = (_TERM.format(standing=standing, name="") for standing in ("repeats", "differs"))
    is_relapse = trace_terms.c.term.startswith(repeats) | trace_terms.c.term.startswith(differs)
    return bool(conn.scalar(select(exists().where(trace_terms.c.trace.in_(runs), is_relapse))))
