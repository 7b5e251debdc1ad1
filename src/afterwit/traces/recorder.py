"""Records a run as it happens."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from afterwit.records import new_id
from afterwit.runtime import clock
from afterwit.traces.record import Kind, Step, Trace

log = logging.getLogger("afterwit")

_SETTABLE = ("id", "output", "context", "sources", "confidence", "metadata", "app_version", "model")
_PASSAGES = {"context", "sources"}  # which may be a retriever's own objects, and must reach a server as data
_open_step: ContextVar[tuple["Recorder", str | None] | None] = ContextVar("afterwit_step", default=None)


class Recorder:
    """Set `output`, and `context` if there is any, with its `sources`. The trace is submitted when the block ends."""

    def __init__(self, trace: Trace, submit: Callable[[dict[str, Any]], object]) -> None:
        self.id: str = trace.id or new_id()
        self.output: Any = None
        self.context: Any = trace.context
        self.sources: Any = None
        self.confidence: float | None = None
        self.metadata = trace.metadata
        self.app_version = trace.app_version
        self.model = trace.model
        self._trace = trace
        self._submit = submit
        self._started = clock.now()
        self._steps: list[Step] = []

    @contextmanager
    def step(self, name: str, *, kind: Kind = "tool", input: Any = None, agent: str | None = None) -> Iterator[Step]:
        """Time a step. Set its `output`; an exception becomes its `error`, and is raised as usual."""
        recorder, parent = _open_step.get() or (None, None)
        step = Step(id=new_id()[:6], name=name, kind=kind, input=input, agent=agent, start=clock.now())
        step.parent = parent if recorder is self else None
        self._steps.append(step)
        token = _open_step.set((self, step.id))
        try:
            yield step
        except BaseException as error:
            step.error = _describe(error)
            raise
        finally:
            _open_step.reset(token)
            step.end = clock.now()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        steps = [vars(step) for step in self._steps]
        if error and not any(step.error == _describe(error) for step in self._steps):
            steps.append({"name": "app", "error": _describe(error)})
        recorded = {name: getattr(self, name) for name in _SETTABLE}
        try:
            recorded |= Trace.parse({"context": self.context, "sources": self.sources}).model_dump(include=_PASSAGES)
            self._submit(vars(self._trace) | recorded | {"steps": steps, "time": self._started})
        except Exception as failure:  # the app's answer matters more than our record of it
            log.warning("Trace %s was not recorded: %s", self.id, failure)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        import asyncio

        await asyncio.to_thread(self.__exit__, kind, error, traceback)


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
