"""One answer beside its test, and what has been found against it so far."""

from dataclasses import dataclass, field

from afterwit.suite.records import Asking, Demands
from afterwit.suite.results import Fault, Reason, Reply
from afterwit.text import reasoning
from afterwit.text.templates import phrase
from afterwit.text.unicode import language, shorten

_QUOTED = 240  # characters, in a reason's text
_KEPT = 500  # and in its quote


class Unmarkable(Exception):
    """The answer's meaning could not be read. The message is for the owner."""


def _quoted(text: str) -> str:
    return shorten(text, _QUOTED).rstrip(".,;。，；") or text


@dataclass
class Sheet:
    """`unchecked` are pairs of a field of the demands and one of its values."""

    demands: Demands
    asking: Asking
    reply: Reply
    reasons: list[Reason] = field(default_factory=list)
    unchecked: list[tuple[str, str]] = field(default_factory=list)

    @property
    def answer(self) -> str:
        """What the user would see."""
        _, answer = reasoning.split(self.reply.output)
        return answer.strip()

    @property
    def tools(self) -> list[str]:
        return [step.name for step in self.reply.steps or [] if step.kind == "tool" and step.name]

    def say(self, table: str, name: str, /, **values: object) -> str:
        return phrase("suite/marking/wording.toml", table, name, language(self.asking.input), **values)

    def fail(
        self, fault: Fault, *, quote: str = "", demand: str = "", part: str = "", worded: str = "", **values: object
    ) -> None:
        """`part` is what is left out of the demand. `worded` names its phrase, where that is not the fault's own."""
        shown = {"text": _quoted(quote), "evidence": _quoted(demand), "part": _quoted(part)}
        text = self.say("reasons", worded or fault, **shown, **values)
        reason = Reason(fault=fault, text=text, quote=quote[:_KEPT] or None, demand=demand or None)
        if reason not in self.reasons:
            self.reasons.append(reason)

    def skip(self, *fields: str) -> None:
        self.unchecked += [demand for demand in self.demanded if demand[0] in fields]

    @property
    def demanded(self) -> list[tuple[str, str]]:
        lists = self.demands._demands().model_dump(exclude={"route", "may_refuse"})
        route = [("route", self.demands.route)] if self.demands.route else []
        return [(name, value) for name, values in lists.items() for value in values] + route
