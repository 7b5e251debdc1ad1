"""Recall's third step: scores each candidate by a weighted sum of signals, and puts them in order.

A turn is often unclear alone ("Yes, last May"), so it is scored with the turns around it. A note stands alone.
The weights were chosen on half of LoCoMo's banks and on benchmarks/why-tune.jsonl; docs/benchmarks.md scores others.
"""

import re
from functools import lru_cache

import numpy as np
from sqlalchemy import Connection

from afterwit.context import Context
from afterwit.memory import filters
from afterwit.memory.facts import ENDS_ASKING
from afterwit.memory.project_page import TAG
from afterwit.memory.recall import arms, rewording
from afterwit.memory.recall.arms import Term
from afterwit.memory.recall.candidates import Candidates
from afterwit.memory.recall.parse import Search
from afterwit.store import postings
from afterwit.store.search_index import Floats, Slots, Snapshot
from afterwit.store.vectors import Space
from afterwit.text.tokens import terms

_WEIGHTS = {
    "words": 5.0,
    "own_words": 0.4,
    "meaning": 1.6,
    "reply": 1.2,
    "speaker": 2.2,
    "time": 4.6,
    "dated": 1.9,
    "links": 1.5,
    "length": 1.9,
    "asking": -0.5,
    "opening": 1.2,
    "closeness": 1.8,
    "conversation": 1.3,
    "fusion": 2.0,
    "note_words": 4.0,
    "note_meaning": 6.0,
    "note": 3.0,
    "readme": -2.5,
}
# The arm whose finding each signal weighs. The others say what kind of fact it is, or join the arms.
_ARMS = {
    "keyword": ("words", "own_words", "note_words"),
    "semantic": ("meaning", "reply", "closeness", "note_meaning", "other_language", "synonyms"),
    "graph": ("links", "speaker", "conversation"),
    "temporal": ("time", "dated"),
    "reranker": ("reranker",),
}
_REACH = 8  # turns on each side, which count for less the further they are
_BEFORE, _AFTER = (np.float32(first) * np.float32(0.9) ** np.arange(_REACH, dtype=np.float32) for first in (0.7, 0.6))
_ASKS_WHEN = re.compile(
    r"(?i)^\W*when\b|\b(?:what|which) (?:day|date|month|year)\b|how long ago|什么时候|何时|哪一?[天年]|几月|几号"
)
_ASKS_WHY = re.compile(r"(?i)\b(?:why|how come|reasons?|what (?:made|led|caused))\b|为什么|为何|为啥|原因")
# These only scale the scores that a caller sees, and change no order.
_EVEN_SCORE = 7  # is shown as 0.5
_SCORE_SPREAD = 2.5
_FUSION_ALONE = 3

_SECOND_LOOK = 150  # candidates whose own vectors are read


def rank(ctx: Context, conn: Connection, candidates: Candidates, sought: Search) -> None:
    fused = candidates.scores
    if not ctx.config.enable_reranking:  # which turns this step off, as well as `rerank`
        candidates.score_by({"fusion": fused * arms.FUSION * _FUSION_ALONE})
        return
    neighbours = ctx.config.enable_graph_retrieval
    candidates.score_by(_signals(candidates, sought.query, neighbours) | {"fusion": fused * _WEIGHTS["fusion"]})
    if not len(candidates.slots):
        return
    if sought.vector is not None:
        by_words = np.sum([gains for name, gains in candidates.signals.items() if name in _ARMS["keyword"]], axis=0)
        candidates.add_signal("other_language", rewording.other_language(conn, candidates, sought.query, by_words))
    if ctx.config.repository and _ASKS_WHY.search(sought.query):
        # A README touches on every subject, and says how things are. The history says why.
        readme = filters.holding(conn, candidates.snapshot, [f"{postings.TAG}{TAG}readme"])[candidates.slots]
        candidates.add_signal("readme", readme * np.float32(_WEIGHTS["readme"]))
    # These two depend on the order so far.
    if sought.budget != "low" and sought.vector is not None:
        space = Space(conn, candidates.snapshot, sought.model or "")
        candidates.add_signal("closeness", _closeness(space, candidates.slots, sought.vector))
    if neighbours:
        candidates.add_signal("conversation", _conversation(candidates.snapshot, candidates.slots, candidates.scores))


def _signals(candidates: Candidates, query: str, neighbours: bool) -> dict[str, Floats]:
    """Each signal's share of each candidate's score. With `neighbours`, a turn gains from those around it."""
    snapshot, slots, ran = candidates.snapshot, candidates.slots, candidates.arms
    is_turn = snapshot["position"][slots] > 0
    speakers = _named_speakers(snapshot, set(terms(query, characters=True)))
    signals = {
        "note_words": ~is_turn * _share(ran["keyword"].scores[slots], candidates.terms),
        "note_meaning": ~is_turn * ran["semantic"].scores[slots],
        "note": ~is_turn,
        "speaker": snapshot.coded("speaker", speakers, slots),
        "time": ran["temporal"].scores[slots],
        "dated": ~np.isnan(snapshot["occurred_start"][slots]) & bool(_ASKS_WHEN.search(query)),
        "links": ran["graph"].scores[slots],
    }
    if is_turn.any():
        # A speaker's name is in all their turns, and in greetings to them.
        names = {term for speaker in speakers for term in _name_terms(speaker)}
        about = [term for term in candidates.terms if term.text not in names] or candidates.terms
        signals |= {name: values * is_turn for name, values in _turn_signals(candidates, about, neighbours).items()}
    return {name: np.asarray(values * _WEIGHTS[name], np.float32) for name, values in signals.items()}


def _turn_signals(candidates: Candidates, about: list[Term], neighbours: bool) -> dict[str, Floats]:
    snapshot, slots = candidates.snapshot, candidates.slots
    meaning = candidates.arms["semantic"].scores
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
        "reply": meaning[before[:, 0]] * answers,
        "length": np.log1p(np.minimum(snapshot["term_count"][slots], 40)) / 3,
        "asking": snapshot["asks"][slots] == ENDS_ASKING,
        "opening": 1 / (1 + np.maximum(0, snapshot["position"][slots] - 1) / 4),  # news comes first
    }


def _share(scores: Floats, weighed: list[Term]) -> Floats:
    """Of the best score, unless even that matched little of the query."""
    weights = [term.weight for term in weighed] or [1]
    return np.asarray(scores / max(scores.max(initial=0), min(0.5 * sum(weights), 1.5 * max(weights))))


@lru_cache(maxsize=20_000)
def _name_terms(name: str) -> tuple[str, ...]:
    return tuple(terms(name, characters=True))


def _named_speakers(snapshot: Snapshot, query_terms: set[str]) -> list[str]:
    """Those whom the query names, in full or by their first name."""
    named = []
    for name in snapshot.codes["speaker"]:
        parts = _name_terms(name)
        if parts and (query_terms.issuperset(parts) or (" " in name and name.istitle() and parts[0] in query_terms)):
            named.append(name)
    return named


def _closeness(space: Space, slots: Slots, vector: Floats) -> Floats:
    """Each turn's cosine against the others', since the semantic arm scores only its best."""
    gains = np.zeros(len(slots), np.float32)
    turns = np.flatnonzero(space.snapshot["position"][slots[:_SECOND_LOOK]] > 0)
    if len(turns):
        cosines = space.of(slots[turns], len(vector)) @ vector
        gains[turns] = np.maximum(0, (cosines - cosines.mean()) / max(0.1, cosines.std()) + 2) / 4
    return gains * np.float32(_WEIGHTS["closeness"])


def _conversation(snapshot: Snapshot, slots: Slots, scores: Floats) -> Floats:
    """A turn gains from the best in its document, since a subject runs through a conversation. `scores` descend."""
    _, first, group = np.unique(snapshot["document"][slots], return_index=True, return_inverse=True)
    gains = np.maximum(0, 1 + (scores[first[group]] - scores[0]) / 8) * (snapshot["position"][slots] > 0)
    return np.asarray(gains * _WEIGHTS["conversation"], np.float32)


def final_scores(scores: Floats) -> Floats:
    """From 0 to 1."""
    return np.asarray(1 / (1 + np.exp((_EVEN_SCORE - scores) / _SCORE_SPREAD)), np.float32)


def shares_by_arm(signals: dict[str, float]) -> dict[str, float]:
    """Each arm's part of what the arms gave a fact."""
    gains = {arm: sum(max(0, signals.get(name, 0)) for name in names) for arm, names in _ARMS.items()}
    return {arm: round(gain / sum(gains.values()), 2) for arm, gain in gains.items() if gain}
