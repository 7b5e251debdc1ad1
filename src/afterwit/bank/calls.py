"""A bank's methods as calls over HTTP: which there are, and how their values travel."""

import base64
import inspect
import io
from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from afterwit import errors
from afterwit.errors import InvalidInput

# These take a path or a function, so they run at the caller's end, on the others.
AT_HOME = frozenset({"trace", "gated", "retain_file", "export_pages", "open_case"})
# What those, and commands, need of the other end. None takes a path.
HELPERS = frozenset({"_exists", "_drain", "_page_files", "_open_case", "_case_before", "_synced", "_note_synced"})
UPLOADS = {"review": "log", "evaluate": "log", "gate_trial": "log", "submit_log": "log", "submit_spans": "request"}
ERRORS = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type)}


@cache
def methods(bank: type) -> dict[str, Any]:
    found = dict(inspect.getmembers(bank, inspect.isfunction))
    return {
        name: each for name, each in found.items() if name in HELPERS or not (name.startswith("_") or name in AT_HOME)
    }


@cache
def returned(method: Any) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(method)["return"])


def mistyped(method: Any, arguments: dict[str, Any]) -> str | None:
    """The first that does not fit its annotation. An upload has been made by us."""
    hints = get_type_hints(method)
    for name, value in arguments.items():
        if name in hints and name not in UPLOADS.values():
            try:
                TypeAdapter(hints[name]).validate_python(value, strict=True)
            except ValidationError:
                return name
    return None


def packed(value: Any) -> Any:
    """Lone surrogates are left for `json` to escape."""
    if isinstance(value, dict):
        return {str(name): packed(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [packed(each) for each in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return to_jsonable_python(value, fallback=lambda each: dict(each) if hasattr(each, "keys") else str(each))


def file(name: str, raw: bytes) -> dict[str, str]:
    return {"file": name, "base64": base64.b64encode(raw).decode()}


def unpacked(method: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A caller sends a file's bytes, and can never name a file of the server's."""
    given = {name: value for name, value in arguments.items() if name not in ("progress", "app")}
    if not (name := UPLOADS.get(method)) or (sent := given.get(name)) is None:
        return given
    is_file = isinstance(sent, dict) and sent.keys() == {"file", "base64"}
    if not is_file and method == "submit_spans":
        return given
    try:
        opened = io.BytesIO(base64.b64decode(sent["base64"], validate=True))
        opened.name = str(sent["file"])
    except (ValueError, TypeError, LookupError):
        raise InvalidInput(f"{name} must be an object with a file's name and its base64.") from None
    return given | {name: opened.getvalue() if method == "submit_spans" else opened}
