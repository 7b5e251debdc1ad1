"""Finds the sentences of other pages that are about what one is about, by rare words and then by meaning."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from afterwit.memory.beliefs.pages import Page, Sentence
from afterwit.models.encoder import Encoder
from afterwit.models.transformer import Vectors
from afterwit.text import lexicon
from afterwit.text.figures import figures
from afterwit.text.tokens import terms

Words = frozenset[str]

_SHORTLIST = 40  # sentences, by their words. Only these are encoded, so a new page costs little in a large bank
_CROWD = 8  # the nearest sentences, whose mean likeness says how common a subject is
_USUAL_LIKENESS = 0.6  # the least that one of them counts for, so that a few pages are weighed as many are
_LEAST_SENTENCES = 600  # and for the same reason, among how many a word's rarity is reckoned
_SETTING = 0.5  # the weight of a word that stands only in a sentence's setting


@lru_cache(maxsize=20_000)
def words(text: str) -> Words:
    return frozenset(terms(text, characters=True))


@lru_cache(maxsize=20_000)
def unfigured(text: str) -> Words:
    """Its words, without those in which rivals differ: amounts with their units, and negations."""
    for figure in reversed(figures(text)):
        if figure.kind != "id":
            text = f"{text[: figure.start]} {text[figure.end :]}"
    return frozenset(word for word in words(lexicon.NEGATION.sub(" ", text)) if not word[0].isdigit())


def _weighted(sentence: Sentence) -> dict[str, float]:
    """Without figures, in which rivals differ."""
    around = dict.fromkeys(words(f"{sentence.whole()} {sentence.before}"), _SETTING)
    weighted = around | dict.fromkeys(words(sentence.text), 1.0)
    return {word: weight for word, weight in weighted.items() if not word[0].isdigit()}


class PageIndex:
    """It takes over the vectors of an `earlier` index."""

    def __init__(self, sentences: Sequence[Sentence], encoder: Encoder, earlier: "PageIndex | None" = None) -> None:
        self.sentences = sentences
        self._encoder = encoder
        self._holders = Counter(word for sentence in sentences for word in _weighted(sentence))
        self._postings = self._index()
        self._places: dict[Page, list[int]] = {}
        for place, sentence in enumerate(sentences):
            self._places.setdefault(sentence.page, []).append(place)
        self._nearest: dict[Sentence, dict[Sentence, float]] = {}
        self._vectors: dict[str, Vectors] = {}
        if earlier and earlier._encoder is encoder:
            texts = {sentence.whole() for sentence in sentences}
            self._vectors = {text: vector for text, vector in earlier._vectors.items() if text in texts}

    def _index(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        lists: dict[str, list[tuple[int, float]]] = {}
        for place, sentence in enumerate(self.sentences):
            for word, weight in self._unit(sentence).items():
                lists.setdefault(word, []).append((place, weight))
        columns = {word: tuple(zip(*held, strict=True)) for word, held in lists.items()}
        return {word: (np.array(places), np.array(weights)) for word, (places, weights) in columns.items()}

    def rarity(self, word: str) -> float:
        return math.log(max(len(self.sentences), _LEAST_SENTENCES) / max(1, self._holders[word]))

    def weight(self, said: Iterable[str]) -> float:
        return math.fsum(map(self.rarity, said))

    def share(self, said: Words, among: Words) -> float:
        """How much of what is `said` stands `among` other words. A rare word counts for more."""
        return self.weight(said & among) / total if (total := self.weight(said)) else 1.0

    def _unit(self, sentence: Sentence) -> dict[str, float]:
        weighted = {word: weight * self.rarity(word) for word, weight in _weighted(sentence).items()}
        length = math.hypot(*weighted.values()) or 1
        return {word: weight / length for word, weight in weighted.items()}

    def _encoded(self, texts: Sequence[str]) -> Vectors:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors |= zip(new, self._encoder.encode(new), strict=True)
        return np.array([self._vectors[text] for text in texts])

    def cosine(self, one: Sentence, other: Sentence) -> float:
        first, second = self._encoded([one.whole(), other.whole()])
        return float(first @ second)

    def nearest(self, sentence: Sentence) -> dict[Sentence, float]:
        """A few of other pages, the likest first. Likeness is the cosine of their words plus that of their vectors."""
        if sentence not in self._nearest:
            self._nearest[sentence] = self._search(sentence)
        return self._nearest[sentence]

    def _search(self, sentence: Sentence) -> dict[Sentence, float]:
        by_words = np.zeros(len(self.sentences))
        for word, weight in self._unit(sentence).items():
            if word in self._postings:
                places, weights = self._postings[word]
                by_words[places] += weight * weights
        by_words[self._places.get(sentence.page, [])] = -1
        best = np.argpartition(-by_words, min(_SHORTLIST, len(by_words) - 1))[:_SHORTLIST]
        listed = np.sort(best[by_words[best] >= 0])
        vectors = self._encoded([sentence.whole(), *(self.sentences[place].whole() for place in listed)])
        likeness = by_words[listed] + vectors[1:] @ vectors[0]
        return {self.sentences[listed[at]]: float(likeness[at]) for at in np.argsort(-likeness, kind="stable")[:_CROWD]}

    def crowding(self, sentence: Sentence) -> float:
        """How like it the nearest are. Many pages say something like "Delivery takes 3 days", each of its own case."""
        above = (max(0, likeness - _USUAL_LIKENESS) for likeness in self.nearest(sentence).values())
        return sum(above) / _CROWD
