"""Scores of a detector, with 95% intervals from resampling whole groups of drafts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

_RESAMPLES = 1000
_RARE = 0.05  # the share of faulty drafts in ordinary traffic


@dataclass
class Scored:
    faulty: np.ndarray
    risk: np.ndarray
    flagged: np.ndarray

    def auc(self) -> float:
        bad, good = self.risk[self.faulty][:, None], self.risk[~self.faulty]
        return float(np.mean((bad > good) + (bad == good) / 2))

    def caught(self) -> float:
        return float(self.flagged[self.faulty].mean())

    def false_alarms(self) -> float:
        return float(self.flagged[~self.faulty].mean())

    def balanced(self) -> float:
        return (self.caught() + 1 - self.false_alarms()) / 2

    def precision(self) -> float:
        """If one draft in twenty were faulty."""
        right = _RARE * self.caught()
        return right / max(1e-9, right + (1 - _RARE) * self.false_alarms())

    def told(self, measure: Callable[["Scored"], float], groups: Sequence[str]) -> str:
        members = [np.flatnonzero(np.array(groups) == each) for each in dict.fromkeys(groups)]
        chance, values = np.random.default_rng(0), []
        for _ in range(_RESAMPLES):
            drawn = np.concatenate([members[at] for at in chance.integers(len(members), size=len(members))])
            if 0 < self.faulty[drawn].sum() < len(drawn):
                values.append(measure(Scored(self.faulty[drawn], self.risk[drawn], self.flagged[drawn])))
        low, high = np.quantile(values, [0.025, 0.975])
        return f"{measure(self):.3f} ({low:.2f} to {high:.2f})"
