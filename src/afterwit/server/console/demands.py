"""The part of a test's form that says what a right answer must and must not do."""

from dataclasses import dataclass
from typing import Any

from afterwit.bank import internal
from afterwit.bank.types import Test
from afterwit.records import digest
from afterwit.server.console.visit import Visit

_TEXTS = ("must_state", "must_not_state", "must_follow")  # each in a box of its own, since it may have several lines
_TOOLS = ("must_call", "must_not_call")
_BLANK = {name: list[str]() for name in (*_TEXTS, *_TOOLS, "must_avoid")} | {"route": "", "may_refuse": False}


@dataclass(frozen=True)
class Form:
    """`was` has a digest of each demand as it stood when the form was opened. `types` are those of findings."""

    values: dict[str, Any]
    was: dict[str, str]
    types: list[str]


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _several(v: Visit, name: str) -> list[str]:
    return [text.strip() for field, text in v.form.items() if field.startswith(f"{name}-") and text.strip()]


def typed(v: Visit) -> dict[str, Any]:
    several = {name: _several(v, name) for name in (*_TEXTS, "must_avoid")}
    tools = {name: lines(v[name]) for name in _TOOLS}
    return several | tools | {"route": v["route"].strip(), "may_refuse": bool(v["may_refuse"])}


def _digest(demand: Any) -> str:
    """Blind to what a browser changes: line ends, and the order of ticked boxes."""
    return digest(sorted(text.splitlines() for text in demand) if isinstance(demand, list) else demand)


def changed(v: Visit) -> dict[str, Any]:
    """The rest goes on following its source, or another person's change."""
    return {name: demand for name, demand in typed(v).items() if v[f"was-{name}"] not in ("", _digest(demand))}


def shown(v: Visit, action: str, test: Test | None = None) -> Form:
    """After a refusal, it is as it was sent."""
    if v["do"] == action:
        values = typed(v)
        was = {name: v[f"was-{name}"] for name in values}
    else:
        values = {name: getattr(test, name, None) or blank for name, blank in _BLANK.items()}
        was = {name: _digest(demand) for name, demand in values.items()}
    return Form(values, was, sorted({*internal.finding_types(v.config), *values["must_avoid"]}))
