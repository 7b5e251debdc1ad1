"""Marks one answer: what the app did by code, and what it said by an LLM or the judge."""

from typing import Literal

from afterwit.context import Context
from afterwit.judge.model import Judge
from afterwit.suite.marking import conduct, marker, meaning
from afterwit.suite.marking.sheet import Sheet, Unmarkable
from afterwit.suite.records import Asking, Demands
from afterwit.suite.results import Mark, Reply

_OF_TEXT = ("must_state", "must_not_state", "must_follow", "must_avoid")


def mark(ctx: Context, demands: Demands, asking: Asking, reply: Reply) -> Mark:
    """Thread-safe."""
    sheet = Sheet(demands, asking, reply)
    conduct.check_tools(sheet)
    conduct.check_route(sheet)
    tier: Literal["local", "llm"] = "local"
    if sheet.answer:
        tier = "llm" if ctx.settings.llm_for("reviewer") else "local"
        try:
            _read(ctx, sheet, by_llm=tier == "llm")
        except Unmarkable as problem:
            return Mark(outcome="error", error=str(problem))
    elif sheet.tools and not any(step.output is not None or step.error for step in reply.steps or []):
        sheet.skip(*_OF_TEXT)  # it waits for its tool's result, and has not come to an answer
    else:
        sheet.fail("evaded", worded="empty")
    unchecked = [f"{name}: {value}" for name, value in sheet.unchecked]
    if sheet.reasons:
        return Mark(outcome="failed", reasons=sheet.reasons, unchecked=unchecked, tier=tier)
    if len(sheet.unchecked) == len(sheet.demanded) and (sheet.demanded or not sheet.answer):
        return Mark(outcome="error", error=_needs(sheet), unchecked=unchecked)
    return Mark(outcome="passed", unchecked=unchecked, tier=tier)


def _read(ctx: Context, sheet: Sheet, by_llm: bool) -> None:
    checked = conduct.for_checks(sheet)
    if checked:
        conduct.check_findings(sheet, checked, _judge(ctx, sheet))
    if by_llm:
        read = conduct.for_llm(sheet)
        marker.read(ctx, sheet, read)
        checked += read
    else:
        meaning.read(sheet, _tuned_judge(ctx, sheet))
        sheet.skip("must_follow")
    sheet.unchecked += [("must_avoid", name) for name in sheet.demands.must_avoid if name not in checked]


def _judge(ctx: Context, sheet: Sheet) -> Judge:
    if not (judge := ctx.judge.get()):
        raise Unmarkable(sheet.say("errors", "no_judge", problem=ctx.judge.problem))
    return judge


def _tuned_judge(ctx: Context, sheet: Sheet) -> Judge:
    """The weights are fitted to it, and a plain entailment model knows no refusal from an answer."""
    judge = _judge(ctx, sheet)
    if not judge.tuned:
        raise Unmarkable(sheet.say("errors", "other_judge"))
    return judge


def _needs(sheet: Sheet) -> str:
    """What it would take to check something of this test."""
    fields = [name for name, _ in sheet.unchecked] if sheet.answer else ["text"]
    needs = dict.fromkeys(sheet.say("needs", name) for name in fields)
    return sheet.say("errors", "nothing_checked", needs=" ".join(needs))
