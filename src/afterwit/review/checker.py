"""Checks one trace: locally, and by an LLM's reading."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from afterwit.context import Context
from afterwit.gate import precedents
from afterwit.gate.draft_evidence import gather
from afterwit.inbox.asks_and_approvals import decided
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge
from afterwit.judge.overruling import Overruling
from afterwit.judge.references import Reference
from afterwit.memory.beliefs import rulings
from afterwit.memory.recall.candidates import Hit
from afterwit.memory.recall.relevant_facts import given, relevant
from afterwit.models.encoder import Encoder
from afterwit.records import digest
from afterwit.review import reviewer, rubric
from afterwit.review.checks import actions, coding, expected, formats, handoffs, tool_use, user_signals
from afterwit.review.checks.answers import Answers
from afterwit.review.result import EXPECTED, TOPIC, UNDENIABLE, Found, Gated
from afterwit.review.reviewer import Deep
from afterwit.review.timeline import Timeline
from afterwit.store.config import Config
from afterwit.text import reasoning
from afterwit.traces import storage
from afterwit.traces.record import Trace
from afterwit.traces.storage import Stored

# The local checks, in the order of their findings. `Answers` goes before them, since it gathers the run's evidence.
CHECKS = (tool_use.check, actions.check, handoffs.check, formats.check, user_signals.check)
CODING_CHECKS = (coding.check, user_signals.dislike)  # in place of all those, for a coding agent's run

OF_FACT = ("fact_error", "unsupported", "false_success")


@dataclass
class Checked:
    """A run, after the local checks."""

    run: Timeline
    evidence: Evidence
    found: list[Found]
    had_references: bool
    in_doubt: bool = False
    is_cleared: Callable[[Found], bool] = lambda _: False
    is_ruled: Callable[[Found], bool] = lambda _: False

    @property
    def facts(self) -> list[int]:
        """The rows of those that were read."""
        return [reference.fact.row for reference in self.evidence.references if reference.fact]

    @property
    def references(self) -> list[Reference]:
        """Those that are not among its steps."""
        own = {self.run.trace.system_prompt, *self.run.trace.context}
        return [
            reference
            for reference in self.evidence.references
            if reference.fact
            or reference.source in ("answer", "decision")
            or reference.text in own
            or reference in self.evidence.screened
        ]


def check(
    ctx: Context,
    stored: Stored,
    gated: Gated,
    encoder: Encoder | None,
    judge: Judge | None,
    *more: Reference,
    own_marks: bool = False,
) -> Checked:
    """Without `own_marks`, a finding that was marked wrong in this run is found again, and shown as overruled."""
    run = Timeline(stored, judge)
    if coding.AGENT in run.trace.metadata:
        evidence = _logged_evidence(run)
        findings = [found for check in CODING_CHECKS for found in check(run)]
        return Checked(run, evidence, findings, evidence.informed or bool(run.of("tool")))
    answers = answers_of(ctx, run, encoder, more)
    answers.marked = precedents.of_bank(ctx, None if own_marks else stored.id)
    answers.confirmed = [] if own_marks else precedents.upheld_in(ctx, stored.id)
    findings = list(answers.check())
    had_references, in_doubt = answers.had_references, answers.in_doubt
    if comparison := expected.compare(run, encoder):
        findings = expected.joined(run, comparison, findings)
        findings = [found for found in findings if not (found.source == EXPECTED and answers.is_cleared(found))]
        had_references = True
        in_doubt |= comparison.ruling == "doubt"
    faulted = {found.position for found in findings}
    findings += [found for check in CHECKS for found in check(run) if not _is_explained(run, found, faulted)]
    findings += _gate_rejection(run, gated, findings)
    return Checked(run, answers.evidence, findings, had_references, in_doubt, answers.is_cleared, answers.is_ruled)


def _is_explained(run: Timeline, found: Found, faulted: set[int]) -> bool:
    """`faulted` are the positions of the steps at which `Answers` found a fault."""
    if found.kind in ("outage", "tool_error"):
        return found.position in faulted
    # An approval in the inbox is consent, and what a person changed did not go missing.
    return bool(run.decisions) and found.kind in ("unconfirmed_action", "lost_fact", "changed_fact")


def _logged_evidence(run: Timeline) -> Evidence:
    return gather(run.trace.system_prompt, run.trace.context, run.trace.history, [])


def answers_of(ctx: Context, run: Timeline, encoder: Encoder | None, more: Sequence[Reference] = ()) -> Answers:
    """With what the app knew at the start. Also fills in the run's `decisions`."""
    stored, trace = run.stored, run.trace
    asked = list(dict.fromkeys(event.text for event in run.of("user")))
    recalled = {question: relevant(ctx, encoder, question, trace.user, trace.conversation) for question in asked}
    with ctx.read() as conn:
        run.decisions = decided(ctx, conn, storage.names(conn, stored.row))
        guidance = given(ctx, conn, stored.given, trace.user, trace.conversation)
        hits = {hit.row: hit for found in (*recalled.values(), guidance) for hit in found}
        in_force = [ruling for _, ruling in rulings.in_force(ctx, conn, list(hits.values()))]
    retrieved = [text for event in run.of("retrieval") for text in Trace.parse({"context": event.step.output}).context]
    passages = [*trace.context, *retrieved]
    comparer = ctx.comparer.get() if run.judge and passages and any(ruling.bears for ruling in in_force) else None
    overruling = Overruling(in_force, " ".join(asked), comparer, context=passages)
    evidence = gather(trace.system_prompt, trace.context, trace.history, [], overruling)
    for reference in (*more, *map(Hit.reference, guidance), *(Reference(text, "decision") for text in run.decisions)):
        evidence.add(reference)
    known = {hit.row for hit in guidance}

    def facts_for(question: str) -> list[Hit]:
        return [hit for hit in recalled[question] if hit.row not in known]

    return Answers(run, evidence, facts_for, ctx.config.gate_rules)


def reading_key(config: Config, stored: Stored) -> str:
    """Changes when an LLM would have something new to read: the run, a dislike of it, the rubric or a rule."""
    disliked = [stored.comment] if stored.rating == "dislike" else False
    rules = [config.gate_rules] if config.gate_rules else []
    right = [{EXPECTED: stored.trace.expected}] if stored.trace.expected else []
    return digest(stored.trace._essence().model_dump(mode="json"), disliked, rubric.key(config), *rules, *right)


def read(ctx: Context, checked: Checked) -> Deep:
    suspects = [found for found in checked.found if found.kind not in UNDENIABLE]
    deep = reviewer.read(
        ctx, checked.run, checked.references, suspects, [words for words in checked.evidence.beaten if words.is_sure]
    )
    deep.key = reading_key(ctx.config, checked.run.stored)
    return deep


def _gate_rejection(run: Timeline, gated: Gated, findings: list[Found]) -> list[Found]:
    """A fault that the gate caught is still the app's."""
    if not gated or not run.answers or any(found.finding.type in OF_FACT for found in findings):
        return []
    whole_draft, result = gated
    _, draft = reasoning.split(whole_draft)
    if result.status not in ("flagged", "revised", "blocked") or not draft.strip():
        return []
    answer = run.answers[-1]
    went_out = answer.text == draft
    found = run.found("gate_rejection", "medium" if went_out else "low", answer, draft, TOPIC, evidence=result.reason)
    source = result.spans[0].source if result.spans else None
    return [found.model_copy(update={"source": source, "answer": draft[:1000]})]
