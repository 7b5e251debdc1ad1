"""The LLM's reading of a whole run. Code checks every quote that it gives."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, create_model

from afterwit.context import Context
from afterwit.gate.reviewer import fit, found_in
from afterwit.judge.claims import claims
from afterwit.judge.overruling import Overruled
from afterwit.judge.references import Reference
from afterwit.models.chat import LLMFailed
from afterwit.records import as_text
from afterwit.review import rubric, suggestions, wording
from afterwit.review.checks import answers, expected
from afterwit.review.result import EXPECTED, TOPIC, Found, Severity, Suggestion
from afterwit.review.timeline import Event, Timeline
from afterwit.text.templates import from_data, render
from afterwit.text.tokens import count_tokens
from afterwit.text.unicode import shorten

_OWN_TOKENS = 2200  # the instructions and the reply
_REPLY_TOKENS = 1200
_TAG_TOKENS = 20  # around a step
_MOST = 20  # suspects and findings in a part


class Fault(BaseModel):
    step: str
    quote: str = Field(description="The faulty words, copied exactly from that step.")
    evidence: str = ""
    followed: str = ""
    description: str
    cause: str = ""
    type: str
    severity: Severity
    suspect: int = 0


class Advice(BaseModel):
    text: str
    conflict: str = ""


class Reading(BaseModel):
    # No defaults: a reply of {} must not read as "no findings".
    findings: list[Fault]
    dropped: list[int] = []
    suggestions: list[
        Annotated[Advice, BeforeValidator(lambda item: {"text": item} if isinstance(item, str) else item)]
    ]
    summary: str
    carry: str = ""


@cache
def _schema(types: tuple[str, ...]) -> type[Reading]:
    named: Any = Literal[types]
    fault: Any = create_model("Fault", __base__=Fault, type=(named, ...))
    return create_model("Reading", __base__=Reading, findings=(list[fault], ...))


class Deep(BaseModel):
    """`key` stands for all that was read. `dropped` are the ids of local findings that are no fault."""

    key: str = ""
    found: list[Found] = []
    dropped: list[str] = []
    suggestions: list[Suggestion] = []
    summary: str = ""
    notice: str | None = None


class Block(NamedTuple):
    """A step as an LLM is shown it."""

    label: str
    who: str
    text: str


def read(
    ctx: Context, run: Timeline, references: list[Reference], suspects: list[Found], beaten: Sequence[Overruled] = ()
) -> Deep:
    """A run that is too long for the model is read in parts."""
    dimensions = rubric.dimensions(ctx.config, handoffs=bool(run.of("work")) or run.has_handoffs) or rubric.DIMENSIONS
    rules = ctx.config.gate_rules
    llm = ctx.settings.llm_for("reviewer")
    room = max(500, (llm.context_tokens if llm else 0) - _OWN_TOKENS - sum(map(count_tokens, rules)))
    right = shorten(run.trace.expected, room // 2) if run.held_answer else ""
    room -= count_tokens(right)
    steps = blocks(run)
    run_size = sum(count_tokens(step.text) + _TAG_TOKENS for step in steps)
    references_size = sum(count_tokens(reference.text) + 10 for reference in references)
    for_references = min(max(room // 2, room - run_size), references_size)
    parts = list(_parts(steps, room - for_references))
    prompt = render("review/reviewer.jinja", dimensions=dimensions, has_expected=bool(right))
    opening = shorten(run.trace.input, 300)
    case_of = partial(render, "review/case.jinja", run=run, rules=rules, opening=opening, right=right, parts=len(parts))
    chat = ctx.chat()
    deep = Deep()
    unfounded = 0  # findings whose quotes are not in the run
    carried = ""  # the LLM's notes for its next part
    any_excerpts = False
    for number, part in enumerate(parts, 1):
        labels = {step.label for step in part}
        here = [found for found in suspects if run.events[found.position].label in labels][:_MOST]
        suspect_ids = {place: found.finding.id for place, found in enumerate(here, 1)}
        shown, excerpts = fit(references, " ".join(step.text for step in part), for_references)
        case = case_of(
            part=part, number=number, references=shown, excerpts=excerpts, carried=carried, suspects=here, beaten=beaten
        )
        reading = chat.ask("reviewer", _schema(tuple(dimensions)), prompt, case, max_tokens=_REPLY_TOKENS)
        findings = []
        for fault in reading.findings[:_MOST]:
            if found := _checked(run, fault, dimensions, references, rules):
                findings.append(found.model_copy(update={"confirms": suspect_ids.get(fault.suspect)}))
            else:
                unfounded += 1
        if findings or not reading.findings:  # or else its summary and advice are of faults that are not there
            deep.summary = deep.summary if deep.found else shorten(reading.summary, 400)
            advised = [advice for advice in reading.suggestions[:5] if advice.text.strip() not in prompt]
            deep.suggestions += [_weighed(run, advice) for advice in advised]
        deep.found += findings
        deep.dropped += [suspect_ids[place] for place in reading.dropped if place in suspect_ids]
        carried = shorten(reading.carry or carried, room // 8)
        any_excerpts |= excerpts
    if unfounded and not deep.found:
        raise LLMFailed("The reviewer found faults only in words that are not in the run.")
    deep.notice = _notice(unfounded, any_excerpts)
    return deep


def _weighed(run: Timeline, advice: Advice) -> Suggestion:
    return suggestions.weighed(run, shorten(advice.text, 400), from_data(advice.conflict))


def _notice(unfounded: int, any_excerpts: bool) -> str | None:
    notices = []
    if unfounded:
        notices.append(f"{unfounded} of the reviewer's findings quoted words that are not in the run.")
    if any_excerpts:
        notices.append("The reviewer read only the closest parts of the references.")
    return " ".join(notices) or None


def block(event: Event) -> Block:
    step = event.step
    called = as_text(step.input) if event.role != "user" else ""
    lines = [f"input: {called}" if called else "", event.text, f"error: {step.error}" if step.error else ""]
    who = " ".join(filter(None, [event.role, step.agent, step.name]))
    return Block(event.label, who, "\n".join(filter(None, lines)))


def blocks(run: Timeline) -> list[Block]:
    metadata = [Block("metadata", "app", as_text(run.trace.metadata))] if run.trace.metadata else []
    history = [Block("earlier", message.role, message.content) for message in run.trace.history]
    return [*metadata, *history, *map(block, run.events)]


def _parts(steps: list[Block], room: int) -> Iterator[list[Block]]:
    """Runs of steps that fit. A step too long for one part goes on in the next, so nothing is cut."""
    part: list[Block] = []
    left = room
    for label, who, text in steps:
        width = len(text) + 1 if count_tokens(text) + _TAG_TOKENS <= room else max(100, room - _TAG_TOKENS)
        for start in range(0, max(1, len(text)), width):
            piece = text[start : start + width]
            size = count_tokens(piece) + _TAG_TOKENS
            if part and size > left:
                yield part
                part, left = [], room
            part.append(Block(label, who, piece))
            left -= size
    yield part


def tokens(run: Timeline) -> tuple[int, int]:
    """About how many a reading would send, and get back."""
    prompt = render("review/reviewer.jinja", dimensions=rubric.DIMENSIONS, has_expected=bool(run.held_answer))
    sent = [prompt, run.trace.system_prompt, *run.trace.context, *(step.text for step in blocks(run))]
    sent += [run.trace.expected] if run.held_answer else []
    return sum(count_tokens(text) + 10 for text in sent), _REPLY_TOKENS // 5


def _evidence(run: Timeline, quote: str, references: list[Reference]) -> tuple[str | None, Reference | None]:
    """A reference's whole sentences, since a lesson may repeat them. Or else a step's words."""
    if not quote.strip():
        return None, None
    for reference in references:
        if span := found_in(quote, reference.text):
            touched = [claim for claim in claims(reference.text) if claim.overlaps(*span)]
            if touched and touched[-1].end - touched[0].start < 300:
                span = touched[0].start, touched[-1].end
            return reference.text[slice(*span)], reference
    for step in blocks(run):
        if span := found_in(quote, step.text):
            return step.text[slice(*span)], None
    return None, None


def _against_expected(run: Timeline, event: Event, fault: Fault, other_evidence: str | None) -> str | None:
    """The words of the right answer, if the fault is that the final one differs from it."""
    if event is not run.held_answer or fault.type not in ("fact_error", "missed_need"):
        return None
    right = run.trace.expected
    if fault.evidence.strip() and (span := found_in(fault.evidence, right)):
        return right[slice(*span)]
    return None if other_evidence and fault.type == "fact_error" else right


def _located(run: Timeline, fault: Fault) -> tuple[Event, str] | None:
    """The step that holds its quote, which need not be the one that the model named, and the words there."""
    for event in sorted(run.events, key=lambda event: (event.label != fault.step, event.role != "answer")):
        if event.role == "user" and fault.type in ("fact_error", "tone"):
            continue  # these are faults in the app's own words
        text = block(event).text
        if span := found_in(fault.quote, text):
            return event, text[slice(*span)]
    return None


def _checked(
    run: Timeline, fault: Fault, dimensions: dict[str, str], references: list[Reference], rules: Sequence[str]
) -> Found | None:
    """The fault as a finding, if its quote is in the run."""
    if not (place := _located(run, fault)):
        return None
    event, quote = place
    if fault.type == "broken_constraint" and fault.evidence.strip():
        for rule in rules:
            if found_in(fault.evidence, rule):
                return answers.broken_rule(run, event, quote, rule).having(severity=fault.severity, tier="llm")
    kind, details = fault.type, {}
    evidence, reference = _evidence(run, fault.evidence, references)
    followed, source = _evidence(run, fault.followed, references)
    right = _against_expected(run, event, fault, evidence)
    if source and event.role == "answer" and not run.has_data_before(event):
        kind, evidence, reference = "doubted", followed, source
    elif right:
        kind, evidence = "contradicts_expected" if kind == "fact_error" else "omits_expected", right
    elif kind == "fact_error" and run.has_data_before(event):
        kind, details = "misread_data", {"what": wording.say("things", "fact", run.language)}
    elif kind not in rubric.DIMENSIONS | rubric.HANDOFF:
        kind, details = "dimension", {"name": fault.type, "meaning": dimensions[fault.type]}
    judged = fault.model_dump(include={"type", "severity"})
    finding = event.finding(quote, evidence, description=shorten(fault.description, 500), tier="llm", **judged)
    origin = answers.origin(reference) if reference and kind in ("fact_error", "doubted") else {}
    if right:
        found = run.placed(finding, event, kind=kind, cause=TOPIC, **origin or {"source": EXPECTED})
        return expected.with_expected(found, right)
    if kind in ("fact_error", "missed_need", "doubted"):
        return run.placed(finding, event, kind=kind, cause=TOPIC, **origin)
    gist = shorten(wording.shareable(fault.cause), 160)
    return run.placed(finding, event, kind=kind, cause=f"llm:{fault.type}", gist=gist, details=details)
