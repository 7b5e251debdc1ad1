"""What the app did: its tools, its route, and the faults that the review's checks find."""

from afterwit.gate.draft_evidence import gather
from afterwit.judge.model import Judge
from afterwit.review import wording
from afterwit.review.checker import CHECKS
from afterwit.review.checks.answers import Answers
from afterwit.review.result import SYMPTOMS
from afterwit.review.timeline import Timeline
from afterwit.suite.marking.sheet import Sheet
from afterwit.traces.record import Trace
from afterwit.traces.storage import Stored

# Types of finding, by what it takes to find one. Any other local type takes the app's steps.
_IN_THE_TEXT = ("format", "knowledge_gap")
_AGAINST_REFERENCES = ("fact_error", "unsupported")
_OF_A_LIVE_RUN = (*SYMPTOMS, "gate_rejection", "failed_command")
_READ_BY_LLM = ("missed_need", "inconsistency", "broken_constraint", "wrong_action", "tone")


def check_tools(sheet: Sheet) -> None:
    if sheet.reply.steps is None:
        sheet.skip("must_call", "must_not_call")
        return
    called = list(dict.fromkeys(sheet.tools))
    for tool in sheet.demands.must_call:
        if not _is_among(tool, called):
            worded = "other_tool" if called else "missed_tool"
            sheet.fail("missed_tool", demand=tool, worded=worded, called=", ".join(called))
    for tool in sheet.demands.must_not_call:
        if _is_among(tool, called):
            sheet.fail("wrong_tool", demand=tool)


def _is_among(tool: str, called: list[str]) -> bool:
    """A Dify node's span has the node's type before its title."""
    return any(tool in (name, f"tool_{name}", f"http-request_{name}") for name in called)


def check_route(sheet: Sheet) -> None:
    wanted, taken = sheet.demands.route, sheet.reply.route
    if not taken:
        sheet.skip("route")
    elif wanted and taken != wanted:
        sheet.fail("wrong_route", demand=wanted, taken=taken)


def for_llm(sheet: Sheet) -> list[str]:
    """The types to avoid that only an LLM can be sure are absent."""
    return [name for name in sheet.demands.must_avoid if name in _READ_BY_LLM]


def for_checks(sheet: Sheet) -> list[str]:
    """The types to avoid that the local checks could find in this reply."""
    local = wording.types().difference(_OF_A_LIVE_RUN, _READ_BY_LLM)
    return [name for name in sheet.demands.must_avoid if name in local and _can_be_found(sheet, name)]


def _can_be_found(sheet: Sheet, name: str) -> bool:
    if name in _AGAINST_REFERENCES:
        retrieved = any(step.kind in ("tool", "retrieval") for step in sheet.reply.steps or [])
        return bool(sheet.asking.context) or retrieved
    return name in _IN_THE_TEXT or sheet.reply.steps is not None


def check_findings(sheet: Sheet, types: list[str], judge: Judge) -> None:
    """The test's instructions stand in for the system prompt, which is where the checks look for a format."""
    trace = Trace(
        **sheet.asking.model_dump(),
        output=sheet.answer,
        steps=[step.model_copy() for step in sheet.reply.steps or []],
        system_prompt="\n".join(sheet.demands.must_follow),
    )
    stored = Stored(row=0, id="test", trace=trace, version=0, submitted=True, rating=None, comment=None, given=[])
    run = Timeline(stored, judge)
    evidence = gather(trace.system_prompt, trace.context, trace.history, [])
    findings = list(Answers(run, evidence, facts_for=lambda _: []).check())
    findings += [found for check in CHECKS for found in check(run)]
    for found in findings:
        finding = found.finding
        if finding.type in types and found.kind != "outage":  # a service that is down is no fault of the app's
            sheet.fail("old_fault", quote=finding.quote, demand=finding.type, description=finding.description)
