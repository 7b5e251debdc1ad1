"""Makes the review of one trace."""

from dataclasses import dataclass

from afterwit.context import Context
from afterwit.gate import run as gate
from afterwit.gate.result import GateResult
from afterwit.memory.relevant import relevant
from afterwit.memory.search import Hit
from afterwit.models.chat import LLMFailed
from afterwit.models.encoder import Encoder
from afterwit.review import check_answers, check_tools, check_users, reviewer, wording
from afterwit.review.result import COSTS, TOPIC, Found, Review, Status, Suggestion
from afterwit.review.timeline import Timeline
from afterwit.traces.storage import Stored

_MOST_FINDINGS = 30


@dataclass
class Judged:
    review: Review
    found: list[Found]
    facts: list[int]  # the rows of those that it read
    failure: LLMFailed | None


def wants_llm(ctx: Context, stored: Stored) -> bool:
    """A run that only the gate has seen has had its LLM call."""
    return bool(ctx.settings.llm_for("reviewer")) and (stored.submitted or stored.rating == "dislike")


def judge(ctx: Context, stored: Stored, gated: tuple[str, GateResult] | None, encoder: Encoder | None) -> Judged:
    run, trace = Timeline(stored), stored.trace
    evidence = gate.gather(trace.system_prompt, trace.context, trace.history, [])

    def facts_for(question: str) -> list[Hit]:
        return relevant(ctx, encoder, question, trace.user, trace.conversation)

    found = [*check_answers.check(run, evidence, facts_for, encoder), *check_tools.check(run), *check_users.check(run)]
    found += _rejected(run, gated, found)
    status: Status = "local" if run.answers else "not_reviewable"
    deep, failure = reviewer.Deep(notice=ctx.encoder.problem), None
    if run.answers and wants_llm(ctx, stored):
        own = {trace.system_prompt, *trace.context}
        references = [each for each in evidence.references if each.fact or each.text in own]
        try:
            deep, status = reviewer.read(ctx.chat(), run, references, found), "deep"
        except LLMFailed as error:
            deep.notice, failure, status = str(error), error, "unchecked"
    found = _ordered(run, found + [each for each in deep.found if not _already(each, found)])

    if found and not (deep.found and found[0] in deep.found):
        summary = found[0].finding.description
    else:
        plain = "no_answer" if not run.answers else "clean" if evidence.trusted else "no_references"
        summary = deep.summary or wording.say("summary", plain, run.language)
    advice = [wording.say(each.kind, "advice", run.language, **each.details) for each in found if each.cause]
    review = Review(
        trace_id=stored.id,
        status=status,
        summary=summary,
        overall_score=max(0, 100 - sum(COSTS[each.finding.severity] for each in found)) if run.answers else None,
        findings=[each.finding for each in found],
        suggestions=[Suggestion(text=text) for text in dict.fromkeys([*deep.suggestions, *advice[:3]])],
        had_references=evidence.trusted,
        notice=deep.notice,
    )
    return Judged(review, found, [each.fact.row for each in evidence.references if each.fact], failure)


def _rejected(run: Timeline, gated: tuple[str, GateResult] | None, found: list[Found]) -> list[Found]:
    """A fault that the gate caught is still the app's."""
    if not gated or not run.answers or any(each.finding.type in ("fact_error", "unsupported") for each in found):
        return []
    draft, result = gated
    if result.status not in ("flagged", "revised", "blocked") or not draft.strip():
        return []
    went_out = run.answers[-1].text == draft
    source = result.spans[0].source if result.spans else None
    rejection = run.found(
        "gate_rejection", "medium" if went_out else "low", run.answers[-1], draft, TOPIC, evidence=result.reason
    )
    return [rejection.model_copy(update={"source": source, "answer": draft[:1000]})]


def _already(new: Found, found: list[Found]) -> bool:
    return new.finding.type == "fact_error" and any(
        each.finding.type in ("fact_error", "unsupported")
        and (new.finding.quote in each.finding.quote or each.finding.quote in new.finding.quote)
        for each in found
    )


def _ordered(run: Timeline, found: list[Found]) -> list[Found]:
    """Causes before symptoms, then the worst, then the earliest. Each cause is left only where it is news."""

    def is_symptom(each: Found) -> bool:
        return each.finding.type in check_users.SYMPTOMS

    explained = any(each.cause != TOPIC and each.finding.severity != "low" for each in found if not is_symptom(each))
    only_gated = not run.stored.submitted and run.stored.rating != "dislike"
    ordered = sorted(found, key=lambda each: (is_symptom(each), -COSTS[each.finding.severity], each.position))
    return [
        # Where the gate caught a draft with a fact from memory, there is nothing to ask the owner.
        each.model_copy(update={"cause": None})
        if (explained and each.finding.type == "dislike") or (only_gated and each.source in ("owner", "answer"))
        else each
        for each in ordered[:_MOST_FINDINGS]
    ]
