"""Owners' rules, as the reviewer holds drafts to them."""

from pathlib import Path

from benchmarks import rules


def run(data: Path | None) -> None:
    rules.run(data, ("90%", "5%"))
