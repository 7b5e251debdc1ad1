"""Gates any function that returns an answer."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from afterwit.errors import InvalidInput
from afterwit.gate.result import GateResult

F = TypeVar("F", bound=Callable[..., Any])

_QUESTIONS = ("question", "query", "message", "prompt", "input", "text")
_PLAIN = (str, int, list, tuple, dict)
_REFERENCES = (
    "context",
    "sources",
    "history",
    "system_prompt",
    "user",
    "conversation",
    "trace_id",
    "app_version",
    "route",
)


def gating(
    gate: Callable[..., GateResult],
    function: F,
    on_result: Callable[[GateResult], object] | None,
    fixed: dict[str, Any],
) -> F:
    signature = inspect.signature(function)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidInput(f"{function.__name__} yields its answer. Gate a function that returns the whole of it.")
    inspect.signature(gate).bind("", "", **fixed)  # a misspelt option fails now, and not in front of a user

    def checked(args: tuple[Any, ...], kwargs: dict[str, Any], returned: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = kwargs | bound.arguments
        candidates = [arguments.get(name) for name in _QUESTIONS] + [*args, *kwargs.values()]
        question = next((value for value in candidates if isinstance(value, str)), "")
        draft, beside_draft = _parts(returned)
        values = arguments | beside_draft
        # An app's own `user` or `context` may be an object that means something else.
        references = {name: values[name] for name in _REFERENCES if isinstance(values.get(name), _PLAIN)}
        result = gate(question, draft, **(fixed | references))
        if on_result:
            on_result(result)
        if isinstance(returned, Mapping):
            return {**returned, "answer": result.answer}
        return (result.answer, *returned[1:]) if isinstance(returned, tuple) else result.answer

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        returned = function(*args, **kwargs)
        return returned if returned is None else checked(args, kwargs, returned)

    @functools.wraps(function)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        returned = await function(*args, **kwargs)
        return returned if returned is None else await asyncio.to_thread(checked, args, kwargs, returned)

    return cast(F, call_async if inspect.iscoroutinefunction(function) else call)


def _parts(returned: Any) -> tuple[str, dict[str, Any]]:
    match returned:
        case str():
            return returned, {}
        case (str() as draft, context) if isinstance(returned, tuple):
            return draft, {"context": context}
        case {"answer": str() as draft}:
            return draft, dict(returned)
    kind = type(returned).__name__
    raise InvalidInput(f"A gated function returns text, (text, context) or a mapping with 'answer', and not {kind}.")
