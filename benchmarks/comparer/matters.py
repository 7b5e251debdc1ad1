"""Customers' questions, grouped by the one answer that would settle them, and sentences that may be facts."""

from dataclasses import dataclass

from benchmarks.comparer.facts import HERE
from benchmarks.help_centres import lines


@dataclass(frozen=True)
class Matter:
    """Those of one `family` are close, and need different answers."""

    company: str
    family: str
    matter: str
    answer: str
    wordings: list[str]


def matters(name: str) -> list[Matter]:
    return [Matter(**line) for path in sorted((HERE / name).glob("*.jsonl")) for line in lines(path)]


def sentences(name: str) -> list[tuple[str, bool]]:
    """Each with whether it is a lasting claim."""
    written = (line for path in sorted((HERE / name).glob("*.jsonl")) for line in lines(path))
    return [(text, kind == "lasting") for line in written for kind, texts in line.items() for text in texts]
