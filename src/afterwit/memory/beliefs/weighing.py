"""The chance that two sentences of different pages cannot both hold, as `benchmarks/conflicts_fit.py` has fitted it.

Their signals choose the few pairs that are worth the comparer's time. It reads each, and the other way round too if
that leaves a chance.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from afterwit.judge import comparer
from afterwit.judge.calibration import logistic
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.memory.beliefs import signals
from afterwit.memory.beliefs.families import Families
from afterwit.memory.beliefs.page_index import PageIndex
from afterwit.memory.beliefs.pages import Sentence
from afterwit.memory.beliefs.signals import Signals

WEIGHTS = Path(__file__).with_name("weighing.json")
NEAREST = 5  # sentences whose signals are taken
_MOST_READ = 3  # pairs for one sentence
_HOPELESS = 0.1  # the comparer's chance, on its first reading


@dataclass(frozen=True)
class Weights:
    """`first` are those of the signals alone, whose logit must reach `worth`. `last` take in the comparer's reading.

    At the chance `likely` the owner is asked. Only from `sure` may the newer of the two end the older unasked.
    """

    first: Signals
    last: Signals
    worth: float
    likely: float
    sure: float


@cache
def weights() -> Weights:
    return Weights(**json.loads(WEIGHTS.read_bytes()))


def _logit(slopes: Signals, given: Signals) -> float:
    return slopes["bias"] + sum(slope * given[name] for name, slope in slopes.items() if name != "bias")


@dataclass(frozen=True, eq=False)
class Candidate:
    """The two are in the same order, whichever of them was asked about."""

    one: Sentence
    other: Sentence
    signals: Signals

    @property
    def promise(self) -> float:
        return _logit(weights().first, self.signals)

    def beside(self, sentence: Sentence) -> Sentence:
        return self.other if sentence is self.one else self.one


class Scales:
    """For the pages of one index."""

    def __init__(self, index: PageIndex) -> None:
        self.index = index
        self._families = Families(list(dict.fromkeys(sentence.page for sentence in index.sentences)))

    def nearest(self, sentence: Sentence) -> list[Candidate]:
        found = []
        for near in list(self.index.nearest(sentence))[:NEAREST]:
            one, other = sorted((sentence, near), key=Sentence.whole)
            found.append(Candidate(one, other, signals.of(self.index, self._families, one, other)))
        return found

    def candidates(self, sentence: Sentence) -> list[Candidate]:
        """Those that are worth reading, the likeliest first."""
        return worth_reading(self.nearest(sentence))


def worth_reading(candidates: Sequence[Candidate]) -> list[Candidate]:
    best = sorted(candidates, key=lambda candidate: -candidate.promise)[:_MOST_READ]
    return [candidate for candidate in best if candidate.promise >= weights().worth]


def chances(model: Judge, candidates: Sequence[Candidate]) -> list[float]:
    """`model` is the comparer."""
    read = readings(model, candidates)
    return [logistic(_logit(weights().last, read[one])) if one in read else 0 for one in candidates]


def readings(model: Judge, candidates: Sequence[Candidate]) -> dict[Candidate, Signals]:
    """All the signals of those that have a chance after the first reading."""
    first = comparer.read(model, [(one.one.said(), one.other.said()) for one in candidates])[:, Outcome.CONTRADICTED]
    left = {one: chance for one, chance in zip(candidates, first, strict=True) if chance >= _HOPELESS}
    back = comparer.read(model, [(one.other.said(), one.one.said()) for one in left])[:, Outcome.CONTRADICTED]
    read = {}
    for (candidate, ahead), behind in zip(left.items(), back, strict=True):
        read[candidate] = candidate.signals | {"read": (_odds(ahead) + _odds(behind)) / 2}
    return read


def _odds(chance: float) -> float:
    """A logit that stays within 7 of zero."""
    return math.log((chance + 0.001) / (1.001 - chance))
