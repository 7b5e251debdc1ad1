"""The LLM's reading of a whole run. Code checks every quote that it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from afterwit.gate.evidence import Reference
from afterwit.gate.reviewer import fit
from afterwit.models.chat import Chat, LLMFailed
from afterwit.records import as_text
from afterwit.review import wording
from afterwit.review.check_answers import has_data
from afterwit.review.result import TOPIC, Finding, Found, Severity
from afterwit.review.timeline import Event, Timeline
from afterwit.templates import from_data, render
from afterwit.text.tokens import count_tokens
from afterwit.text.unicode import locate, shorten

_OWN_TOKENS = 1500  # the instructions and the reply
_REPLY_TOKENS = 900


class Fault(BaseModel):
    step: str
    quote: str = Field(description="The faulty words, copied exactly from that step.")
    description: str
    type: Literal["missed_need", "inconsistency", "fact_error", "broken_constraint", "tone"]
    severity: Severity


class Reading(BaseModel):
    # No defaults: a reply of {} must not read as "no findings".
    findings: list[Fault]
    suggestions: list[str]
    summary: str


@dataclass
class Deep:
    found: list[Found] = field(default_factory=list)
    suggestions: list[str] = field(default_factory=list)
    summary: str = ""
    notice: str | None = None


def read(chat: Chat, run: Timeline, references: list[Reference], suspects: list[Found]) -> Deep:
    llm = chat.settings.llm_for("reviewer")
    room = max(500, (llm.context_tokens if llm else 0) - _OWN_TOKENS)
    blocks = _blocks(run)
    size = sum(count_tokens(text) + 20 for _, _, text in blocks)
    about = f"{run.trace.input} {run.trace.output}"
    shown, excerpts = fit(references, about, max(room // 2, room - size))
    parts = list(_parts(blocks, room - sum(count_tokens(each.text) + 10 for each in shown)))
    deep, unfounded, prompt = Deep(), 0, render("review/reviewer.jinja")
    for number, part in enumerate(parts, 1):
        here = {name for name, _, _ in part}
        case = render(
            "review/case.jinja",
            run=run,
            references=shown,
            excerpts=excerpts,
            part=part,
            number=number,
            parts=len(parts),
            opening=shorten(run.trace.input, 300),
            suspects=[each.finding for each in suspects if _label(run.events[each.position]) in here][:10],
        )
        reading = chat.ask("reviewer", Reading, prompt, case, max_tokens=_REPLY_TOKENS)
        found = [each for fault in reading.findings[:20] if (each := _checked(run, fault))]
        unfounded += len(reading.findings[:20]) - len(found)
        if found or not (deep.found or reading.findings):
            deep.summary = shorten(reading.summary, 400)
            deep.suggestions += [shorten(text, 400) for text in reading.suggestions[:5] if text.strip() not in prompt]
        deep.found += found
    if unfounded and not deep.found:
        raise LLMFailed("The reviewer found faults only in words that are not in the run.")
    notices = [f"{unfounded} of the reviewer's findings quoted words that are not in the run."] * bool(unfounded)
    notices += ["The reviewer read only the closest parts of the references."] * excerpts
    deep.notice = " ".join(notices) or None
    return deep


Block = tuple[str, str, str]  # a step's id, who acted, and its text


def _label(event: Event) -> str:
    return event.step.id or ("input" if event.role == "user" else "output")


def _text(event: Event) -> str:
    called = as_text(event.step.input) if event.role in ("tool", "retrieval", "work") else ""
    lines = [called and f"input: {called}", event.text, event.step.error and f"error: {event.step.error}"]
    return "\n".join(filter(None, lines))


def _blocks(run: Timeline) -> list[Block]:
    blocks = [("earlier", message.role, message.content) for message in run.trace.history]
    for event in run.events:
        who = " ".join(filter(None, [event.role, event.step.agent, event.step.name]))
        blocks.append((_label(event), who, _text(event)))
    return blocks


def _parts(blocks: list[Block], room: int) -> Iterator[list[Block]]:
    """Runs of steps that fit. A step too long for one part goes on in the next, so nothing is cut."""
    part: list[Block] = []
    left = room
    for name, who, text in blocks:
        width = len(text) + 1 if count_tokens(text) + 20 <= room else max(100, room - 20)
        for start in range(0, max(1, len(text)), width):
            piece = text[start : start + width]
            if part and count_tokens(piece) + 20 > left:
                yield part
                part, left = [], room
            part.append((name, who, piece))
            left -= count_tokens(piece) + 20
    yield part


def _checked(run: Timeline, fault: Fault) -> Found | None:
    """The finding at the step that holds its quote, which need not be the one that the model named."""
    for event in sorted(run.events, key=lambda event: (_label(event) != fault.step, event.role != "answer")):
        text = _text(event)
        if event.role == "user" and fault.type in ("fact_error", "tone"):
            continue  # these are faults in the app's own words
        if span := locate(fault.quote, text) or locate(from_data(fault.quote), text):
            break
    else:
        return None
    kind: str = fault.type
    details = {}
    if kind == "fact_error" and has_data(run.events[: event.position]):
        kind, details = "misread_data", {"what": wording.say("things", "fact", run.language)}
    finding = Finding(
        type=fault.type,
        severity=fault.severity,
        description=shorten(fault.description, 500),
        step=event.step.id,
        agent=event.step.agent,
        quote=text[span[0] : span[1]][:500],
        tier="llm",
    )
    return Found(
        finding=finding,
        trace_id=run.stored.id,
        position=event.position,
        language=run.language,
        kind=kind,
        cause=TOPIC if kind in ("fact_error", "missed_need") else kind,
        details=details,
        asked=event.asked[:1000],
        answer=event.text[:1000] if event.role == "answer" else "",
    )
