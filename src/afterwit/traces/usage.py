"""What a stored run took, as far as its steps say: time, tokens and money."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

_READ = ("input_tokens", "prompt_tokens", "input")
_WRITTEN = ("output_tokens", "completion_tokens", "output")
_TOTAL = ("total_tokens", "total")
_COST = ("cost", "total_cost")


def latency_ms(body: Mapping[str, Any]) -> float | None:
    """From the start of its first step to the end of its last."""
    timed = [step for step in body.get("steps", []) if "start" in step and "end" in step]
    if not timed:
        return None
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
    return [step["usage"] for step in body.get("steps", []) if step.get("usage")]


def _number(usage: Mapping[str, Any], names: tuple[str, ...]) -> float:
    return next((usage[name] for name in names if type(usage.get(name)) in (int, float)), 0)
