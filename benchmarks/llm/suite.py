"""The suite, with the LLM marking each answer. It takes one version for each regression."""

from pathlib import Path

from benchmarks import suite


def run(_: Path | None) -> None:
    suite.measure(suite.topics_in("score"), turns=1, targets=("98%", "1%"))
