"""An app that is a Python function."""

import asyncio
import inspect
import sys
import threading
from collections.abc import Awaitable
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

from afterwit.errors import InvalidInput
from afterwit.lessons.app_contract import Function, Request, cause, too_slow
from afterwit.records import digest


def unknown_kind() -> InvalidInput:
    return InvalidInput("The app must be module:function, file.py:function, an http(s) address, or dify:ADDRESS.")


def name(function: Function) -> str:
    return f"{getattr(function, '__name__', type(function).__name__)}()"


def imported(named: str) -> tuple[str, Function]:
    """The name to show, and the function that `module:function` or `path/file.py:function` names."""
    place, _, attributes = named.rpartition(":")
    is_file = place.endswith(".py")
    is_module = all(place.split(".")) and not {*"/\\:"} & {*place}
    if not (is_file or is_module) or not all(map(str.isidentifier, attributes.split("."))):
        raise unknown_kind()
    shown = Path(place).name if is_file else place
    if is_file and not Path(place).expanduser().is_file():
        raise InvalidInput(f"There is no file {place}.")
    _make_importable(Path.cwd())
    try:
        module = _from_file(Path(place).expanduser().resolve()) if is_file else import_module(place)
    except (Exception, SystemExit) as error:
        raise InvalidInput(f"Cannot import {shown}: {cause(error)}") from error
    found: Any = module
    for attribute in attributes.split("."):
        found = getattr(found, attribute, None)
    if not callable(found):
        raise InvalidInput(f"{shown} has no function {attributes}.")
    if not _takes_request(found):
        raise InvalidInput(f"{attributes} must take one argument, the request.")
    return f"{shown}:{attributes}", found


def _takes_request(function: Function) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind({})
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def _make_importable(folder: Path) -> None:
    invalidate_caches()
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _from_file(path: Path) -> ModuleType:
    """It imports its neighbours as a script does. It has a name of its own, so v1/bot.py is not v2/bot.py."""
    _make_importable(path.parent)
    loader = SourceFileLoader(f"{path.stem}_{digest(path)[:8]}", str(path))
    spec = spec_from_loader(loader.name, loader)
    assert spec
    module = sys.modules[loader.name] = module_from_spec(spec)
    loader.exec_module(module)
    return module


def awaited(function: Function, timeout: float) -> Function:
    """The function, whether it is async or not."""

    def answer(request: Request) -> Any:
        reply = function(request)
        if not inspect.isawaitable(reply):
            return reply
        with _starting:
            loop = _loop()
        return asyncio.run_coroutine_threadsafe(_finished(reply, timeout), loop).result()

    return answer


async def _finished(reply: Awaitable[Any], timeout: float) -> Any:
    try:
        async with asyncio.timeout(timeout) as deadline:
            return await reply
    except TimeoutError:
        if deadline.expired():
            raise too_slow(timeout) from None
        raise
    except SystemExit as error:  # it would stop the loop, and every other call with it
        raise RuntimeError(cause(error)) from error


_starting = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process, since an app's async clients belong to the loop that first used them."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="afterwit-app-loop", daemon=True).start()
    return loop
