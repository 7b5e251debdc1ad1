"""The passages that an app was given."""

from dataclasses import dataclass, field

from afterwit.traces.passage_sources import PassageSource
from afterwit.traces.record import Trace


@dataclass(frozen=True)
class Passage:
    text: str
    source: PassageSource = field(default_factory=PassageSource)


def of_run(trace: Trace) -> list[Passage]:
    """Its context, and what its retrieval steps gave."""
    retrieved = [Trace.parse({"context": step.output}) for step in trace.steps if step.kind == "retrieval"]
    return [Passage(text) for given in (trace, *retrieved) for text in given.context]
