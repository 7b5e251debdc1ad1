"""Makes the review of one trace: the local checks, an LLM's reading if there is one, and the conclusion."""

from collections.abc import Mapping
from dataclasses import dataclass

from afterwit.context import Context
from afterwit.gate.gathering import gather
from afterwit.gate.result import GateResult
from afterwit.inbox.asks import decided
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge
from afterwit.judge.references import Reference
from afterwit.memory.relevant import given, relevant
from afterwit.memory.search import Hit
from afterwit.models.encoder import Encoder
from afterwit.records import digest
from afterwit.review import (
    check_actions,
    check_answers,
    check_coding,
    check_format,
    check_handoffs,
    check_tools,
    check_users,
    reviewer,
    rubric,
    suggestions,
    wording,
)
from afterwit.review.result import COSTS, TOPIC, Found, Review, Status, Trigger
from afterwit.review.reviewer import Deep
from afterwit.review.timeline import Timeline
from afterwit.store.config import Config
from afterwit.text import reasoning
from afterwit.traces import storage
from afterwit.traces.storage import Stored

_MOST_FINDINGS = 30
_OF_FACT = ("fact_error", "unsupported", "false_success")

Gated = tuple[str, GateResult] | None


@dataclass
class Checked:
    """A run, after the local checks."""

    run: Timeline
    evidence: Evidence
    found: list[Found]
    in_doubt: bool = False

    @property
    def facts(self) -> list[int]:
        """The rows of those that were read."""
        return [each.fact.row for each in self.evidence.references if each.fact]

    @property
    def references(self) -> list[Reference]:
        """Those that are not among its steps."""
        own = {self.run.trace.system_prompt, *self.run.trace.context}
        return [
            each
            for each in self.evidence.references
            if each.fact or each.source in ("answer", "decision") or each.text in own
        ]


def check(
    ctx: Context, stored: Stored, gated: Gated, encoder: Encoder | None, judge: Judge | None, *more: Reference
) -> Checked:
    run, trace = Timeline(stored, judge), stored.trace
    evidence = gather(trace.system_prompt, trace.context, trace.history, [])
    if check_coding.AGENT in trace.metadata:
        return Checked(run, evidence, [*check_coding.check(run), *check_users.dislike(run)])
    with ctx.read() as conn:
        decisions = decided(ctx, conn, storage.names(conn, stored.row))
        told = given(ctx, conn, stored.given, trace.user, trace.conversation)
    for reference in (*more, *map(Hit.reference, told), *(Reference(text, "decision") for text in decisions)):
        evidence.add(reference)

    def facts_for(question: str) -> list[Hit]:
        hits = relevant(ctx, encoder, question, trace.user, trace.conversation)
        return [hit for hit in hits if hit.row not in {each.row for each in told}]

    answers = check_answers.Answers(run, evidence, facts_for)
    found = list(answers.check())
    found += check_tools.check(run, decisions, {each.position for each in found})
    for part in (check_actions, check_handoffs, check_format, check_users):
        found += part.check(run)
    # An approval in the inbox is consent, and what a person changed did not go missing.
    found = [
        each for each in found if not (decisions and each.kind in ("unconfirmed_action", "lost_fact", "changed_fact"))
    ]
    return Checked(run, evidence, found + _rejected(run, gated, found), answers.in_doubt)


def reading_key(config: Config, stored: Stored) -> str:
    """Changes when an LLM would have something new to read: the run, a dislike of it, or the rubric."""
    disliked = stored.rating == "dislike" and [stored.comment]
    return digest(stored.trace._essence().model_dump(mode="json"), disliked, rubric.dimensions(config, handoffs=True))


def read(ctx: Context, checked: Checked) -> Deep:
    run = checked.run
    dimensions = rubric.dimensions(ctx.config, handoffs=bool(run.of("work")) or run.has_handoffs)
    deep = reviewer.read(ctx.chat(), run, dimensions or rubric.DIMENSIONS, checked.references, checked.found)
    deep.key = reading_key(ctx.config, run.stored)
    return deep


def conclude(
    checked: Checked, deep: Deep, status: Status, triggers: list[Trigger], marks: Mapping[str, bool]
) -> tuple[Review, list[Found]]:
    """`marks` say, by id, whether a person upheld a finding."""
    run, local = checked.run, checked.found
    every = [
        each.model_copy(update={"finding": each.finding.model_copy(update={"holds": marks.get(each.finding.id)})})
        for each in {
            each.finding.id: each for each in [*local, *(e for e in deep.found if not _already(e, local))]
        }.values()
    ]
    found = _ordered(run, [each for each in every if each.finding.holds is not False], deep)
    found = [each.model_copy(update={"barred": _is_barred(run, each)}) for each in found]
    overruled = [each.finding for each in every if each.finding.holds is False]
    if found and (found[0].finding.tier == "local" or overruled or not deep.summary):
        summary = found[0].finding.description
    else:
        plain = "no_answer" if not run.answers else _clean(checked)
        summary = (not overruled and deep.summary) or wording.say("summary", plain, run.language)
    advice = dict.fromkeys(
        wording.say(each.kind, "advice", run.language, **each.details) for each in found if each.cause
    )
    suggested = [
        *(deep.suggestions if found or not overruled else []),
        *(suggestions.weighed(run, text) for text in list(advice)[:3]),
    ]
    review = Review(
        trace_id=run.stored.id,
        status=status if run.answers else "not_reviewable",
        summary=summary,
        overall_score=max(0, 100 - sum(COSTS[each.finding.severity] for each in found)) if run.answers else None,
        findings=[each.finding for each in found],
        suggestions=list({each.text: each for each in suggested}.values()),
        had_references=checked.evidence.trusted,
        triggers=triggers,
        overruled=overruled,
        notice=deep.notice,
    )
    return review, found


def _clean(checked: Checked) -> str:
    if checked.run.has_handoffs:
        return "between_agents"
    return "clean" if checked.evidence.trusted else "no_references"


def _is_barred(run: Timeline, found: Found) -> bool:
    note = wording.note(found.kind, found.language, **found.details) if found.cause else None
    return bool(note and suggestions.conflict(run.trace.system_prompt, note))


def _rejected(run: Timeline, gated: Gated, found: list[Found]) -> list[Found]:
    """A fault that the gate caught is still the app's."""
    if not gated or not run.answers or any(each.finding.type in _OF_FACT for each in found):
        return []
    draft, result = reasoning.split(gated[0])[1], gated[1]
    if result.status not in ("flagged", "revised", "blocked") or not draft.strip():
        return []
    went_out = run.answers[-1].text == draft
    source = result.spans[0].source if result.spans else None
    rejection = run.found(
        "gate_rejection", "medium" if went_out else "low", run.answers[-1], draft, TOPIC, evidence=result.reason
    )
    return [rejection.model_copy(update={"source": source, "answer": draft[:1000]})]


def _already(new: Found, found: list[Found]) -> bool:
    return new.finding.type in ("fact_error", "handoff") and any(
        each.finding.type in (new.finding.type, "unsupported")
        and (new.finding.quote in each.finding.quote or each.finding.quote in new.finding.quote)
        for each in found
    )


def _ordered(run: Timeline, found: list[Found], deep: Deep) -> list[Found]:
    """Causes before symptoms, then the worst, then the earliest. Each cause is left only where it is news."""

    def is_symptom(each: Found) -> bool:
        return each.finding.type in check_users.SYMPTOMS

    def rank(each: Found) -> tuple[bool, bool, int, int]:
        cost = COSTS[each.finding.severity]
        # Between agents one fault leads to the next, so there the earliest is the root, and not the worst.
        cost = min(cost, COSTS["medium"]) if run.has_handoffs else cost
        named_first = run.has_handoffs and bool(deep.found) and each.finding.id == deep.found[0].finding.id
        return is_symptom(each), not named_first, -cost, each.position

    explained = any(each.cause != TOPIC and each.finding.severity != "low" for each in found if not is_symptom(each))
    only_gated = not run.stored.submitted and run.stored.rating != "dislike"
    return [
        # Where the gate caught a draft with a fact from memory, there is nothing to ask the owner.
        each.model_copy(update={"cause": None})
        if (explained and each.finding.type == "dislike")
        or (only_gated and each.source in ("owner", "answer") and not each.settled_by)
        else each
        for each in sorted(found, key=rank)[:_MOST_FINDINGS]
    ]
