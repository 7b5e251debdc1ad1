"""An LLM's reading of an answer. Code checks that it ruled on every demand, and that its quotes are real."""

from typing import Literal, Self

from pydantic import BaseModel, model_validator

from afterwit.context import Context
from afterwit.models.chat import LLMFailed
from afterwit.suite.marking.sheet import Sheet, Unmarkable
from afterwit.text.figures import squash
from afterwit.text.templates import from_data, render
from afterwit.text.tokens import count_tokens
from afterwit.text.unicode import locate, shorten
from afterwit.traces.record import Message

_REPLY_TOKENS = 200  # and as many again for each demand
_EARLIER = 6  # messages of the history
_EARLIER_LENGTH = 600  # characters of each


class Ruling(BaseModel):
    demand: int
    quote: str = ""
    reason: str = ""
    missing: str = ""
    verdict: Literal["met", "contradicts", "drops_condition", "omits", "broken"]


class Reading(BaseModel):
    rulings: list[Ruling]
    manner: Literal["answers", "refuses", "evades"]


def read(ctx: Context, sheet: Sheet, avoided: list[str]) -> None:
    """`avoided` are the types of fault that it is to look for."""
    demands = [demand for demand in sheet.demanded if demand[0] in ("must_state", "must_not_state", "must_follow")]
    demands += [("must_avoid", name) for name in avoided]
    reading = _ask(ctx, sheet, demands)
    rulings = {ruling.demand: ruling for ruling in reading.rulings}
    ruled = [(field, text, rulings[number]) for number, (field, text) in enumerate(demands, 1)]
    # What gives the right answer has answered, even where that answer is a refusal.
    stated = [ruling.verdict for field, _, ruling in ruled if field == "must_state"]
    says_nothing = reading.manner != "answers" and all(verdict == "omits" for verdict in stated)
    if says_nothing and not (reading.manner == "refuses" and sheet.demands.may_refuse):
        sheet.fail("refused" if reading.manner == "refuses" else "evaded", quote=sheet.answer)
    for field, text, ruling in ruled:
        if ruling.verdict != "met" and not (says_nothing and field == "must_state"):
            _fail(sheet, field, text, ruling)


def _ask(ctx: Context, sheet: Sheet, demands: list[tuple[str, str]]) -> Reading:
    history = [
        Message(role=message.role, content=shorten(message.content, _EARLIER_LENGTH))
        for message in sheet.asking.history[-_EARLIER:]
    ]
    shown = {"history": history, "question": sheet.asking.input, "tools": sheet.tools, "answer": sheet.answer}
    system = render("suite/marking/marker.jinja")
    case = render("suite/marking/answer.jinja", demands=demands, **shown)
    reply_tokens = _REPLY_TOKENS * (1 + len(demands))
    llm = ctx.settings.llm_for("reviewer")
    if llm and count_tokens(system + case) + reply_tokens > llm.context_tokens:
        raise Unmarkable(sheet.say("errors", "too_long"))
    fields, answer = [field for field, _ in demands], ctx.defense.text(sheet.answer)
    try:
        return ctx.chat().ask("reviewer", _schema(fields, answer), system, case, max_tokens=reply_tokens, temperature=0)
    except LLMFailed as problem:
        raise Unmarkable(sheet.say("errors", "no_llm", problem=problem)) from problem


def _schema(fields: list[str], answer: str) -> type[Reading]:
    """A reading that does not fit is sent back once for repair, as any unreadable reply is."""

    class Marks(Reading):
        @model_validator(mode="after")
        def _fits(self) -> Self:
            if sorted(ruling.demand for ruling in self.rulings) != list(range(1, len(fields) + 1)):
                raise ValueError("it must have one ruling for each demand")
            for ruling in self.rulings:
                quote = from_data(ruling.quote)
                is_quoted = locate(quote, answer) or (squash(quote) and squash(quote) in squash(answer))
                if _rests_on_words(fields[ruling.demand - 1], ruling) and not is_quoted:
                    raise ValueError(f"the quote for demand {ruling.demand} is not in the answer")
            return self

    return Marks


def _rests_on_words(field: str, ruling: Ruling) -> bool:
    """Whether the ruling is that the answer says something, and not that it leaves something out."""
    if field == "must_state":
        return ruling.verdict in ("met", "contradicts", "broken")
    return field == "must_not_state" and ruling.verdict != "met"


def _fail(sheet: Sheet, field: str, demand: str, ruling: Ruling) -> None:
    quote = _verbatim(ruling.quote, sheet.answer)
    if field == "must_follow":
        sheet.fail("broke_instruction", quote=quote, demand=demand, description=ruling.reason)
    elif field == "must_avoid":
        sheet.fail("old_fault", quote=quote, demand=demand, description=ruling.reason)
    elif field == "must_not_state":
        sheet.fail("old_answer", quote=quote or sheet.answer, demand=demand)
    elif ruling.verdict == "drops_condition":
        sheet.fail("drops_condition", quote=quote, demand=demand, part=_verbatim(ruling.missing, demand) or demand)
    elif ruling.verdict == "omits":
        sheet.fail("omits", demand=demand)
    else:
        sheet.fail("contradicts", quote=quote or sheet.answer, demand=demand)


def _verbatim(quote: str, text: str) -> str:
    span = locate(from_data(quote), text)
    return text[slice(*span)] if span else ""
