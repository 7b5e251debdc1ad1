"""Joins signals into a score for each kind of fault, as `benchmarks/judge/marking.py` has fitted them."""

import json
from functools import cache
from pathlib import Path

from afterwit.suite.marking.signals import Signals

WEIGHTS = Path(__file__).with_name("weights.json")


@cache
def fitted() -> dict[str, Signals]:
    return dict(json.loads(WEIGHTS.read_bytes()))


def score(name: str, signals: Signals) -> float:
    """Above 0 it is a fault."""
    slopes = fitted()[name]
    return slopes["bias"] + sum(slope * signals[signal] for signal, slope in slopes.items() if signal != "bias")
