"""A sample of runs that went well. Their tests guard against breaking what works."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.gate.draft_evidence import gather
from afterwit.judge.assessment import SentenceReading
from afterwit.judge.calibration import weights
from afterwit.judge.model import Judge
from afterwit.judge.pipeline import assess
from afterwit.memory.recall.relevant_facts import relevant
from afterwit.models.encoder import Encoder
from afterwit.review import sharing
from afterwit.review.checks.coding import AGENT
from afterwit.review.timeline import Event, Timeline
from afterwit.store.schema import reviews, traces
from afterwit.suite.drafts import Asked, Draft
from afterwit.suite.records import Demands
from afterwit.traces import storage

ORIGIN = "good:"
SAMPLE = 40
_SEARCHED = 300  # of the latest sound runs
_SAME_TOPIC = 0.7  # the cosine from which two questions are too alike for both to be sampled


@dataclass
class Sampled:
    """A question in the sample, with the tools that its test demands."""

    question: str
    tools: frozenset[str]


def latest(ctx: Context, conn: Connection, since: datetime | None) -> list[int]:
    """The rows of runs that have no finding, and that were checked or liked."""
    is_liked = reviews.c.score.is_(None) & (traces.c.rating == "like") & (reviews.c.status != "not_reviewable")
    sound = select(traces.c.id).join(reviews, reviews.c.trace == traces.c.id)
    sound = sound.where(reviews.c.bank == ctx.bank, traces.c.submitted, (reviews.c.score == 100) | is_liked)
    if since:
        sound = sound.where(reviews.c.time > since)
    return list(conn.scalars(sound.order_by(reviews.c.time.desc(), reviews.c.id.desc()).limit(_SEARCHED)))


def has_gone_bad(ctx: Context, conn: Connection, trace_id: str) -> bool:
    stored = storage.find(ctx, conn, trace_id)
    score = conn.scalar(select(reviews.c.score).where(reviews.c.trace == stored.row)) if stored else None
    return bool(stored and stored.rating == "dislike") or (score is not None and score < 100)


def drafts(ctx: Context, rows: list[int], taken: list[Sampled], room: int) -> Iterator[Draft]:
    """Each on a topic of its own. A set of tools that has no test yet comes first, and then what is most asked."""
    encoder, judge = ctx.encoder.get(), ctx.judge.get()
    if not (encoder and judge):
        return
    with ctx.read() as conn:
        runs = [Timeline(stored) for row in rows if (stored := storage.by_row(conn, row))]
    runs = [run for run in runs if run.answers and AGENT not in run.trace.metadata and not run.stored.owner_expects]
    if not runs:
        return
    candidates = [Sampled(run.answers[0].asked, _tools(run, run.answers[0])) for run in runs]
    everyone = [*candidates, *taken]
    distinct = list(dict.fromkeys(sampled.question[:500] for sampled in everyone))
    vectors = encoder.encode(distinct)[[distinct.index(sampled.question[:500]) for sampled in everyone]]
    alike = vectors @ vectors.T >= _SAME_TOPIC
    popularity = alike[:, : len(runs)].sum(axis=1)
    chosen = list(range(len(runs), len(everyone)))

    def rank(at: int) -> tuple[bool, bool, int]:
        is_covered = not candidates[at].tools or any(candidates[at].tools <= everyone[other].tools for other in chosen)
        return is_covered, runs[at].stored.rating != "like", -popularity[at]

    left = list(range(len(runs)))
    while left and len(chosen) - len(taken) < room:
        at = min(left, key=rank)
        left.remove(at)
        # One question must never be held to two sets of tools.
        is_told_apart = not rank(at)[0] and not any(alike[at, other] and everyone[other].tools for other in chosen)
        if (is_told_apart or not alike[at, chosen].any()) and (draft := _draft(ctx, runs[at], encoder, judge)):
            chosen.append(at)
            yield draft


def _tools(run: Timeline, answer: Event) -> frozenset[str]:
    calls = (event for event in run.turn(answer) if event.role == "tool" and not event.error)
    return frozenset(event.step.name for event in calls if event.step.name)


def _draft(ctx: Context, run: Timeline, encoder: Encoder, judge: Judge) -> Draft | None:
    """The app's answer is no authority, nor is a user's like. So only what a shared reference bore out counts."""
    answer = run.answers[0]
    asked = Asked.at(run, answer)
    if not asked:
        return None
    tools = _tools(run, answer)
    owners = [hit for hit in relevant(ctx, encoder, answer.asked, None) if hit.fact.authority == "owner"]
    evidence = gather(run.trace.system_prompt, asked.asking.context, [], owners)
    assessment = assess(answer.text, answer.asked, evidence, judge)
    if not assessment.stated or assessment.evades:
        return None
    borne_out = [reading for reading in assessment.readings if reading.states and reading.chance < weights().doubt]
    point = _main_point(encoder, answer.asked, borne_out) if evidence.trusted and borne_out else None
    if point and not sharing.may_share(run, answer, point):  # one user's balance is no answer for the test's user
        point = None
    if not (point or tools or run.stored.rating == "like"):
        return None
    demands = Demands(must_state=[point] if point else [], must_call=sorted(tools))
    return Draft(ORIGIN + run.stored.id, "good_run", demands, run.trace.time or ctx.db.now(), asked)


def _main_point(encoder: Encoder, question: str, readings: Sequence[SentenceReading]) -> str:
    """One sentence, so that a shorter answer that is right does not fail."""
    asked, *said = encoder.encode([question, *(reading.claim.text for reading in readings)])
    return readings[int(np.argmax(np.array(said) @ asked))].claim.text
