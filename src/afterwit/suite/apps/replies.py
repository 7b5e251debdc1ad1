"""What an app returned, as a Reply."""

from typing import Any

from pydantic import AliasChoices, Field

from afterwit.lessons import app_contract
from afterwit.records import Input
from afterwit.suite.results import Reply
from afterwit.traces.record import Data


class Used(Input):
    """A call's usage, in OpenAI's words, Anthropic's or Langfuse's."""

    read: int | None = Field(None, ge=0, validation_alias=AliasChoices("input_tokens", "prompt_tokens", "input"))
    written: int | None = Field(
        None, ge=0, validation_alias=AliasChoices("output_tokens", "completion_tokens", "output")
    )
    total: int | None = Field(None, ge=0, validation_alias=AliasChoices("total_tokens", "tokens", "total"))
    cost: float | None = Field(None, ge=0, validation_alias=AliasChoices("cost", "total_cost"))

    @property
    def tokens(self) -> int | None:
        return total([self.read, self.written]) if self.total is None else self.total


class _Usage(Input):
    usage: Data = None  # it may be an SDK's own object


def read(returned: Any) -> Reply:
    fields = app_contract.fields(returned)
    played = app_contract.played(fields)
    with app_contract.shaped():
        whole = Used.parse(_Usage.parse({"usage": fields.get("usage")}).usage or {})
        stated = Used.parse({"tokens": fields.get("tokens"), "cost": fields.get("cost")})
        # A parent's usage is the sum of its children's, where they have any.
        parents = {step.parent for step in played.steps if step.usage}
        parts = [Used.parse(step.usage) for step in played.steps if step.usage and step.id not in parents]
        told = {
            "route": fields.get("route"),
            "app_version": fields.get("app_version"),
            "tokens": _first(stated.tokens, whole.tokens, total([part.tokens for part in parts])),
            "cost": _first(stated.cost, whole.cost, total([part.cost for part in parts])),
        }
        reply = Reply.parse(told)
    steps = None if fields.get("steps") is None else played.steps
    return reply.model_copy(update={"output": played.output, "steps": steps})


def total(amounts: list[Any]) -> Any:
    """Of those that are known. None if none is."""
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None


def _first(*amounts: float | None) -> float | None:
    return next((amount for amount in amounts if amount is not None), None)
