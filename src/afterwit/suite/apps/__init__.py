"""The app under test: a `function`, an address, a model behind a `chat` endpoint, or a `dify` app.

Each kind is a function of replay's contract. `App` gives it a deadline, and `replies` reads what it returns.
"""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass
from os import PathLike
from typing import Any

from afterwit.errors import InvalidInput
from afterwit.lessons import app_contract
from afterwit.lessons.app_contract import AppFailed as AppFailed
from afterwit.lessons.app_contract import Function, Request, Service
from afterwit.suite.apps import chat, dify, function, replies
from afterwit.suite.results import Reply

_DIFY = re.compile(r"dify:(?=\w+://)", re.IGNORECASE)
_BLANK: Request = {
    "history": [],
    "system_prompt": "",
    "context": [],
    "user": None,
    "guidance": "",
    "route": None,
}


@dataclass(frozen=True)
class App:
    """`name` says what it is, with no address, key or path."""

    name: str
    _answer: Function
    close: Callable[[], None]
    _timeout: float

    def ask(self, request: Request) -> Reply:
        """Thread-safe. A call that hangs is left behind in its thread, which keeps no process from ending."""
        outcome: Future[Any] = Future()
        own_copy = deepcopy(_BLANK | request)  # an app may append to its history

        def call() -> None:
            try:
                outcome.set_result(app_contract.called(self._answer, own_copy))
            except AppFailed as error:
                outcome.set_exception(error)
            except BaseException as error:  # no other thread would hear of it
                outcome.set_exception(AppFailed(f"The app failed: {app_contract.cause(error)}"))

        threading.Thread(target=copy_context().run, args=(call,), name="afterwit-app", daemon=True).start()
        try:
            returned = outcome.result(self._timeout)
        except TimeoutError:
            raise app_contract.too_slow(self._timeout) from None
        return replies.read(returned)


def of(
    app: str | Callable[..., Any],
    *,
    model: str | None = None,
    prompt: str | PathLike[str] | None = None,
    api_key: str | None = None,
    timeout: float = app_contract.TIMEOUT,
) -> App:
    """Nothing is sent until the first question."""
    if not 0 < timeout < threading.TIMEOUT_MAX:
        raise InvalidInput("timeout must be more than 0.")
    if not (callable(app) or isinstance(app, str)):
        raise function.unknown_kind()
    named = app.strip() if isinstance(app, str) else ""
    is_dify = bool(_DIFY.match(named))
    is_address = "://" in named and not is_dify
    if (model or prompt) and not (is_address and model):
        raise InvalidInput(
            "An OpenAI-compatible endpoint needs its address and a model. No other app takes a model or a prompt."
        )
    if is_dify:
        if not api_key:
            raise InvalidInput("A Dify app needs its API key.")
        service = Service(_DIFY.sub("", named, count=1), api_key, timeout)
        return App("Dify app", dify.Dify(service), service.close, timeout)
    if model:
        setup = chat.read_prompt(prompt) if prompt else None
        service = Service(named, api_key, timeout)
        return App(chat.name(model, prompt), chat.Endpoint(service, model, setup), service.close, timeout)
    if is_address:
        service = Service(named, api_key, timeout)
        return App("HTTP app", service, service.close, timeout)
    name, found = function.imported(named) if isinstance(app, str) else (function.name(app), app)
    return App(name, function.awaited(found, timeout), lambda: None, timeout)
