"""The four ways of finding facts: by vectors, by BM25, by the time that a query names, and through the graph."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection, bindparam, select

from afterwit.memory import times
from afterwit.store import postings
from afterwit.store.schema import facts
from afterwit.store.search_index import Floats, Mask, Slots, Snapshot
from afterwit.store.vectors import Space, top
from afterwit.text import entities
from afterwit.text.dates import named_days
from afterwit.text.tokens import terms

FUSION = 60  # reciprocal rank fusion's constant: the higher, the less a first place counts
_K1 = 1.2  # BM25's: how soon a term's repeats stop counting
_B = 0.5  # and how much a fact's length counts against it
_MOST_TERMS = 200
_FAR = 100  # the rank whose cosine counts as no likeness at all
_DAY = 86_400
_FADE_DAYS = 5  # people tell of a thing some days after it happens
_IN_WINDOW = 0.3  # the nearness above which a fact is of a window's time
_SEEDS = 5  # the finds whose links are followed
_SEED_LIKENESS = 0.5
_HUB = 50  # an entity in more facts than this links none of them
_LINKS = select(facts.c.id, facts.c.entities, facts.c.links).where(facts.c.id.in_(bindparam("ids", expanding=True)))


class Window(NamedTuple):
    start: datetime
    end: datetime
    slack: int  # days


@dataclass
class Arm:
    """`scores` has a place for each slot, and one more for none. `best` is what the arm found, in order."""

    scores: Floats
    best: Slots = field(default_factory=lambda: np.empty(0, np.intp))

    @classmethod
    def empty(cls, snapshot: Snapshot) -> "Arm":
        return cls(np.zeros(len(snapshot) + 1, np.float32))

    def ranked(self, depth: int) -> "Arm":
        self.best = top(self.scores, np.flatnonzero(self.scores[:-1] > 0), depth)
        return self


@dataclass(frozen=True)
class Term:
    """A term of the query, with its BM25 `scores` in the `slots` that have it."""

    text: str
    weight: float
    slots: Slots
    scores: Floats


def weigh(conn: Connection, snapshot: Snapshot, allowed: Mask, words: list[str]) -> list[Term]:
    counts = dict(Counter(words).most_common(_MOST_TERMS))
    weighed = []
    for text, (slots, frequency) in snapshot.postings(conn, counts).items():
        holders = int(snapshot.valid[slots].sum())
        weight = np.log1p((snapshot.count - holders + 0.5) / (holders + 0.5)) * (1 + np.log(counts[text]))
        slots, frequency = slots[allowed[slots]], frequency[allowed[slots]]
        damping = _K1 * (1 - _B + _B * snapshot["term_count"][slots] / snapshot.mean_length)
        weighed.append(Term(text, weight, slots, weight * frequency * (_K1 + 1) / (frequency + damping)))
    return weighed


def keyword(snapshot: Snapshot, weighed: list[Term], depth: int) -> Arm:
    arm = Arm.empty(snapshot)
    for term in weighed:
        arm.scores[term.slots] += term.scores
    return arm.ranked(depth)


def semantic(space: Space, allowed: Mask, vector: Floats | None, depth: int) -> Arm:
    """From 0 to 1 within this query, since each encoder and each language has its own range of cosines."""
    arm = Arm.empty(space.snapshot)
    if vector is None:
        return arm
    arm.best, cosines = space.nearest(vector, allowed, max(depth, _FAR))
    if len(cosines):
        floor = cosines[_FAR - 1] if len(cosines) >= _FAR else min(cosines[-1], cosines[0] / 2)
        arm.scores[arm.best] = np.maximum(0, cosines - floor) / max(0.15, cosines[0] - floor)
    return arm


def named_windows(snapshot: Snapshot, allowed: Mask, query: str, today: date, zone: ZoneInfo) -> list[Window]:
    """The spans that a query names. A month or a day with no year is the latest one that the bank has facts for."""
    windows = []
    for named in named_days(query, today)[:4]:
        readings = [named, *times.earlier_years(query, named, today)]
        options = [Window(*times.span(days, zone), days.slack) for days in readings]
        with_facts = (window for window in options if (_nearness(snapshot, window)[allowed] > _IN_WINDOW).any())
        windows.append(next(with_facts, options[0]))
    return windows


def _nearness(snapshot: Snapshot, window: Window) -> Floats:
    """From 0 to 1: how near to the window each fact was told, or what it tells of happened."""
    start, end = window.start.timestamp(), window.end.timestamp()
    said = snapshot["said_at"]
    first, last = snapshot["occurred_start"], snapshot["occurred_end"]
    fade = (_FADE_DAYS + window.slack) * _DAY
    told = np.exp(-np.maximum(0, np.maximum((start - said) * 2, said - end)) / fade)
    # "Last year" overlaps any day of it, and says little about that day.
    sharpness = np.minimum(1, (end - start + 7 * _DAY) / np.maximum(1, last - first)) ** 0.5
    happened = np.exp(-np.maximum(0, np.maximum(start - last, first - end)) / fade) * sharpness
    # What names its own time is less about the day on which it was said.
    return np.asarray(np.nan_to_num(np.fmax(told * np.where(np.isnan(first), 1, 0.85), happened)), np.float32)


def temporal(snapshot: Snapshot, allowed: Mask, windows: list[Window], likeness: Floats, depth: int) -> Arm:
    """A busy month holds more than the arm can give, so `likeness` to the query decides among its facts."""
    arm = Arm.empty(snapshot)
    if windows:
        arm.scores[:-1] = np.max([_nearness(snapshot, window) for window in windows], axis=0) * allowed
        arm.best = top(arm.scores * (1 + likeness), np.flatnonzero(arm.scores > _IN_WINDOW), depth)
    return arm


def graph(conn: Connection, snapshot: Snapshot, allowed: Mask, best: Slots, likeness: Floats, query: list[Term]) -> Arm:
    """What is linked to the other arms' `best` finds, and then the turns around those."""
    seeds = top(likeness, best[likeness[best] > _SEED_LIKENESS], _SEEDS)
    arm = _linked(conn, snapshot, allowed, seeds, {term.text for term in query})
    near = np.hstack(around(snapshot, best, 2)).ravel()
    reached = np.concatenate([arm.best, near[np.append(allowed, False)[near]]])
    _, first_places = np.unique(reached, return_index=True)
    arm.best = reached[np.sort(first_places)]
    return arm


def _linked(conn: Connection, snapshot: Snapshot, allowed: Mask, seeds: Slots, query_terms: set[str]) -> Arm:
    """Facts that share a cause with a seed, or a rare entity that the query does not name."""
    arm = Arm.empty(snapshot)
    pulls: dict[str, list[tuple[float, int]]] = {}  # by term: how strongly each seed that has it pulls
    ranks = {fact: rank for rank, fact in enumerate(snapshot["id"][seeds].tolist())}
    for fact, names, links in conn.execute(_LINKS, {"ids": list(ranks)}):
        unnamed = [postings.ENTITY + entities.key(name) for name in names if not query_terms.issuperset(terms(name))]
        for term in [*unnamed, *(postings.CAUSE + link for link in links)]:
            pulls.setdefault(term, []).append((1 / (1 + ranks[fact]), seeds[ranks[fact]]))
    for term, (holders, _) in snapshot.postings(conn, pulls).items():
        slots = holders[allowed[holders]]
        if 1 < len(slots) <= _HUB:
            pull, seed = max(pulls[term])
            others = slots[slots != seed]
            if not term.startswith(postings.CAUSE):
                pull *= 1 / np.log2(1 + len(others))
            arm.scores[others] = np.maximum(arm.scores[others], pull)
    return arm.ranked(_HUB)


def fuse(snapshot: Snapshot, arms: dict[str, Arm], depth: int) -> Arm:
    """The arms' finds as one list, by reciprocal rank."""
    fused = Arm.empty(snapshot)
    for arm in arms.values():
        fused.scores[arm.best] += 1 / (FUSION + 1 + np.arange(len(arm.best)))
    return fused.ranked(depth)


def around(snapshot: Snapshot, slots: Slots, reach: int) -> tuple[Slots, Slots]:
    """The turns before each slot and after it, nearest first: the graph's links in time."""
    sides = []
    for step in snapshot.turns:
        columns = [step[slots]]
        while len(columns) < reach:
            columns.append(step[columns[-1]])
        sides.append(np.stack(columns, axis=1))
    return sides[0], sides[1]
