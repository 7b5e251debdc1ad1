"""What a stored run took, as far as its steps say: time, tokens and money."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from afterwit.traces.readers.payloads import objects_in

_READ = ("input_tokens", "prompt_tokens", "input")
_WRITTEN = ("output_tokens", "completion_tokens", "output")
_TOTAL = ("total_tokens", "total")
_COST = ("cost", "total_cost")
_ABSURD = 10**12
_DECIMAL = re.compile(r"[0-9]{1,12}(?:\.[0-9]+)?")


def latency_ms(body: Mapping[str, Any]) -> float | None:
    """As its metadata has it, or else from the start of its first step to the end of its last."""
    timed = [step for step in body.get("steps", []) if "start" in step and "end" in step]
    if (given := _number(body.get("metadata", {}), ("latency_ms",))) or not timed:
        return given or None
    start = min(datetime.fromisoformat(step["start"]) for step in timed)
    end = max(datetime.fromisoformat(step["end"]) for step in timed)
    return (end - start).total_seconds() * 1000 if end > start else None


def tokens(body: Mapping[str, Any]) -> float | None:
    counts = [_number(usage, _TOTAL) or _number(usage, _READ) + _number(usage, _WRITTEN) for usage in _usages(body)]
    return sum(counts) or None


def cost(body: Mapping[str, Any]) -> float | None:
    """In US dollars."""
    return sum(_number(usage, _COST) for usage in _usages(body)) or None


def _usages(body: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A step that holds calls to a model may repeat their sum."""
    counted = [step for step in body.get("steps", []) if step.get("usage")]
    calls = [step for step in counted if step.get("kind") == "llm"]
    whole = body.get("metadata", {}).get("usage")
    return [step["usage"] for step in calls or counted] or objects_in([whole])


def _number(record: Mapping[str, Any], names: tuple[str, ...]) -> float:
    """An export may write it as text."""
    for name in names:
        value = record.get(name)
        if isinstance(value, int | float) and 0 < value < _ABSURD:
            return float(value)
        if isinstance(value, str) and _DECIMAL.fullmatch(value):
            return float(value)
    return 0
