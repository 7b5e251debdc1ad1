"""Fits the weights by which two pages' sentences are rivals, on help-tune: python -m benchmarks.conflicts_fit

It prints what the weights from three of the help centres find in the fourth.
"""

import json
from dataclasses import asdict, dataclass, replace

import numpy as np

from afterwit import settings
from afterwit.judge.comparer import shared_comparer
from afterwit.judge.model import Judge
from afterwit.memory.beliefs import weighing
from afterwit.memory.beliefs.page_index import PageIndex
from afterwit.memory.beliefs.pages import Page
from afterwit.memory.beliefs.signals import Signals
from afterwit.memory.beliefs.weighing import Candidate, Scales, Weights
from afterwit.models.encoder import Encoder, shared_encoder
from benchmarks.help_centres import Centre, centres, holds
from benchmarks.measure import show

_READ = 0.9  # pairs that the comparer reads, for each sentence
_REAL = 0.85  # the share of what is listed that must be real
_LEAST_SURE = 0.9  # so few pairs cannot show a lower chance to be safe
_RIDGE = 10.0
_STEPS = 60


@dataclass
class Labelled:
    """`nearest` has each sentence's candidates. Both sentences of a pair have the same object for it."""

    centre: Centre
    nearest: list[list[Candidate]]

    @classmethod
    def of(cls, centre: Centre, encoder: Encoder) -> "Labelled":
        told = [sentence for path, text in centre.pages.items() for sentence in Page(path, text).sentences]
        scales = Scales(PageIndex(told, encoder))
        seen: dict[object, Candidate] = {}
        return cls(centre, [[seen.setdefault((c.one, c.other), c) for c in scales.nearest(one)] for one in told])

    def all(self) -> list[Candidate]:
        return list(dict.fromkeys(candidate for near in self.nearest for candidate in near))

    def worth_reading(self) -> list[Candidate]:
        return list(dict.fromkeys(one for near in self.nearest for one in weighing.worth_reading(near)))

    def is_planted(self, candidate: Candidate) -> bool:
        quoted = [(side.page.id, side.text) for side in (candidate.one, candidate.other)]
        return any(holds(quoted, pair) for pair in self.centre.conflicts)


@dataclass
class Table:
    names: list[str]
    rows: np.ndarray
    labels: np.ndarray
    centres: np.ndarray

    @classmethod
    def of(cls, sets: list[Labelled], signals: list[dict[Candidate, Signals]]) -> "Table":
        rows = [given for own in signals for given in own.values()]
        labels = [labelled.is_planted(one) for labelled, own in zip(sets, signals, strict=True) for one in own]
        places = [place for place, own in enumerate(signals) for _ in own]
        values = np.array([list(row.values()) for row in rows], float)
        return cls(list(rows[0]), values, np.array(labels, float), np.array(places))

    def weights(self) -> Signals:
        slopes, bias = _logistic(self.rows, self.labels)
        return {"bias": bias} | {name: slope for name, slope in zip(self.names, slopes, strict=True) if slope}

    def held_out(self) -> np.ndarray:
        """Each row's logit by the weights of the other centres."""
        logits = np.zeros(len(self.labels))
        for centre in set(self.centres):
            own = self.centres == centre
            slopes, bias = _logistic(self.rows[~own], self.labels[~own])
            logits[own] = self.rows[own] @ slopes + bias
        return logits


def _logistic(rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """No slope is below zero: which way a signal points is known, and with so few conflicts chance would turn some."""
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-9
    scaled = np.asfortranarray((rows - mean) / spread)
    slopes, bias, logits = np.zeros(rows.shape[1]), 0.0, np.zeros(len(rows))
    for _ in range(_STEPS):
        chances = 1 / (1 + np.exp(-logits))
        curve, residue = chances * (1 - chances), labels - chances
        for at, column in enumerate(scaled.T):
            step = max(-slopes[at], (column @ residue - _RIDGE * slopes[at]) / (column**2 @ curve + _RIDGE))
            slopes[at] += step
            residue -= step * column * curve
        bias += residue.sum() / curve.sum()
        logits = scaled @ slopes + bias
    return slopes / spread, float(bias - slopes @ (mean / spread))


def _write(weights: Weights) -> None:
    rounded = json.loads(json.dumps(asdict(weights)), parse_float=lambda text: round(float(text), 3))
    weighing.WEIGHTS.write_text(json.dumps(rounded, indent=2) + "\n")
    weighing.weights.cache_clear()


def fit(encoder: Encoder, comparer: Judge) -> None:
    sets = [Labelled.of(centre, encoder) for centre in centres("tune")]
    planted = sum(len(labelled.centre.conflicts) for labelled in sets)
    first = Table.of(sets, [{one: one.signals for one in labelled.all()} for labelled in sets])
    logits = first.held_out()
    worth = np.sort(logits)[-int(_READ * sum(len(labelled.nearest) for labelled in sets))]
    show("planted, among the nearest", f"{first.labels.sum():.0f} of {planted}")
    show("planted, among those worth reading", f"{first.labels[logits >= worth].sum():.0f} of {planted}")
    _write(replace(weighing.weights(), first=first.weights(), worth=worth))
    last = Table.of(sets, [weighing.readings(comparer, labelled.worth_reading()) for labelled in sets])
    _write(replace(weighing.weights(), last=last.weights(), **_thresholds(last, planted)))


def _thresholds(table: Table, planted: int) -> dict[str, float]:
    chances = 1 / (1 + np.exp(-table.held_out()))
    order = np.argsort(-chances)
    real = np.cumsum(table.labels[order])
    shares = real / np.arange(1, len(order) + 1)
    lasts = {"likely": np.flatnonzero(shares >= _REAL)[-1], "sure": np.flatnonzero(shares == 1)[-1]}
    for name, last in lasts.items():
        show(f"{name}: found, and listed", f"{real[last]:.0f} of {planted}, {last + 1}")
    return {"likely": chances[order[lasts["likely"]]], "sure": max(_LEAST_SURE, chances[order[lasts["sure"]]])}


if __name__ == "__main__":
    fit(shared_encoder(settings.load()).get(), shared_comparer(settings.load()).get())
