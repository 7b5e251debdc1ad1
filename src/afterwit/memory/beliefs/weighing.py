"""The chance that two sentences of different pages cannot both hold, as `benchmarks/conflicts_fit.py` has fitted it.

Their signals choose the few pairs that are worth the judge's time. It reads each once, and three more times if that
leaves a chance.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from afterwit.judge import pairs, passes
from afterwit.judge.calibration import logistic
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.memory.beliefs import signals
from afterwit.memory.beliefs.families import Families
from afterwit.memory.beliefs.page_index import PageIndex
from afterwit.memory.beliefs.pages import Sentence
from afterwit.memory.beliefs.signals import Signals
from afterwit.text import propositions

WEIGHTS = Path(__file__).with_name("weighing.json")
NEAREST = 5  # sentences whose signals are taken
_MOST_READ = 3  # pairs for one sentence
_HOPELESS = -6.5  # the logit of a pair's signals, plus that of the judge's first reading


@dataclass(frozen=True)
class Weights:
    """`first` are those of the signals alone, whose logit must reach `worth`. `last` take in the judge's readings.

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
    """If only one of the two denies something, it is `other`: the judge finds a denial false more readily."""

    one: Sentence
    other: Sentence
    signals: Signals

    @property
    def promise(self) -> float:
        return _logit(weights().first, self.signals)

    @property
    def clash(self) -> Outcome:
        """What the judge says of rivals. Two that differ in a value say the same once they are given the same."""
        return Outcome.SUPPORTED if self.signals["other_value"] else Outcome.CONTRADICTED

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
            one, other = sorted((sentence, near), key=lambda side: (signals.denies(side), side.whole()))
            found.append(Candidate(one, other, signals.of(self.index, self._families, one, other)))
        return found

    def candidates(self, sentence: Sentence) -> list[Candidate]:
        """Those that are worth reading, the likeliest first."""
        return worth_reading(self.nearest(sentence))


def worth_reading(candidates: Sequence[Candidate]) -> list[Candidate]:
    best = sorted(candidates, key=lambda candidate: -candidate.promise)[:_MOST_READ]
    return [candidate for candidate in best if candidate.promise >= weights().worth]


def chances(judge: Judge, candidates: Sequence[Candidate]) -> list[float]:
    read = readings(judge, candidates)
    return [logistic(_logit(weights().last, read[one])) if one in read else 0 for one in candidates]


def readings(judge: Judge, candidates: Sequence[Candidate]) -> dict[Candidate, Signals]:
    """All the signals of those that have a chance after the first reading."""
    first = dict(zip(candidates, pairs.entailment(judge, [_claimed(c.one, c.other) for c in candidates]), strict=True))
    left = [one for one in candidates if one.promise + _odds(first[one][one.clash]) >= _HOPELESS]
    back = pairs.entailment(judge, [_claimed(candidate.other, candidate.one) for candidate in left])
    set_ahead = pairs.chances(judge, [_in_settings(candidate.one, candidate.other) for candidate in left])
    set_back = pairs.chances(judge, [_in_settings(candidate.other, candidate.one) for candidate in left])
    read = {}
    for at, candidate in enumerate(left):
        claimed = _of_readings("claim", candidate, first[candidate], back[at])
        settings = _of_readings("settings", candidate, set_ahead[at], set_back[at])
        # The judge calls many a pair of unrelated sentences contradictory. With a denial in one, it is likelier right.
        denied = {"denied": candidate.signals["denial"] * max(0, claimed["most_claim"])}
        read[candidate] = candidate.signals | claimed | settings | denied
    return read


def _claimed(reference: Sentence, claim: Sentence) -> tuple[str, str]:
    return reference.whole(), claim.alone(propositions.aligned(claim.text, reference.text))


def _in_settings(one: Sentence, other: Sentence) -> passes.Pass:
    return passes.of_pair(one.whole(), other.whole(propositions.aligned(other.text, one.text)))


def _of_readings(name: str, candidate: Candidate, ahead: pairs.Chances, back: pairs.Chances) -> Signals:
    least, most = sorted(_odds(chance[candidate.clash]) for chance in (ahead, back))
    related = -min(_odds(chance[Outcome.UNSUPPORTED]) for chance in (ahead, back))
    return {f"least_{name}": least, f"most_{name}": most, f"related_{name}": related}


def _odds(chance: float) -> float:
    """A logit that stays within 5 of zero."""
    return math.log((chance + 0.01) / (1.01 - chance))
