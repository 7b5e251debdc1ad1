"""Whether two faults are about the same question."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from afterwit.gate import language
from afterwit.gate.claims import claims
from afterwit.models.encoder import Encoder, Vectors
from afterwit.review import wording
from afterwit.review.result import Found
from afterwit.text import asks
from afterwit.text.tokens import terms
from afterwit.text.unicode import language as language_of
from afterwit.text.unicode import shorten

# Mean cosines with a cluster's members. A wrong merge hides a gap, and a wrong split costs one question.
_SAME, _SAME_THOUGH_WORDS_DIFFER = 0.62, 0.72
_WORDINGS = 8


def question(found: Found) -> str:
    """The sentence of the user's message that asks, without their identifiers."""
    said = claims(found.asked)
    asking = [claim.text for claim in said if language.is_question(claim.plain) and claim.words]
    answered = set(terms(found.finding.quote))
    best = max(asking, key=lambda text: len(answered & set(terms(text))), default=found.asked)
    return shorten(wording.without_ids(shorten(best, 400)), 160)


def vector(encoder: Encoder, found: Found) -> Vectors:
    """Two halves: the subject alone, and the question with its answer."""
    asked = question(found)
    return encoder.encode([asks.subject(asked) or asked, f"{asked} {found.answer[:200]}"]).reshape(-1)


@dataclass(frozen=True)
class Topic:
    """Of one finding, or of a cluster, whose `centre` is then its members' mean."""

    aspect: str | None
    wordings: list[list[str]]
    model: str | None
    centre: Vectors | None

    @classmethod
    def of(cls, members: Sequence[Found], model: str | None, vectors: Sequence[Vectors]) -> "Topic":
        questions = list(dict.fromkeys(map(question, members)))
        aspects = Counter(filter(None, map(asks.aspect, questions)))
        wordings = [sorted(set(terms(asks.subject(text) or text))) for text in questions[:_WORDINGS]]
        return cls(
            max(aspects, key=aspects.__getitem__, default=None),
            wordings,
            model,
            np.mean(vectors, 0) if vectors else None,
        )

    @property
    def stored(self) -> dict[str, Any]:
        return {"terms": {"aspect": self.aspect, "wordings": self.wordings}, "model": self.model, "centre": self.centre}

    def likeness(self, cluster: "Topic") -> float:
        """Above 0 if this finding's topic belongs in `cluster`."""
        if self.aspect and cluster.aspect and self.aspect != cluster.aspect:
            return 0
        own, others = set(self.wordings[0]), [set(words) for words in cluster.wordings]
        if self.aspect == cluster.aspect and own in others and (len(own) > 1 or self.aspect or not own):
            return 1
        within = any(own and other and (own <= other or other <= own) for other in others)
        if self.centre is None or cluster.centre is None or self.model != cluster.model:
            overlap = max(len(own & other) / max(1, len(own | other)) for other in others)
            return overlap if self.aspect == cluster.aspect and ((within and self.aspect) or overlap > 0.6) else 0
        subject, whole = (self.centre * cluster.centre).reshape(2, -1).sum(axis=1)
        # "Express shipping" is close to "standard shipping", and any short Chinese phrase is close to another.
        swapped = any(own & other for other in others)
        chinese = language_of("".join(own)) == "zh" and all(language_of("".join(other)) == "zh" for other in others)
        least = _SAME_THOUGH_WORDS_DIFFER if not within and (swapped or chinese) else _SAME
        score = float(min(subject, whole + 0.05))
        return score if score >= least else 0
