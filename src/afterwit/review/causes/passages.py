"""The passages that an app was given."""

from dataclasses import dataclass, field

from afterwit.traces.passage_sources import PassageSource
from afterwit.traces.record import Trace, words_of


@dataclass(frozen=True)
class Passage:
    text: str
    source: PassageSource = field(default_factory=PassageSource)


def of_run(trace: Trace) -> list[Passage]:
    """Its context, and what its retrieval steps gave."""
    return [Passage(words_of(text), source) for text, source in trace._passages()]
