"""Calls the app for each of a run's calls, several at once. It may be far from the bank, so it only calls back."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any

from afterwit.suite.apps import App, AppFailed
from afterwit.suite.calls import Call
from afterwit.suite.results import Reply

_DOWN_AFTER = 16  # failures with no answer at all, after which the rest need not each wait for a timeout


@dataclass
class Runner:
    """`request` gives what to send for a call, and `record` marks its reply, or notes why there is none."""

    app: App
    request: Callable[[Call], dict[str, Any] | None]
    record: Callable[[Call, Reply | str, float | None], None]
    concurrency: int

    def __post_init__(self) -> None:
        self._failures: list[str] = []
        self._has_answered = threading.Event()

    def run(self, calls: list[Call], progress: Callable[[int, int], None]) -> None:
        """Marking has threads of its own, so that the app is never kept waiting by it."""
        asking = ThreadPoolExecutor(self.concurrency, "afterwit-test")
        marking = ThreadPoolExecutor(self.concurrency, "afterwit-mark")
        try:
            asked = [asking.submit(self._ask, call) for call in calls]
            marked = [marking.submit(self._mark, call, reply) for call, reply in zip(calls, asked, strict=True)]
            progress(0, len(calls))
            for done, future in enumerate(as_completed(marked), 1):
                future.result()
                progress(done, len(calls))
        finally:
            for pool in (asking, marking):
                pool.shutdown(wait=False, cancel_futures=True)

    def _ask(self, call: Call) -> tuple[Reply | str, float | None] | None:
        if len(self._failures) >= _DOWN_AFTER and not self._has_answered.is_set():
            return self._failures[-1], None
        if (request := self.request(call)) is None:
            return None
        started = time.monotonic()
        try:
            reply = self.app.ask(request)
        except AppFailed as error:
            self._failures.append(str(error))
            return str(error), None
        self._has_answered.set()
        return reply, round(time.monotonic() - started, 3)

    def _mark(self, call: Call, asked: Future[tuple[Reply | str, float | None] | None]) -> None:
        if answered := asked.result():
            self.record(call, *answered)
