"""Makes one run of several accounts of it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Account:
    """`writers` says who gave each field of `body`. Format 1 did not note that."""

    body: dict[str, Any]
    submitted: bool
    writers: dict[str, str]


def merged(accounts: list[Account]) -> Account:
    """The app's own account of a run beats what guidance and the gate saw of it, and a later one an earlier."""
    body: dict[str, Any] = {}
    writers: dict[str, str] = {}
    for account in sorted(accounts, key=lambda account: account.submitted):
        latest = account.body.get("steps", [])
        steps = {step["id"]: step for step in [*body.get("steps", []), *latest]}
        metadata = body.get("metadata", {}) | account.body.get("metadata", {})
        if account.body.get("context", body.get("context")) != body.get("context"):
            body.pop("sources", None)  # which were those of other passages
        body |= account.body
        if metadata:
            body["metadata"] = metadata
        if steps:
            body["steps"] = _in_order(list(steps.values()), latest)
    for account in accounts:  # a field stays its first writer's
        writers = account.writers | writers
    return Account(body, any(account.submitted for account in accounts), writers)


def _in_order(steps: list[dict[str, Any]], latest: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Steps that came late may have happened early."""
    if len(latest) == len(steps):
        return latest
    timed = all("start" in step for step in steps)
    return sorted(steps, key=lambda step: datetime.fromisoformat(step["start"])) if timed else steps


def others(known: Account, writer: str) -> list[str]:
    """The fields that someone else gave."""
    return [name for name, by in known.writers.items() if by != writer and name in known.body]


def additions(body: dict[str, Any], known: Account, writer: str) -> tuple[dict[str, Any], list[str]]:
    """What an app's key may write of `body`, and the fields in which it would have replaced another's word."""
    body = dict(body)
    refused = []
    for name in others(known, writer):
        if name not in body:
            continue
        old, new = known.body[name], body.pop(name)
        if name == "steps":
            taken = {step["id"]: step for step in old}
            body[name] = [step for step in new if step["id"] not in taken]
            if any(taken.get(step["id"], step) != step for step in new):
                refused.append(name)
        elif name == "metadata":
            body[name] = {key: value for key, value in new.items() if key not in old}
        elif new != old and name != "time":
            refused.append(name)
    if "context" in refused:
        body.pop("sources", None)
    return {name: value for name, value in body.items() if value not in ([], {})}, refused
