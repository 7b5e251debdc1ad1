"""What a search has found: `Candidates` while they are numbers in an index, and a `Hit` for each that is loaded."""

from dataclasses import dataclass, field, replace

import numpy as np

from afterwit.judge.references import Origin, Reference
from afterwit.memory.facts import USER_TAG, Fact
from afterwit.memory.recall.arms import Arm, Term, Window
from afterwit.store.search_index import Floats, Slots, Snapshot


@dataclass
class Candidates:
    """`slots` are facts' places in the `snapshot`, best first. Each of `signals` holds its share of their `scores`."""

    snapshot: Snapshot
    slots: Slots
    scores: Floats
    arms: dict[str, Arm]
    terms: list[Term]
    windows: list[Window]
    signals: dict[str, Floats] = field(default_factory=dict)
    reranked: dict[int, float] = field(default_factory=dict)  # the cross-encoder's probability, by slot

    def take(self, places: Slots) -> None:
        """Keep only these, in this order."""
        self.slots = self.slots[places]
        self.scores = self.scores[places]
        self.signals = {name: values[places] for name, values in self.signals.items()}

    def score_by(self, signals: dict[str, Floats]) -> None:
        self.signals = signals
        self._sort_by(np.sum(list(signals.values()), axis=0))

    def add_signal(self, name: str, values: Floats) -> None:
        self.signals[name] = values
        if values.any():
            self._sort_by(self.scores + values)

    def spread(self, best: int, read: list[int], gains: Floats) -> Floats:
        """Every candidate's gain, given those of the ones that were `read` among the `best` few.

        One that could not be read keeps its place among the others.
        """
        spread = np.zeros(len(self.slots), np.float32)
        spread[:best] = np.sort(gains)[::-1][np.minimum(np.arange(best), len(read) - 1)]
        spread[read] = gains
        return spread

    def _sort_by(self, scores: Floats) -> None:
        self.scores = scores
        self.take(np.lexsort((-self.slots, -scores)))


@dataclass(frozen=True)
class Hit:
    """A fact, with the number and the version of its row."""

    row: int
    fact: Fact
    version: int
    cue: str = ""

    @property
    def cosine(self) -> float:
        """With the query, or 0 if either has no vector."""
        return (self.fact.scores.semantic or 0) if self.fact.scores else 0

    def changed(self, **fields: object) -> "Hit":
        """With these fields of its fact."""
        return replace(self, fact=self.fact.model_copy(update=fields))

    def reference(self) -> Reference:
        """The fact, as the judge takes it."""
        fact = self.fact
        is_private = fact.authority == "user" or any(tag.startswith(USER_TAG) for tag in fact.tags)
        lesson, question, overrules = (fact.metadata.get(name, "") for name in ("lesson", "question", "overrules"))
        origin = Origin(fact.id, self.row, is_private, lesson, question, frozenset(overrules.split()))
        is_answer = fact.authority == "owner" and "lesson" in fact.metadata
        return Reference(fact.text, "answer" if is_answer else fact.authority, origin, fact.context or "", self.cue)
