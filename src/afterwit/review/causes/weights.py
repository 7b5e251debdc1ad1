"""Joins signals into the chance of each kind of cause, as `benchmarks/judge/causes.py` has fitted them.

It asks in turn: was the answer given, does another page have it, and did the app keep to what it was given?
"""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from afterwit.judge.calibration import logistic
from afterwit.review.causes.result import Kind
from afterwit.review.causes.signals import MOST_ODDS, Reading, Readings, Signals

WEIGHTS = Path(__file__).with_name("weights.json")
_LEAST_ODDS = -2.5
_SURE_ODDS = 3.0
Weights = dict[str, Signals]


@cache
def fitted() -> Weights:
    return dict(json.loads(WEIGHTS.read_bytes()))


@dataclass
class Weighed:
    readings: Readings
    weights: Weights

    def _score(self, name: str, signals: Signals) -> float:
        slopes = self.weights[name]
        return slopes["bias"] + sum(slope * signals[signal] for signal, slope in slopes.items() if signal != "bias")

    def bears(self, reading: Reading) -> float:
        """The odds that it answers the question."""
        return self._score("bears", reading.of_question)

    def holds(self, reading: Reading) -> float:
        """The odds that it has the right answer. One that says otherwise has not, however like it is in its words."""
        if not self.readings.case.right:
            return self.bears(reading)
        signals = reading.of_right
        denies = signals["contradicted"] > (0 if signals["lacks_figures"] else _SURE_ODDS) and not signals["figures"]
        return min(self._score("holds", signals), _LEAST_ODDS if denies else math.inf)

    def signals(self) -> Signals:
        readings = self.readings
        signals = readings.of_answer | {
            "given_bears": max(map(self.bears, readings.given), default=-MOST_ODDS),
            "other_bears": max(map(self.bears, readings.others), default=-MOST_ODDS),
        }
        if not readings.case.right:
            return signals
        best = max(readings.judged_given, key=self.holds, default=None)
        return signals | {
            "given_holds": self.holds(best) if best else -MOST_ODDS,
            "given_denies": best.of_right["contradicted"] if best else 0,
            "other_holds": max(map(self.holds, readings.judged_others), default=-MOST_ODDS),
        }

    def _chance(self, stage: str) -> float:
        return logistic(self._score(stage if self.readings.case.right else f"{stage}_unaided", self.signals()))

    @property
    def follows(self) -> float:
        """The chance that the answer says what a passage does."""
        return self._chance("follows") if self.readings.given and not self.readings.of_answer["refuses"] else 0

    def _has_candidate(self) -> bool:
        """A page must look like an answer itself, and not only more so than what was given."""
        readings = self.readings
        others = readings.judged_others if readings.case.right else readings.others
        return any(self.holds(reading) > _LEAST_ODDS for reading in others)

    def chances(self) -> dict[Kind, float]:
        was_given = self._chance("given") if self.readings.given else 0
        is_elsewhere = self._chance("elsewhere") if self._has_candidate() else 0
        is_nowhere = (1 - was_given) * (1 - is_elsewhere)
        return {
            "misread": was_given,
            "not_retrieved": (1 - was_given) * is_elsewhere,
            "stale": is_nowhere * self.follows,
            "missing": is_nowhere * (1 - self.follows),
        }
