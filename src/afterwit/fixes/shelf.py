"""The owner's pages, as one pass sees them: the bank's shared documents, and the log's passages that are in none."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Connection, and_, exists, func, select

from afterwit.context import Context
from afterwit.fixes import page_text
from afterwit.judge.references import fingerprint
from afterwit.memory.recall.candidates import Hit
from afterwit.records import digest
from afterwit.review.causes import pages
from afterwit.review.causes.result import Place
from afterwit.store.schema import documents, facts, vectors
from afterwit.text.tokens import terms
from afterwit.text.unicode import locate

IS_PAGE = (facts.c.authority == "owner", ~facts.c.private, facts.c.metadata["lesson"].as_string().is_(None))
_DOCUMENTS_HELD = 200


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    source: str | None
    title: str | None
    is_markdown: bool

    def place(self, start: int, end: int, heading: str | None = None) -> Place:
        about = {"document": self.name, "source": self.source, "title": self.title, "heading": heading}
        return Place(quote=self.text[start:end], start=start, end=end, **about)


class Shelf:
    """`state` changes whenever a document does. `logged` are the passages, by their keys."""

    def __init__(self, ctx: Context, conn: Connection) -> None:
        self.ctx = ctx
        summary = select(func.count(), func.max(facts.c.version), func.max(vectors.c.id)).outerjoin_from(facts, vectors)
        count, *latest = conn.execute(summary.where(facts.c.bank == ctx.bank, *IS_PAGE)).one()
        self.has_documents = bool(count)
        self.state = digest(count, latest)[:12]
        self.logged: dict[str, Place] = {}
        self._with_term: dict[str, list[str]] = defaultdict(list)
        self._with_sentence: dict[str, list[tuple[str, Place]]] = defaultdict(list)
        self.document = lru_cache(maxsize=_DOCUMENTS_HELD)(self._document)

    def _document(self, name: str) -> Document | None:
        """None if some of it is a user's or an app's, or if it is a lesson."""
        named = select(documents.c.text, documents.c.metadata).where(documents.c.bank == self.ctx.bank)
        has_other_voice = exists().where(facts.c.document == documents.c.id, ~and_(*IS_PAGE))
        with self.ctx.read() as conn:
            row = conn.execute(named.where(documents.c.name == name, ~has_other_voice)).first()
        if not row:
            return None
        about = row.metadata
        return Document(name, row.text, about.get("source"), about.get("title"), about.get("format") != "text")

    def nearest(self, query: str, most: int) -> list[Hit]:
        hits = pages.nearest(self.ctx, query, most) if self.has_documents else []
        return [hit for hit in hits if hit.fact.authority == "owner"]

    def digest_of(self, hits: list[Hit]) -> str:
        """Of their pages' texts."""
        names = sorted({hit.fact.document_id for hit in hits})
        return digest([(name, page.text) for name in names if (page := self.document(name))])[:12]

    def add_logged(self, key: str, passage: Place) -> None:
        self.logged[key] = passage
        for term in set(terms(f"{passage.title or ''} {passage.quote}")):
            self._with_term[term].append(key)
        for start, end in page_text.whole_sentences(passage.quote):
            sentence = passage.model_copy(update={"quote": passage.quote[start:end]})
            self._with_sentence[fingerprint(sentence.quote)].append((key, sentence))

    def nearest_logged(self, query: str, most: int) -> list[str]:
        """The rarer a word that they share with it, the more it counts."""
        scores: Counter[str] = Counter()
        for term in sorted(set(terms(query))):
            holders = self._with_term.get(term, [])
            for key in holders:
                scores[key] += len(self.logged) // len(holders)
        return [key for key, _ in scores.most_common(most)]

    def logged_sentences(self, fingerprinted: str) -> list[tuple[str, Place]]:
        """With their passages' keys."""
        return self._with_sentence.get(fingerprinted, [])

    def holders(self, place: Place) -> list[str]:
        """The keys of the log's passages that have these words."""
        told = (place.quote[start:end] for start, end in page_text.whole_sentences(place.quote))
        return [key for sentence in told for key, _ in self.logged_sentences(fingerprint(sentence))]

    def whole(self, place: Place) -> Place | None:
        """The whole sentence that has these words, if they are still in their page."""
        if not place.document:
            holders = (self.logged[key] for key in self.nearest_logged(place.quote, 5))
            found = ((passage, locate(place.quote, passage.quote)) for passage in holders)
            for passage, span in sorted(found, key=lambda holder: holder[0].name != place.name):
                if span:
                    start, end = page_text.widened(passage.quote, *span)
                    return passage.model_copy(update={"quote": passage.quote[start:end]})
            return None
        if not (page := self.document(place.document)):
            return None
        is_there = place.start is not None and place.quote and page.text[place.start : place.end] == place.quote
        span = (place.start or 0, place.end or 0) if is_there else locate(place.quote, page.text)
        return page.place(*page_text.widened(page.text, *span), place.heading) if span else None
