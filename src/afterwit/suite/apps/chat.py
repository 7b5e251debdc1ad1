"""An app that is a model behind an OpenAI-compatible endpoint, and a prompt."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field

from afterwit.errors import InvalidInput
from afterwit.lessons.app_contract import AppFailed, Request, Service, shaped
from afterwit.packs.registry import structured
from afterwit.records import Input, as_text
from afterwit.settings import LLM
from afterwit.suite.apps.replies import Used
from afterwit.traces.readers.payloads import loaded
from afterwit.traces.record import Data, Text

_PLACEHOLDER = re.compile(r"\{\{ *(context|guidance) *\}\}")
_VERSION = re.compile(r"/v\d")
_ROUTE = "/chat/completions"
_MOST_ROUNDS = 8


class Prompt(Input, extra="forbid"):
    """`results` are what each tool gives, since no real one is run. `parameters` are added to each request."""

    system_prompt: str = Field("", validation_alias=AliasChoices("system_prompt", "system", "prompt"))
    tools: list[dict[str, Data]] = []
    results: dict[str, Data] = {}
    parameters: dict[str, Data] = {}


class _Function(Input):
    name: str
    arguments: Data = None


class _Call(Input):
    function: _Function
    id: str = ""


class _Message(Input):
    content: Text = ""
    refusal: Text = ""
    tool_calls: list[_Call] = []


class _Choice(Input):
    message: _Message


class _Completion(Input):
    choices: list[_Choice] = Field(min_length=1)
    usage: Used = Used()


def name(model: str, prompt: str | PathLike[str] | None) -> str:
    shown = Path(model).name if Path(model).is_absolute() else model  # a local server names a model by its path
    return f"{shown} + {Path(prompt).name}" if prompt else shown


def read_prompt(file: str | PathLike[str]) -> Prompt:
    path = Path(file).expanduser()
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"Cannot read the prompt in {path.name}: {error.strerror}") from None
    except ValueError:
        raise InvalidInput(f"The prompt in {path.name} is not UTF-8 text.") from None
    if path.suffix.lower() not in (".json", ".yaml", ".yml"):
        return Prompt(system_prompt=text.strip())
    try:
        return Prompt.parse(structured(text))
    except InvalidInput as error:
        raise InvalidInput(f"Cannot read the prompt in {path.name}: {error}") from None


class Endpoint:
    def __init__(self, service: Service, model: str, prompt: Prompt | None) -> None:
        self._service, self._model, self._prompt = service, model, prompt
        base = service.url.path.rstrip("/")
        if not base.endswith(_ROUTE):
            base += _ROUTE if _VERSION.search(base) else f"/v1{_ROUTE}"
        self._url = service.url.copy_with(path=base)
        self._cost(Used(read=1))  # loads the prices now, and not in the time of the first answer

    def __call__(self, request: Request) -> dict[str, Any]:
        prompt = self._prompt or Prompt(system_prompt=request["system_prompt"] or "")
        messages = _messages(prompt.system_prompt, request)
        body = prompt.parameters | {"model": self._model, "messages": messages}
        if prompt.tools:
            body["tools"] = [
                tool if "type" in tool else {"type": "function", "function": tool} for tool in prompt.tools
            ]
        if request["user"]:
            body["user"] = request["user"]
        steps: list[dict[str, Any]] = []
        for _ in range(_MOST_ROUNDS):
            reply = self._service.json("POST", self._url, body)
            completion = self._completion(reply)
            said = completion.choices[0].message
            usage = {"tokens": completion.usage.tokens, "cost": self._cost(completion.usage)}
            steps.append({"kind": "llm", "model": self._model, "usage": usage})
            steps += [_step(call, prompt) for call in said.tool_calls]
            if not said.tool_calls or any(call.function.name not in prompt.results for call in said.tool_calls):
                break
            messages.append(reply["choices"][0]["message"])  # whole, since some models want their thoughts back
            for call in said.tool_calls:
                result = as_text(prompt.results[call.function.name])
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        else:
            raise AppFailed(f"The model called tools {_MOST_ROUNDS} times over, and gave no answer.")
        answer = said.content or said.refusal
        # With no tools offered, nothing is known of those that the real app would call.
        knows_tools = prompt.tools or any(step["kind"] == "tool" for step in steps)
        return {"output": answer, "steps": steps} if knows_tools else {"output": answer, "usage": usage}

    def _completion(self, reply: Any) -> _Completion:
        if isinstance(reply, dict) and reply.get("error"):  # a gateway may say so with a 200
            raise AppFailed(f"The app failed: {self._service.quoted(as_text(reply['error']))}")
        with shaped():
            return _Completion.parse(reply)

    def _cost(self, used: Used) -> float | None:
        from afterwit.models import provider

        if used.cost is not None or not (used.read or used.written):
            return used.cost
        return provider.price(LLM(model=self._model), used.read or 0, used.written or 0)


def _step(call: _Call, prompt: Prompt) -> dict[str, Any]:
    tool = call.function
    return {"kind": "tool", "name": tool.name, "input": loaded(tool.arguments), "output": prompt.results.get(tool.name)}


def _messages(template: str, request: Request) -> list[dict[str, Any]]:
    values = {"context": "\n\n".join(request["context"]), "guidance": request["guidance"] or ""}
    system = _PLACEHOLDER.sub(lambda match: values[match[1]], template)
    if "context" not in _PLACEHOLDER.findall(template):
        system = f"{system}\n\n{values['context']}".strip()
    messages: list[dict[str, Any]] = [{"role": "system", "content": system}] if system else []
    for index, message in enumerate(request["history"]):
        role, content = message["role"], message["content"]
        if role == "tool":  # an endpoint refuses a result that follows no call
            function = {"name": message.get("name") or "tool", "arguments": "{}"}
            call = {"id": f"call{index:05}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
        elif content:
            messages.append({"role": role if role in ("system", "assistant") else "user", "content": content})
    return [*messages, {"role": "user", "content": request["input"]}]
