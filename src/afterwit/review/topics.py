"""Whether two faults are about the same question."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from afterwit.judge.claims import claims
from afterwit.judge.references import fingerprint, words
from afterwit.models.encoder import Encoder
from afterwit.models.transformer import Vectors
from afterwit.records import digest
from afterwit.review import wording
from afterwit.review.result import FROM_APP, TOPIC, Found
from afterwit.store.cluster_centres import PARTS
from afterwit.text import asks, lexicon
from afterwit.text.figures import figures, squash
from afterwit.text.tokens import terms
from afterwit.text.unicode import language, shorten

# Mean cosines with a cluster's members. A wrong merge hides a gap, and a wrong split costs one question.
_SAME = 0.62
_SAME_IN_CHINESE = 0.72
_SAME_BUT_FOR_A_WORD = 0.85
_SAME_WORDS = 0.6  # with no vectors: the share of words that two wordings have in common
_WORDINGS = 8  # kept of a cluster
WANTS_PERSON = lexicon.either(
    r"(?:speak|talk|connect|transfer|chat|get me)\w*(?: \w+){0,4} (?:human|person|agent|someone|manager|staff)"
    r"(?! (?:about|on|regarding))",
    "人工客服|[转找要]人工(?!智能)|真人",
)
_POINTS_BACK = lexicon.either("it|that|this|he|she|they|them|their|one", "这[个样种]|那[个样种]|它|他|她")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]")


def question(found: Found) -> str:
    """The words of the user's message that ask, without their name and identifiers. Or else its cause's gist."""
    if not found.gist and WANTS_PERSON.search(found.asked):
        return wording.say("things", "person", found.language)
    return found.gist or shorten(wording.without_ids(_asking(found)), 160)


def is_personal(found: Found) -> bool:
    """Whether it asks about a record of the user's own, such as an order."""
    asked = _asking(found)
    return wording.without_ids(asked) != asked


def _asking(found: Found) -> str:
    sentences = claims(found.asked)
    asking = [claim.text for claim in sentences if lexicon.is_question(claim.plain) and claim.words]
    answered = set(terms(found.finding.quote))
    best = max(asking, key=lambda text: len(answered & set(terms(text))), default=found.asked)
    # "Is he old enough?" asks nothing without the sentence before it.
    before = [one.text for one, other in pairwise(sentences) if other.text == best and not _NAME.search(one.text)]
    if before and (len(words(best)) < 3 or _POINTS_BACK.search(best)) and not wording.INTRODUCES.search(before[0]):
        lead = wording.shareable(before[0]) if words(before[0]) else ""
        best = f"{lead} {best}" if lead[-1:].isascii() else lead + best
    *leading, last = re.findall(r"[^,，]+(?:[,，]+|$)", shorten(best, 400)) or [""]
    kept = [part for part in leading if not wording.INTRODUCES.search(part) and wording.without_ids(part) == part]
    return "".join([*kept, last]).strip()


def _dispute(found: Found) -> str | None:
    """The same for all who got one wrong figure against one passage, or were misled by it, however they asked."""
    if found.kind == "doubted":
        return digest(fingerprint(found.finding.evidence or ""))[:12]
    wrong = [squash(found.finding.quote[figure.start : figure.end]) for figure in figures(found.finding.quote)]
    shared = found.kind == "fact_error" and found.source in FROM_APP
    passage = found.finding.evidence or ""
    # "It costs $15" may stand in many a document.
    return digest(fingerprint(passage), wrong)[:12] if shared and wrong and words(passage) else None


def best_overlap(own: Set[str], others: Iterable[Set[str]]) -> float:
    """The share of their words that it has in common with the closest of `others`."""
    return max(len(own & other) / max(1, len(own | other)) for other in others)


def of_finding(encoder: Encoder | None, found: Found, *, is_read: bool = False) -> "Topic | None":
    """None if its cause alone says which cluster it is in. If it `is_read`, the comparer will group it by meaning."""
    if not found.cause or not (found.gist or (found.cause == TOPIC and found.asked.strip())):
        return None
    if not encoder:
        return Topic.of([found], None, [])
    asked = question(found)
    # "I don't know" would bring all questions together.
    telling = not (found.gist or WANTS_PERSON.search(found.asked) or lexicon.REFUSAL.search(found.answer[:200]))
    parts = [asks.subject(asked) or asked, asked, f"{asked} {found.answer[:200]}" if telling else asked]
    distinct = list(dict.fromkeys(parts))
    vectors = encoder.encode(distinct)[[distinct.index(part) for part in parts]]
    topic = Topic.of([found], encoder.name, [vectors.reshape(-1)])
    return replace(topic, is_read=is_read and not found.gist, has_answer=telling)


@dataclass(frozen=True)
class Topic:
    """Of one finding, or of a cluster, whose `centre` is then its members' mean."""

    aspect: str | None
    wordings: list[list[str]]
    model: str | None
    centre: Vectors | None
    disputes: Sequence[str] = ()
    is_read: bool = False
    has_answer: bool = False

    @classmethod
    def of(cls, members: Sequence[Found], model: str | None, vectors: Sequence[Vectors]) -> "Topic":
        questions = list(dict.fromkeys(map(question, members)))
        aspects = Counter(filter(None, map(asks.exact_aspect, questions)))
        wordings = [sorted(set(terms(asks.subject(text) or text))) for text in questions[:_WORDINGS]]
        disputes = list(dict.fromkeys(filter(None, map(_dispute, members))))[:_WORDINGS]
        commonest = max(aspects, key=aspects.__getitem__, default=None)
        return cls(commonest, wordings, model, np.mean(vectors, 0) if vectors else None, disputes)

    @property
    def stored(self) -> dict[str, Any]:
        known = {"aspect": self.aspect, "wordings": self.wordings, "disputes": list(self.disputes)}
        return {"terms": known, "model": self.model, "centre": self.centre}

    @property
    def direction(self) -> Vectors | None:
        return None if self.centre is None else self.centre.reshape(PARTS, -1)[1]

    def nearness(self, other: "Topic") -> float:
        """By which the comparer's candidates are chosen."""
        shared = best_overlap({word for wording in self.wordings for word in wording}, map(set, other.wordings))
        if self.direction is None or other.direction is None:
            return shared
        lengths = np.linalg.norm(self.direction) * np.linalg.norm(other.direction)
        return shared + float(self.direction @ other.direction / lengths)

    def likeness(self, cluster: "Topic", *, gist: bool = False) -> float:
        """Above 0 if this finding's topic belongs in `cluster`. A `gist` is no question, and is judged as a whole."""
        if gist and self.direction is not None and cluster.direction is not None and self.model == cluster.model:
            if self.wordings[0] in cluster.wordings:
                return 1
            cosine = float(self.direction @ cluster.direction)
            return cosine if cosine >= _SAME else 0
        if asks.differ(self.aspect, cluster.aspect):
            return 0
        if not set(self.disputes).isdisjoint(cluster.disputes):
            return 2
        own, others = set(self.wordings[0]), list(map(set, cluster.wordings))
        same_aspect = bool(self.aspect) == bool(cluster.aspect)
        if same_aspect and own in others and (len(own) > 1 or self.aspect or not own):
            return 1
        if self.is_read and not self.has_answer:  # cosines of questions alone join too many look-alikes
            return 0
        within = any(own and other and (own <= other or other <= own) for other in others)
        if self.centre is None or cluster.centre is None or self.model != cluster.model:
            overlap = best_overlap(own, others)
            return overlap if same_aspect and ((within and self.aspect) or overlap > _SAME_WORDS) else 0
        subject, _, whole = (self.centre * cluster.centre).reshape(PARTS, -1).sum(axis=1)
        least = _SAME if within else _least_cosine(own, others)
        return float(subject) if subject >= least and whole + 0.05 >= min(least, _SAME_IN_CHINESE) else 0


def _least_cosine(own: set[str], others: list[set[str]]) -> float:
    if any(own & other for other in others):
        return _SAME_BUT_FOR_A_WORD  # "express shipping" is close to "standard shipping"
    if all(language("".join(words)) == "zh" for words in (own, *others)):
        return _SAME_IN_CHINESE  # any short Chinese phrase is close to another
    return _SAME


WithTopics = list[tuple[Found, Topic | None]]
