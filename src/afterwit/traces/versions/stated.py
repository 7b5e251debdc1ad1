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
    """Unless it names one, the last that the run called, which wrote its answer."""
    called = [step["model"] for step in body.get("steps", []) if step.get("model") and step.get("kind") == "llm"]
    return body.get("model") or next(reversed(called), None) or _first(body.get("metadata", {}), _MODEL_KEYS)


def name_of(value: Any) -> str | None:
    """A version's name, from what another program gives as one."""
    is_name = type(value) in (str, int, float) and not is_blank(value)
    return str(value).strip()[:_LONGEST] if is_name else None


def _first(metadata: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    named = {fold(key[:40]): value for key, value in metadata.items()}
    return next(filter(None, (name_of(named.get(key)) for key in keys)), None)
