"""Shows what a load did, and prunes after a preview."""

from collections import Counter
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated

from typer import Option

from afterwit.cli import dialogue
from afterwit.cli.command import Call
from afterwit.cli.terminal import warn

if TYPE_CHECKING:
    from afterwit.bank.types import Loaded

Prune = Annotated[bool, Option("--prune", help="Drop what was loaded from there and is gone, after a preview.")]
Yes = Annotated[bool, Option("--yes", help="With --prune, do not ask.")]
_MOST_NAMED = 5  # documents, in the summary


def finish(call: Call, loaded: "Loaded", *, prune: bool, yes: bool, wait: bool = True) -> None:
    for problem in (*(unread.message for unread in loaded.unreadable), *loaded.warnings):
        warn(problem)
    if prune and loaded.gone:
        loaded = _pruned(call, loaded, yes)
    elif loaded.gone:
        warn(f"Loaded before, and now gone: {len(loaded.gone)}. --prune shows and drops them.")
    if wait:
        call.catch_up()
    if not call.json:
        warn(loaded.notice)
        warn(_skipped(loaded.skipped))
    call.print(loaded, _summary(loaded, wait))


def _pruned(call: Call, loaded: "Loaded", yes: bool) -> "Loaded":
    from afterwit.bank.internal import pruned

    warn("\n  ".join(["These are gone from where they were loaded:", *loaded.gone]))
    can_ask = dialogue.is_wanted(None, call.json)
    if yes or (can_ask and dialogue.agrees("Drop them, with their facts?")):
        return pruned(call.bank, loaded)
    warn("Nothing was dropped." if can_ask else "Nothing was dropped. Add --yes to drop them.")
    return loaded


def _skipped(files: list[str]) -> str | None:
    kinds = Counter(PurePath(file).suffix.lower() or "no ending" for file in files)
    counts = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common())
    return f"Skipped files of other kinds: {counts}." if files else None


def _summary(loaded: "Loaded", wait: bool) -> str:
    names = loaded.document_ids
    counts = {"added": loaded.added, "changed": loaded.changed, "moved": loaded.moved, "unchanged": loaded.unchanged}
    counts |= {"unreadable": len(loaded.unreadable), "dropped": len(loaded.pruned)}
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count)
    lines = [
        f"New facts: {loaded.facts}. Documents: {', '.join(names) if 0 < len(names) <= _MOST_NAMED else len(names)}"
    ]
    if outcomes:
        lines.append(f"{outcomes}.")
    if not wait and loaded.operation_id:
        lines.append(f"Operation: {loaded.operation_id}")
    return "\n".join(lines)
