"""The conflicts that a bank asks about when an LLM draws the facts from its pages, and compares them.

Jobs that run side by side batch the pages differently from run to run. To record answers, drain one kind at a time.
"""

from pathlib import Path

from benchmarks import conflicts


def run(data: Path | None) -> None:
    conflicts.run(data, scaling=False)
