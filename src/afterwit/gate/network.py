"""The gate's two small fitted models. `scripts/fit-gate` makes their weights."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from afterwit.models.encoder import Encoder, LocalEncoder

Signals = Mapping[str, float]


@dataclass(frozen=True)
class Network:
    """One hidden layer. A draft is at fault from `threshold` on, and in doubt from `doubt` on."""

    signals: list[str]
    hidden: Any
    bias: Any
    output: Any
    offset: float
    threshold: float = 0.5
    doubt: float = 0.5

    def chances(self, rows: Sequence[Signals]) -> list[float]:
        """A signal that is left out counts as 0. `least` is no signal, but a floor that a rule has set."""
        given = np.array([[row.get(name, 0) for name in self.signals] for row in rows], float)
        logits = np.tanh(given.reshape(-1, len(self.signals)) @ self.hidden + self.bias) @ self.output + self.offset
        return list(map(float, np.maximum(1 / (1 + np.exp(-logits)), [row.get("least", 0) for row in rows])))


@cache
def weights() -> Any:
    return json.loads(files(__package__).joinpath("weights.json").read_bytes())


@cache
def network(name: str) -> Network:
    return Network(**weights()[name])


def fitted(encoder: Encoder | None) -> LocalEncoder | None:
    """Each encoder has its own range of cosines, so beside any other the models go by words alone."""
    return encoder if isinstance(encoder, LocalEncoder) and encoder.name == weights()["encoder"] else None
