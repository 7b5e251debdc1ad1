"""Loads a model on first use, in a thread, so that a caller with a deadline need not wait."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from afterwit.errors import Unavailable
from afterwit.text.unicode import shorten

log = logging.getLogger("afterwit")
T = TypeVar("T")
_RETRY_SECONDS = 300  # after a local model fails to load
_REST_SECONDS = 5  # after a remote one fails


class Lazy(Generic[T]):
    """`part` is `encoder`, `reranker` or `judge`, which is also its setting's name."""

    def __init__(
        self, part: str, source: str, load: Callable[[], T], remote: bool, is_fetched: Callable[[], bool] = lambda: True
    ) -> None:
        self.source, self._part, self._make, self._remote, self._is_fetched = source, part, load, remote, is_fetched
        self.problem = f"The {part} is off (AFTERWIT_{part.upper()}=off)." if source == "off" else None
        self._model: T | None = None
        self._loader: threading.Thread | None = None
        self._next_try = 0.0
        self._lock = threading.Lock()

    @property
    def is_loaded(self) -> bool:
        return self._model is not None

    @property
    def has_failed(self) -> bool:
        """Whether it did when it was last tried."""
        return bool(self.problem and self._next_try)

    def get(self, wait: float | None = None) -> T | None:
        """The model, or None with the reason in `problem`."""
        if self.source == "off" or (self._model and time.monotonic() < self._next_try):
            return None
        if self._model:
            self.problem = None
            return self._model
        with self._lock:
            if not (self._loader and self._loader.is_alive()) and time.monotonic() >= self._next_try:
                self.problem = self.problem or f"The {self._part} is still loading."
                self._loader = threading.Thread(target=self._load, name=f"afterwit-{self._part}", daemon=True)
                self._loader.start()
        if self._loader and not self._next_try:
            self._loader.join(wait)
        elif self._loader and self._remote:  # after one failure, later tries hold nobody up for long
            self._loader.join(1 if wait is None else min(1, wait))
        return self._model

    def soon(self, wait: float | None) -> T | None:
        """Like `get`, but it waits only for a model that is on the disk, and never for a download."""
        if self._model or self.source == "off":
            return self.get()
        try:
            return self.get(wait if self._is_fetched() else 0)
        except Unavailable:
            return self.get(wait)  # which fails at once, and says why

    def rest(self, error: Exception) -> str:
        """A remote model has failed. For a while callers go on without it, and do not each wait for it to fail."""
        self.problem = str(error)
        self._next_try = time.monotonic() + _REST_SECONDS
        return self.problem

    def _load(self) -> None:
        try:
            self._model = self._make()
            self.problem = None
        except Exception as error:
            self.rest(error)
            if not self._remote:
                self.problem = (
                    f"The {self._part} {self.source} could not be loaded ({shorten(str(error), 160)}). "
                    f"Set HF_ENDPOINT to a mirror, or AFTERWIT_{self._part.upper()} to a local folder or to 'off'."
                )
                self._next_try = time.monotonic() + _RETRY_SECONDS
            log.warning("%s Going on without it.", self.problem)
