"""Lets the interpreter exit while background threads are running a model.

At exit Python stops a daemon thread where it next wants the GIL. Inside C++ that aborts the process.
"""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_changed = threading.Condition()
_inside = 0
_exiting = False


@contextmanager
def native() -> Iterator[None]:
    """Put this around calls into a compiled library. It must not be nested."""
    global _inside
    with _changed:
        _changed.wait_for(lambda: not (_exiting and threading.current_thread().daemon))
        _inside += 1
    try:
        yield
    finally:
        with _changed:
            _inside -= 1
            _changed.notify_all()


@atexit.register
def _wait_for_calls() -> None:
    global _exiting
    with _changed:
        _exiting = True
        _changed.wait_for(lambda: not _inside, timeout=60)
