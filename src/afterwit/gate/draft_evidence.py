"""What a draft is judged by."""

import time
from collections.abc import Iterable

from afterwit.context import Context
from afterwit.gate.result import Draft
from afterwit.inbox.asks_and_approvals import decided
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge
from afterwit.judge.overruling import Overruling
from afterwit.judge.references import Reference, Source, words
from afterwit.memory.beliefs import rulings
from afterwit.memory.recall.candidates import Hit
from afterwit.memory.recall.relevant_facts import given, relevant
from afterwit.models.encoder import Encoder
from afterwit.text import asks
from afterwit.traces import storage
from afterwit.traces.record import Message

_ROLES: dict[str, Source] = {"user": "user", "system": "system_prompt"}


def gather(
    system_prompt: str, context: list[str], history: Iterable[Message], hits: list[Hit], ruled: Overruling | None = None
) -> Evidence:
    """The app's own earlier answers are left out: they support nothing."""
    evidence = Evidence(ruled)
    evidence.add(Reference(system_prompt, "system_prompt"))
    for passage in context:
        evidence.add(Reference(passage, "context"))
    for message in history:
        if message.role == "tool":
            evidence.add(Reference.of_call(message.name, None, message.content))
        elif message.role in _ROLES:
            evidence.add(Reference(message.content, _ROLES[message.role]))
    for hit in hits:
        evidence.add(hit.reference())
    return evidence


def in_call(draft: Draft, hits: list[Hit], ruled: Overruling | None = None) -> Evidence:
    """What the gate was given with the draft, and these facts."""
    history = [*draft.history, Message(role="user", content=draft.question)]
    return gather(draft.system_prompt, draft.context, history, hits, ruled)


def evidence_for(
    ctx: Context, draft: Draft, encoder: Encoder | None, judge: Judge | None = None, deadline: float | None = None
) -> tuple[Evidence, list[Hit]]:
    """With the bank's facts, and what its run was given and what people decided in it."""
    query = topic(draft.question, draft.history).strip() or draft.draft[:1000]
    hits = relevant(ctx, encoder, query, draft.user, draft.conversation)
    decisions: list[str] = []
    if draft.trace_id:
        with ctx.read() as conn:
            run = storage.find(ctx, conn, draft.trace_id)
            guidance = given(ctx, conn, run.given, draft.user, draft.conversation) if run else []
            decisions = decided(ctx, conn, storage.names(conn, run.row) if run else [draft.trace_id])
        recalled = {hit.row for hit in hits}
        hits += [hit for hit in guidance if hit.row not in recalled]
    in_force = []
    if draft.context or draft.system_prompt or draft.history:
        with ctx.read() as conn:
            in_force = rulings.in_force(ctx, conn, hits)
    ruled = [ruling for _, ruling in in_force]
    is_compared = judge and draft.context and any(ruling.bears for ruling in ruled)
    comparer = ctx.comparer.soon(deadline and (deadline - time.monotonic()) / 2) if is_compared else None
    evidence = in_call(draft, hits, Overruling(ruled, query, comparer, deadline, draft.context))
    prevailing = evidence.prevailing
    hits += [hit for hit, ruling in in_force if not ruling.bears and ruling.reference in prevailing]
    for text in decisions:
        evidence.add(Reference(text, "decision"))
    return evidence, hits


def is_ruled_on(ctx: Context, draft: Draft) -> bool:
    """Whether its references hold a sentence of the bank's that a ruling has beaten. This takes no search."""
    with ctx.read() as conn:
        overruling = Overruling([ruling for _, ruling in rulings.in_force(ctx, conn, [])], draft.question)
    return any(overruling.screen(Reference(passage, "context"))[1] for passage in draft.context)


def topic(question: str, history: list[Message]) -> str:
    """A follow-up such as "And on Sundays?" means little without the message before it."""
    before = [message.content for message in history if message.role == "user"][-1:]
    subject = words(question)
    stands_alone = len(subject) > 1 or (subject and asks.aspect(question))
    return question if stands_alone else " ".join([*before, question])
