"""Finds the sentences that an answer of the owner's makes wrong, on every page that has one, and mends them."""

from collections.abc import Iterator

from afterwit.fixes import log_pages, page_text, rewriting
from afterwit.fixes.answers import Answer
from afterwit.fixes.leads import Fresh, Lead, Reading, Readings
from afterwit.fixes.records import Edit
from afterwit.fixes.rewriting import Mending
from afterwit.fixes.shelf import Shelf
from afterwit.judge.references import fingerprint, words
from afterwit.memory.beliefs import rivalry
from afterwit.memory.beliefs.rivalry import Page, Sentence
from afterwit.memory.recall.candidates import Hit
from afterwit.review.causes.result import Place
from afterwit.text.figures import squash

_NEAREST = 6  # passages
_MOST_PASSAGES = 400  # that are searched for one fact
_SHORT_PAGE = 2500  # characters. Of a longer one, only the passage is read
_OWN_WORDS = 25  # letters, from which the same sentence on another page says the same


def search(shelf: Shelf, answer: Answer) -> tuple[list[Hit], list[str]]:
    """The passages that bear on it: those of documents, and the keys of the log's."""
    query = f"{answer.asked} {answer.right}"
    return shelf.nearest(query, _NEAREST), shelf.nearest_logged(query, _NEAREST)


def losers(sides: list[Place], answer: Answer) -> list[Place]:
    """Of sentences that conflict, where one has the answer already, as when only one of two pages has been mended."""
    subject = words(answer.asked or answer.right)
    agreeing = [side for side in sides if rewriting.says(side.quote, answer.right)]
    is_about_it = subject and any(subject <= words(side.quote) for side in agreeing)
    return [side for side in sides if side not in agreeing] if is_about_it else []


def read(shelf: Shelf, readings: Readings, answer: Answer, hits: list[Hit], logged: list[str]) -> Fresh:
    finder = _Finder(shelf, answer)
    finder.add_ruled()
    ruled = list(finder.found.values())
    finder.read(hits, logged)
    finder.follow()
    leads = [lead(shelf, place, answer.right, answer.asked, is_ruled=place in ruled) for place in finder.found.values()]
    sources = [*answer.sources, *log_pages.sources(readings, finder.quoted)]
    return Fresh(answer.origin, Reading(leads=leads, right=answer.right), sources)


class _Finder:
    """`found` has the wrong sentences, and `quoted` the keys of the log's passages that they are from."""

    def __init__(self, shelf: Shelf, answer: Answer) -> None:
        self._shelf, self._answer = shelf, answer
        self.found: dict[tuple[str | None, int | str], Place] = {}
        self.quoted: set[str] = set()
        self._seen: set[str] = set()
        self._likeliest: list[Page] = []

    def _add(self, place: Place | None, key: str = "") -> None:
        if place and squash(place.quote) != squash(self._answer.right):
            at = fingerprint(place.quote) if place.start is None else place.start
            self.found.setdefault((place.document or place.name, at), place)
            self.quoted.update(filter(None, [key]))

    def add_ruled(self) -> None:
        """What the owner has ruled against needs no judge."""
        for place in self._answer.wrong:
            self._add(self._shelf.whole(place))
        for overruled in self._answer.overrules:
            for key, place in self._shelf.logged_sentences(overruled):
                if not rewriting.says(place.quote, self._answer.right):
                    self._add(place, key)

    def read(self, hits: list[Hit], logged: list[str]) -> None:
        parts = {page.id: (page, hit, offset) for page, hit, offset in self._parts(hits) if page.id not in self._seen}
        passages = {key: self._shelf.logged[key] for key in logged if key not in self._seen}
        pages = [page for page, _, _ in parts.values()]
        pages += [Page(key, passage.quote, passage.title) for key, passage in passages.items()]
        self._seen.update(page.id for page in pages)
        for sentence in self._wrong_in(pages) if pages else []:
            if sentence.page.id in passages:
                self._add(log_pages.place(self._shelf, sentence), sentence.page.id)
                continue
            _, hit, offset = parts[sentence.page.id]
            heading = " > ".join(sentence.headings) or sentence.page.name or hit.fact.section
            at = {"start": offset + sentence.start, "end": offset + sentence.end}
            place = Place(document=hit.fact.document_id, heading=heading, quote=sentence.text, **at)
            self._add(self._shelf.whole(place))

    def _wrong_in(self, pages: list[Page]) -> list[Sentence]:
        """The likeliest page is read with all later ones, since a sentence that fits far less is about another case."""
        answer = self._answer
        wrong = rivalry.contradicted(self._shelf.ctx, answer.right, answer.asked or None, [*self._likeliest, *pages])
        self._likeliest = self._likeliest or [sentence.page for sentence in wrong[:1]]
        known = [*(place.quote for place in self.found.values()), *(sentence.text for sentence in wrong)]
        telling = {fingerprint(text) for text in known if len(squash(text)) >= _OWN_WORDS}
        repeats = [sentence for page in pages for sentence in page.sentences if fingerprint(sentence.text) in telling]
        return [sentence for sentence in (*wrong, *repeats) if sentence.page in pages]

    def _parts(self, hits: list[Hit]) -> Iterator[tuple[Page, Hit, int]]:
        """Each with its offset in its document."""
        for hit in hits:
            if not (page := self._shelf.document(hit.fact.document_id)):
                continue
            if len(page.text) <= _SHORT_PAGE:
                yield Page(f"page {page.name}", page.text, page.title), hit, 0
            else:
                passage = page.text[hit.fact.start : hit.fact.end]
                yield Page(f"fact {hit.fact.id}", passage, hit.fact.section or page.title), hit, hit.fact.start

    def follow(self) -> None:
        """Other pages may repeat the fact in the first one's words. The search widens for as long as they do."""
        if not self.found:
            return
        query = next(iter(self.found.values())).quote
        reach, known = 2 * _NEAREST, 0
        while known < len(self.found) and reach <= _MOST_PASSAGES:
            known = len(self.found)
            hits, logged = self._shelf.nearest(query, reach), self._shelf.nearest_logged(query, reach)
            for start in range(0, reach, _NEAREST):
                self.read(hits[start : start + _NEAREST], logged[start : start + _NEAREST])
            reach *= 2


def lead(shelf: Shelf, place: Place, right: str, asked: str, *, is_ruled: bool = False) -> Lead:
    page = shelf.document(place.document) if place.document else None
    header = ""
    if place.quote.startswith("|"):
        in_heading = (place.heading or "").rpartition(" > ")[2]
        header = page_text.table_header(page.text, place.start or 0) if page else in_heading
    setting = " > ".join(dict.fromkeys(filter(None, [place.title, place.heading])))
    mended = Mending(
        shelf.ctx, place.quote, right, asked, setting, header if header.startswith("|") else "", is_ruled
    ).mended()
    if not mended:
        return Lead(kind="stale", place=place)
    about = {"document": place.document, "page": place.name, "heading": place.heading, "start": place.start}
    return Lead(kind="stale", place=place, edit=Edit(old=place.quote, new=mended[0], wording=mended[1], **about))
