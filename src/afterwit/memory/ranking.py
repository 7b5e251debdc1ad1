"""A linear ranker over what the arms gave.

A turn is often unclear alone ("Yes, last May"), so it is scored with the turns around it. A note stands alone.
The weights were chosen on half of LoCoMo's banks; docs/benchmarks.md scores the other half.
"""

import re
from functools import lru_cache

import numpy as np

from afterwit.memory import arms
from afterwit.memory.arms import Arm, Term
from afterwit.store.index import Floats, Slots, Snapshot
from afterwit.store.vectors import Space
from afterwit.text.tokens import terms

WEIGHTS = {
    "words": 5.5,
    "own_words": 0.5,
    "meaning": 2.5,
    "own_meaning": 0.3,
    "reply": 1.5,
    "speaker": 2.2,
    "time": 5.0,
    "dated": 1.5,
    "links": 0.5,
    "length": 1.2,
    "asking": -0.6,
    "opening": 1.1,
    "related": 1.2,
    "fusion": 1.0,
    "note_words": 5.0,
    "note_meaning": 5.0,
    "note": 1.0,
}
_REACH = 8
_BEFORE, _AFTER = (np.float32(first) * np.float32(0.9) ** np.arange(_REACH, dtype=np.float32) for first in (0.7, 0.6))
_ASKS_WHEN = re.compile(
    r"(?i)^\W*when\b|\b(?:what|which) (?:day|date|month|year)\b|how long ago|什么时候|何时|哪一?[天年]|几月|几号"
)
_RELATED_TO, _RELATED_AMONG = 5, 100


def signals(
    snapshot: Snapshot, slots: Slots, query: str, weighed: list[Term], ran: dict[str, Arm], neighbours: bool
) -> dict[str, Floats]:
    """Each signal's share of each slot's score."""
    turn = snapshot["position"][slots] > 0
    meaning = ran["semantic"].scores
    named = _speakers(snapshot, {term.text for term in weighed} or set(terms(query)))
    values = {
        "note_words": ~turn * _share(ran["keyword"].scores[slots], weighed),
        "note_meaning": ~turn * meaning[slots],
        "note": ~turn,
        "speaker": snapshot.coded("speaker", named, slots),
        "time": ran["temporal"].scores[slots],
        "dated": ~np.isnan(snapshot["occurred_start"][slots]) & bool(_ASKS_WHEN.search(query)),
        "links": ran["graph"].scores[slots],
    }
    if turn.any():
        # A speaker's name is in all their turns, and in greetings to them.
        names = {term for name in named for term in _terms(name)}
        about = [term for term in weighed if term.text not in names] or weighed
        found = _turns(snapshot, slots, about, meaning, neighbours)
        values |= {name: each * turn for name, each in found.items()}
    return {name: np.asarray(each * WEIGHTS[name], np.float32) for name, each in values.items()}


def _turns(snapshot: Snapshot, slots: Slots, about: list[Term], meaning: Floats, neighbours: bool) -> dict[str, Floats]:
    before, after = arms.around(snapshot, slots, _REACH)
    window = np.hstack([slots[:, None], before, after])
    decay = np.tile(np.concatenate([[np.float32(1)], _BEFORE * neighbours, _AFTER * neighbours]), (len(slots), 1))
    answers = (np.append(snapshot["asks"], 0)[before[:, 0]] > 0) & neighbours
    decay[answers, 1] = 1  # an answer is about all that its question was
    own, near = np.zeros((2, len(slots)), np.float32)
    scores = np.zeros(len(snapshot) + 1, np.float32)
    for term in about:
        scores[term.slots] = term.scores
        own += scores[slots]
        near += (scores[window] * decay).max(axis=1)
        scores[term.slots] = 0
    return {
        "words": _share(near, about),
        "own_words": _share(own, about),
        "meaning": (meaning[window] * decay).max(axis=1),
        "own_meaning": meaning[slots],
        "reply": meaning[before[:, 0]] * answers,
        "length": np.log1p(np.minimum(snapshot["term_count"][slots], 40)) / 3,
        "asking": snapshot["asks"][slots] == 2,
        "opening": 1 / (1 + np.maximum(0, snapshot["position"][slots] - 1) / 4),  # news comes first
    }


def _share(scores: Floats, weighed: list[Term]) -> Floats:
    """Of the best score, unless even that matched little of the query."""
    weights = [term.weight for term in weighed] or [1]
    return np.asarray(scores / max(scores.max(initial=0), min(0.5 * sum(weights), 1.5 * max(weights))))


@lru_cache(maxsize=20_000)
def _terms(name: str) -> tuple[str, ...]:
    return tuple(terms(name, characters=True))


def _speakers(snapshot: Snapshot, asked: set[str]) -> list[str]:
    """Those whom the query names, in full or by their first name."""
    return [
        name
        for name in snapshot.codes["speaker"]
        if (own := _terms(name)) and (asked.issuperset(own) or (" " in name and name.istitle() and own[0] in asked))
    ]


def related(space: Space, slots: Slots, scores: Floats, width: int) -> Floats:
    """Likeness to the best turns, which word a subject as the speakers do, where the query may not."""
    found = np.zeros(len(slots), np.float32)
    turn = space.snapshot["position"][slots[:_RELATED_AMONG]] > 0
    if turn[:_RELATED_TO].any():
        vectors = space.of(slots[:_RELATED_AMONG], width)
        cosines = vectors @ (vectors[:_RELATED_TO] * turn[:_RELATED_TO, None]).sum(axis=0)
        floor = np.quantile(cosines, 0.25)
        found[: len(turn)] = np.where(turn, np.maximum(0, cosines - floor) / max(1e-6, cosines.max() - floor), 0.5)
    return found * np.float32(WEIGHTS["related"])


def final(scores: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp((7 - scores) / 2.5)), np.float32)
