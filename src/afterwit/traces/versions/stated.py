"""What a stored run says of the app that made it: its version, and its model."""

from collections.abc import Mapping
from typing import Any

from afterwit.traces.readers.fields import fold, is_blank

_LONGEST = 500
# As `fold` leaves them. An earlier one wins.
_VERSION_KEYS = ("appversion", "promptversion", "version", "release", "serviceversion")
_MODEL_KEYS = ("model", "modelname")


def version(body: Mapping[str, Any]) -> str | None:
    return body.get("app_version") or in_metadata(body.get("metadata", {}))


def in_metadata(metadata: Mapping[str, Any]) -> str | None:
    return _first(metadata, _VERSION_KEYS)


def model(body: Mapping[str, Any]) -> str | None:
    """The last that the run called, which wrote its answer."""
    called = [step["model"] for step in body.get("steps", []) if step.get("model") and step.get("kind") == "llm"]
    return called[-1] if called else _first(body.get("metadata", {}), _MODEL_KEYS)


def _first(metadata: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    named = {fold(key[:40]): value for key, value in metadata.items() if type(value) in (str, int, float)}
    values = (str(named[key]).strip()[:_LONGEST] for key in keys if not is_blank(named.get(key)))
    return next(values, None)
