"""Fits a network, so that the chance that any row of a case is at fault matches the case's label."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from afterwit.gate.network import Network
from benchmarks.gate.cases import FOLDS, Case
from benchmarks.gate.data import OWN

# Signs that common sense fixes. They keep the model sane on data unlike these sets.
_RULES = ("contradicted_", "unsupported_")
_RAISES = (*_RULES, "novel", "far", "missed", "apart", "edited", "adds_", "drops_", "passed_", "lacks_", "other_")
_LOWERS = (
    "in_",
    "pairs",
    "cosine",
    "met_",
    "refuses",
    "of_itself",
    "of_references",
    "fitting_",
    "same_",
    "says_",
    "source_",
)
ENCODED = ("has_encoder", "far", "far_in_all", "farthest", "encoded", "cosine")


@dataclass(frozen=True)
class Recipe:
    """`shares` are the weights of a set's sound cases and of its faulty ones, where they are not 1.

    Half of the networks see only the signals that start as `general` do, and so cannot learn one set's habits.
    """

    units: int
    decay: float
    shares: dict[str, tuple[float, float]]
    general: tuple[str, ...] = ("",)


# Words cannot tell many of the support sets' faults from a paraphrase, and sound answers must not pay for that.
_GENERAL = (*_RULES, "novel", "pairs", "in_", "apart", "words", "chinese", "foreign", "data", "of_user", "of_itself")
_LEADING = {"ragtruth-qa": 2, "citecheck-zh": 2, "ragtruth-summary": 1.2, "summedits": 0.5, "begin": 0.3}
SUPPORT = Recipe(
    4, 6e-4, {name: (each, each) for name, each in _LEADING.items()} | dict.fromkeys(OWN, (1.5, 0.4)), _GENERAL
)
RELEVANCE = Recipe(
    6, 2e-4, {"ragtruth-qa": (1, 2), "citecheck-zh": (3, 2), "made": (1, 2)} | dict.fromkeys(OWN, (1.2, 0.05))
)
NETWORKS, STEPS = 6, 250
MARKS = 0.2  # the weight of a sentence's label, beside its draft's


def by_words(case: Case) -> Case:
    """As it is measured with no encoder."""
    rows = [{name: value for name, value in row.items() if name not in ENCODED} for row in case.rows]
    return replace(case, rows=rows)


def risks(network: Network, cases: list[Case]) -> np.ndarray:
    return np.array([1 - np.prod(1 - np.array(network.chances(case.rows))) for case in cases])


def fit(cases: list[Case], recipe: Recipe) -> Network:
    """A quarter of the cases are seen again as with no encoder."""
    cases = [case for case in cases if case.rows]
    cases += [by_words(case) for case in cases[::4]]
    names = sorted({name for case in cases for row in case.rows for name in row} - {"least"})
    given = np.array([[row.get(name, 0) for name in names] for case in cases for row in case.rows], np.float32)
    ruled = np.array([name.startswith(_RULES) for name in names])
    centre, spread = given.mean(axis=0), np.where(ruled, 0.2, np.maximum(0.1, given.std(axis=0)))
    signs = np.array([name.startswith(_RAISES) - name.startswith(_LOWERS) for name in names])[:, None]
    sizes = Counter((case.set, case.faulty) for case in cases)
    weights = np.array(
        [recipe.shares.get(case.set, (1, 1))[case.faulty] / sizes[case.set, case.faulty] for case in cases]
    )
    weights /= weights.sum()
    scaled = ((given - centre) / spread).astype(np.float32)
    general = np.array([name.startswith(recipe.general) for name in names])
    seen = [general if seed % 2 else np.ones_like(general) for seed in range(NETWORKS)]
    networks = [_descend(scaled * each, cases, weights, signs, recipe, seed) for seed, each in enumerate(seen)]
    for (hidden, *_), each in zip(networks, seen, strict=True):
        hidden[~each] = 0
    parts = zip(*networks, strict=True)
    hidden, bias, output, offset = (np.concatenate(each, axis=-1) for each in parts)
    hidden = hidden / spread[:, None]
    return Network(names, hidden, bias - centre @ hidden, output / NETWORKS, float(offset.mean()))


def _descend(
    given: np.ndarray, cases: list[Case], weights: np.ndarray, signs: np.ndarray, recipe: Recipe, seed: int
) -> list:
    """Adam, on the log loss of each case, and of each row where the faulty words are known."""
    owner = np.repeat(np.arange(len(cases)), [len(case.rows) for case in cases])
    labels = np.array([case.faulty for case in cases])
    marks = np.array([mark for case in cases for mark in case.marks or [np.nan] * len(case.rows)], float)
    marked, marks = np.isfinite(marks) * weights[owner] * MARKS, np.nan_to_num(marks)
    chance, size, decay = np.random.default_rng(seed), recipe.units, recipe.decay
    start = chance.normal(0, 0.1, (given.shape[1], size)), chance.normal(0, 0.5, size), np.ones(size), [-2]
    values = [np.array(each, np.float32) for each in start]
    means, squares = [0 * each for each in values], [0 * each for each in values]
    for step in range(1, STEPS + 1):
        hidden, bias, output, offset = values
        units = np.tanh(given @ hidden + bias)
        chances = np.clip(1 / (1 + np.exp(-(units @ output + offset))), 1e-6, 1 - 1e-6)
        clean = np.exp(np.bincount(owner, np.log1p(-chances)))
        pull = weights * np.where(labels, -clean / np.maximum(1e-9, 1 - clean), 1)
        error = (pull[owner] * chances + marked * (chances - marks)).astype(np.float32)
        inner = np.outer(error, output) * (1 - units**2)
        slopes = given.T @ inner + 10 * decay * hidden, inner.sum(axis=0), error @ units + decay * output, error.sum()
        for value, slope, mean, square in zip(values, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            rate = 0.05 * (1 - step / STEPS) * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            value -= rate * mean / (np.sqrt(square) + 1e-8)
        hidden[hidden * signs < 0] = 0
        np.maximum(output, 0, out=output)
    return values


def folds(cases: list[Case], recipe: Recipe) -> list[Network]:
    return [fit([case for case in cases if case.fold != fold], recipe) for fold in range(FOLDS)]


def held_out(networks: list[Network], cases: list[Case]) -> np.ndarray:
    """Each case's risk, from the network that never saw its group."""
    return np.array([risks(networks[case.fold], [case])[0] for case in cases])


def auc(risk: np.ndarray, faulty: np.ndarray) -> float:
    return float(np.mean((np.sign(risk[faulty][:, None] - risk[~faulty]) + 1) / 2))


def balanced(flagged: np.ndarray, faulty: np.ndarray) -> float:
    return float((flagged[faulty].mean() + (~flagged[~faulty]).mean()) / 2)
