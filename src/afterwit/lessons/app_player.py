"""Answers one turn of a recorded run again: by a model that plays the app, or by the app itself."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from pydantic import BaseModel, model_validator

from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.lessons import app_contract
from afterwit.lessons.app_contract import AppFailed, Service
from afterwit.records import as_text, new_id
from afterwit.review import reviewer
from afterwit.review.timeline import Event, Timeline
from afterwit.text.templates import render
from afterwit.text.tokens import count_tokens
from afterwit.traces.record import Step
from afterwit.traces.storage import Stored

App = Callable[[dict[str, Any]], str | Mapping[str, Any]]

_MOST_CALLS = 6
_REPLY_TOKENS = 800


class Unclear(Exception):
    """This run cannot be played to its end."""


class Move(BaseModel):
    tool: str = ""
    arguments: str = ""
    answer: str = ""

    @model_validator(mode="after")
    def _does_something(self) -> "Move":
        if not (self.tool.strip() or self.answer.strip()):
            raise ValueError("it has neither a tool nor an answer")
        return self


@dataclass
class Scene:
    """A run, up to the user's message at `start`."""

    run: Timeline
    start: Event

    @property
    def history(self) -> list[dict[str, str]]:
        messages = [message.model_dump() for message in self.run.trace.history]
        for event in self.run.events[: self.start.position]:
            if event.role in ("user", "answer"):
                messages.append({"role": "user" if event.role == "user" else "assistant", "content": event.text})
        return messages

    def then(self, steps: list[Step], answer: str) -> Stored:
        """The run, had it gone on so. What it retrieved stays as it was."""
        run, after = self.run, self.start.position + 1
        rest_of_turn = takewhile(lambda event: event.role != "user", run.events[after:])
        played = [event.step for event in run.events[:after] if event.step.id]
        played += [event.step for event in rest_of_turn if event.role == "retrieval"]
        played += steps
        if run.is_conversation and answer:
            played.append(Step(id=new_id(), kind="llm", output=answer))
        changed = {"steps": played, "output": "" if run.is_conversation else answer, "metadata": {}}
        if not (run.held_answer and run.message_before(run.held_answer) is self.start):
            changed["expected"] = ""  # it is another turn's. For its own, it judges the new answer
        return replace(run.stored, trace=run.trace.model_copy(update=changed), rating=None, comment=None)


def by_model(ctx: Context, turn: Scene, guidance: str) -> tuple[Stored, str]:
    """A tool gives what it gave in the recorded run. Nothing real is called."""
    recorded = [event.step for event in turn.run.of("tool") if event.step.name]
    tools = {step.name: ", ".join(step.input) if isinstance(step.input, dict) else "" for step in recorded}
    for tool in turn.run.trace.tools:
        tools[tool.name] = as_text(tool.model_dump(exclude={"name"}, exclude_defaults=True))
    llm = ctx.settings.llm_for("answer")
    system = "\n\n".join(filter(None, [render("lessons/player.jinja"), guidance]))
    steps: list[Step] = []
    for _ in range(_MOST_CALLS):
        so_far = turn.then(steps, "")
        shown = [block for block in reviewer.blocks(Timeline(so_far)) if block.text.strip()]
        case = render("lessons/turn.jinja", trace=so_far.trace, tools=tools, steps=shown)
        if llm and count_tokens(system + case) + _REPLY_TOKENS > llm.context_tokens:
            raise Unclear("The run is longer than the model reads.")
        move = ctx.chat().ask("answer", Move, system, case, max_tokens=_REPLY_TOKENS, temperature=0)
        if move.tool in tools:
            steps.append(_recorded_result(move, recorded, steps))
        elif move.answer.strip():
            return turn.then(steps, move.answer), move.answer
        else:
            raise Unclear("The model called a tool that the recorded run does not have.")
    raise Unclear("The model did not come to an answer.")


def _recorded_result(call: Move, recorded: list[Step], played: list[Step]) -> Step:
    """A call that is made again gets its next result, while there is one."""
    try:
        arguments = json.loads(call.arguments or "null")
    except ValueError:
        arguments = call.arguments
    same = [step for step in recorded if step.name == call.tool and (step.input or None) == (arguments or None)]
    if not same:
        raise Unclear(f"The recorded run has no result for this call of {call.tool}.")
    repeats = sum(step.name == call.tool and step.input == same[0].input for step in played)
    return same[min(repeats, len(same) - 1)].model_copy(update={"id": new_id()})


def by_app(app: App, turn: Scene, guidance: str, route: str | None) -> tuple[Stored, str]:
    request = {"input": turn.start.text, "history": turn.history, "guidance": guidance, "route": route}
    request |= turn.run.trace.model_dump(include={"system_prompt", "context", "user"})
    try:
        reply = app_contract.called(app, request)
        played = app_contract.played(app_contract.fields(reply))
    except AppFailed as error:
        raise Unclear(str(error)) from error
    if not played.output.strip():
        raise Unclear("The app gave no output.")
    return turn.then([step.model_copy(update={"id": new_id()}) for step in played.steps], played.output), played.output


def served_app(ctx: Context) -> Service:
    """The address is the owner's setting, and never a caller's."""
    if not (url := ctx.settings.replay_url):
        raise InvalidInput("To replay with your real app, set AFTERWIT_REPLAY_URL to where it answers.")
    return Service(url)
