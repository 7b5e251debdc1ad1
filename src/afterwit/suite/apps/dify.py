"""An app in Dify, through its Service API. Always streamed: agents must be, and only events tell of tools."""

import json
import threading
import time
from dataclasses import dataclass
from typing import Any

from afterwit.lessons.app_contract import AppFailed, Request, Service, too_slow
from afterwit.suite.apps.dify_events import Run
from afterwit.traces.readers.payloads import object_in, objects_in

_CHAT = "chat-messages"
_ROUTES = {"workflow": "workflows/run", "completion": "completion-messages"}  # every other mode is a chat
_QUESTION_NAMES = ("query", "question", "input", "message", "text")
_TEXT_KINDS = ("text-input", "paragraph")
_NO_USER = "afterwit-test"  # Dify needs one


@dataclass
class _Form:
    """How the app is called. `variables` are its inputs by name, each with its `kind`."""

    route: str
    variables: dict[str, dict[str, Any]]


class Dify:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._given = dict(service.url.params)  # values for the app's own inputs
        base = service.url.path.rstrip("/")
        for route in (_CHAT, *_ROUTES.values()):
            base = base.removesuffix(f"/{route}")
        self._base = service.url.copy_with(path=f"{base or '/v1'}/", query=None)
        self._form: _Form | None = None
        self._asking = threading.Lock()

    def __call__(self, request: Request) -> dict[str, Any]:
        deadline = time.monotonic() + self._service.timeout
        form = self._known_form()
        body = {"inputs": self._inputs(form, request), "user": request["user"] or _NO_USER}
        earlier = [] if "history" in form.variables else request["history"]
        asked_before = [message["content"] for message in earlier if message["role"] == "user" and message["content"]]
        if earlier and (form.route != _CHAT or not asked_before):
            raise AppFailed(
                "This test's history cannot be played on this Dify app. Give the app an input named history."
            )
        if form.route != _CHAT:
            return self._run(form.route, body, deadline).reply()
        # Dify takes no history, so the user's earlier messages are sent again, and the app answers each anew.
        body |= {"conversation_id": "", "auto_generate_name": False}
        for query in [*asked_before, request["input"]]:
            run = self._run(_CHAT, body | {"query": query}, deadline)
            body["conversation_id"] = run.conversation
        return run.reply()

    def _known_form(self) -> _Form:
        with self._asking:
            self._form = self._form or self._read_form()
            return self._form

    def _read_form(self) -> _Form:
        info = object_in(self._service.json("GET", self._base.join("info")))
        if not info.get("mode"):
            raise AppFailed("Dify did not say what kind of app this is. Give the API address of a current Dify.")
        parameters = object_in(self._service.json("GET", self._base.join("parameters")))
        variables = {}
        for control in objects_in(parameters.get("user_input_form")):
            for kind, variable in control.items():
                if kind != "external_data_tool":  # which Dify fills in itself
                    variables[variable["variable"]] = variable | {"kind": kind}
        return _Form(_ROUTES.get(info["mode"], _CHAT), variables)

    def _inputs(self, form: _Form, request: Request) -> dict[str, Any]:
        """An input that is named as a field of the request gets that field."""
        offered = {name: request[name] or "" for name in ("system_prompt", "user", "guidance", "route")}
        offered["context"] = "\n\n".join(request["context"])
        offered["history"] = json.dumps(request["history"], ensure_ascii=False)
        inputs = {name: variable["default"] for name, variable in form.variables.items() if variable.get("default")}
        inputs |= self._given
        inputs |= {name: value for name, value in offered.items() if name in form.variables and value}
        if form.route != _CHAT:
            inputs[_question_name(form, taken={*offered, *self._given})] = request["input"]
        for name, variable in form.variables.items():
            if variable.get("required") and name not in inputs:
                raise AppFailed(f"The Dify app needs its input {name}. End its address with ?{name}=VALUE.")
        return inputs

    def _run(self, route: str, body: dict[str, Any], deadline: float) -> Run:
        import httpx2

        run = Run(is_workflow=route == _ROUTES["workflow"])
        with self._service.stream("POST", self._base.join(route), body | {"response_mode": "streaming"}) as response:
            for event in httpx2.EventSource(response, max_event_size=None):
                if time.monotonic() > deadline:  # pings would keep it open for ever
                    raise too_slow(self._service.timeout)
                run.read(object_in(event.data))
        if run.error:
            raise AppFailed(f"The app failed: {self._service.quoted(run.error)}")
        if run.is_paused:
            raise AppFailed("The Dify app stopped to wait for a person.")
        if not run.has_ended:
            raise AppFailed("Dify's reply broke off before its end.")
        return run


def _question_name(form: _Form, taken: set[str]) -> str:
    """The input with a question's name, or else the only one that could hold it."""
    free = [name for name, variable in form.variables.items() if variable["kind"] in _TEXT_KINDS and name not in taken]
    named = [name for usual in _QUESTION_NAMES for name in free if name.lower() == usual]
    required = [name for name in free if form.variables[name].get("required")]
    for candidates in (named[:1], free, required):
        if len(candidates) == 1:
            return candidates[0]
    raise AppFailed("It is not clear which input of the Dify app takes the question. Name that one query.")
