"""A wrong answer, with what the app was given and what it might have been."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from afterwit.records import digest
from afterwit.review.causes import matching
from afterwit.review.causes.excerpts import Excerpt, letters
from afterwit.review.causes.logged import Logged
from afterwit.review.causes.pages import Pages
from afterwit.review.causes.passages import Passage
from afterwit.review.causes.result import Place
from afterwit.runtime.cached import cached_property
from afterwit.text.sentences import sentences
from afterwit.text.tokens import terms
from afterwit.text.unicode import han_count

_MOST_GIVEN = 8
_SOUGHT = 16
_MOST_OTHERS = 3
_LEAST_NEW = 0.3  # of a page's passage, for it to count as one that the app was not given
_CHARACTER = 0.5  # the weight of a lone Chinese character, against a word's
_SLACK = 0.5  # so that one shared word does not cover a short text


@dataclass
class Case:
    """`right` is empty if it is not known. What was written into a page after `time` could not have been given."""

    pages: Pages
    logged: Logged
    question: str
    passages: Sequence[Passage]
    answer: str
    right: str = ""
    prompt: str = ""
    time: datetime | None = None

    @property
    def sought(self) -> str:
        return f"{self.question} {self.right}".strip()

    @cached_property
    def rarity(self) -> dict[str, float]:
        among = self.pages if self.pages.exist else self.logged
        return among.rarity(f"{self.sought} {self.answer}")

    def covered(self, wanted: Iterable[str], held: Iterable[str]) -> float:
        """The share of some terms that is among others. A rare one counts for more."""
        weights = {term: self.rarity.get(term, 1) * (_CHARACTER if _is_character(term) else 1) for term in wanted}
        return sum(weights[term] for term in sorted(weights.keys() & held)) / (sum(weights.values()) + _SLACK)

    @cached_property
    def given(self) -> list[Excerpt]:
        """The passages that have most to do with it, and the system prompt."""
        exchange = terms(f"{self.sought} {self.answer}", characters=True)
        bearing = sorted(
            self.passages, key=lambda passage: -self.covered(exchange, terms(passage.text, characters=True))
        )
        given = [Excerpt(passage.text, matching.page_of(self.pages, passage)) for passage in bearing[:_MOST_GIVEN]]
        return [*given, Excerpt(self.prompt, Place())] if self.prompt.strip() else given

    @cached_property
    def nearest(self) -> list[Excerpt]:
        """In the bank's pages, given or not."""
        found = self.pages.nearest(self.sought, _SOUGHT) if self.pages.exist else []
        return [excerpt for excerpt in found if not (self.time and excerpt.added_at and excerpt.added_at > self.time)]

    @cached_property
    def others(self) -> list[Excerpt]:
        """What the app was not given, best first."""
        of_log = [] if self.knows_pages else self.logged.nearest(self.sought, _SOUGHT)
        kept = [list(filter(None, map(self._unseen, found)))[:_MOST_OTHERS] for found in (self.nearest, of_log)]
        return [found[place] for place in range(_MOST_OTHERS) for found in kept if place < len(found)]

    @cached_property
    def knows_pages(self) -> bool:
        """Whether the bank has the app's documents, and not only some facts beside them."""
        if not (self.pages.exist and self.passages):
            return self.pages.exist
        has_loaded = any(excerpt.page.source or not self._unseen(excerpt) for excerpt in self.nearest)
        return has_loaded or any(excerpt.page.document for excerpt in self.given)

    @property
    def digest(self) -> str:
        """Of all that a diagnosis reads."""
        read = [(excerpt.text, excerpt.page.model_dump()) for excerpt in (*self.given, *self.nearest[:1], *self.others)]
        texts = [self.pages.text_of(name) for name in {excerpt.page.document: 0 for excerpt in self.given} if name]
        return digest(self.answer, self.right, self.knows_pages, read, texts)[:12]

    @cached_property
    def _seen(self) -> str:
        return "".join(letters(text) for text in (*(passage.text for passage in self.passages), self.prompt))

    def _unseen(self, excerpt: Excerpt) -> Excerpt | None:
        """With the sentences that the app was given blanked out. None if little else is left."""
        text, about = excerpt.text, letters(excerpt.topic)
        new = 0
        for start, end in sentences(excerpt.text):
            bare = letters(excerpt.text[start:end])
            if bare not in self._seen:
                new += 0 if bare in about else len(bare)
            elif bare not in about and not excerpt.text.startswith("|", start):  # a row needs its table's header
                text = text[:start] + " " * (end - start) + text[end:]
        return replace(excerpt, text=text) if new > _LEAST_NEW * len(letters(excerpt.text)) else None


def _is_character(term: str) -> bool:
    return len(term) == han_count(term) == 1
