"""What wrong answers say of the pages: that one is stale, is missing, was not retrieved, or was misread."""

import re
from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import Connection

from afterwit.context import Context
from afterwit.fixes import log_pages, page_text, rewriting, run_index, stale
from afterwit.fixes.answers import Answer
from afterwit.fixes.leads import Fresh, Lead, Reading, Readings
from afterwit.fixes.run_index import FAULT, Fault, Run
from afterwit.fixes.shelf import Shelf
from afterwit.memory.recall.candidates import Hit
from afterwit.records import digest
from afterwit.review import topics, wording
from afterwit.review.causes.diagnosis import diagnose
from afterwit.review.causes.result import Diagnosis, Place
from afterwit.store.provenance import Source
from afterwit.store.schema import traces
from afterwit.text import echoes, lexicon
from afterwit.text.entities import entities, key
from afterwit.text.figures import figures, squash
from afterwit.text.tokens import terms
from afterwit.text.unicode import shorten

# A cluster's first and latest distinct runs are read, so that it costs the same at any size.
_FIRST, _LATEST = 12, 4
_NEAREST = 4
_LONGEST_WORDING = 160  # characters, at which a question has been cut short
_OF_ONESELF = lexicon.either(
    r"i['’]?m|i am|i['’]ve|i (?:have|had|was|live|work)|we['’]re|we are"
    r"|(?:i|we) (?:just )?(?:\w+[^e]ed|bought|paid|lost|got|took|left|sent)",
    "我们?(?:是|有|在|住|得了|患|家)",
)


@dataclass(frozen=True)
class Cluster:
    """Wrong answers to one question. `read` has the keys of those that are diagnosed, each with a run."""

    name: str
    read: dict[str, int]
    unread: list[str]


def clustered(ctx: Context, conn: Connection) -> list[Cluster]:
    members = defaultdict(list)
    for row in sorted(run_index.summary(ctx, conn, FAULT), key=lambda row: row.first):
        members[run_index.cluster_of(row.key)].append(row)
    found = []
    for name, rows in members.items():
        read = {row.key: row.first for row in [*rows[:_FIRST], *rows[-_LATEST:]]}
        found.append(Cluster(name, read, [row.key for row in rows if row.key not in read]))
    return found


@dataclass(frozen=True)
class Case:
    """One wrong answer, with the lesson that its cluster has had."""

    shelf: Shelf
    run: Run
    fault: Fault
    lesson: Answer | None

    @classmethod
    def load(cls, shelf: Shelf, origin: str, trace: int, lesson: Answer | None) -> "Case | None":
        with shelf.ctx.read() as conn:
            run = run_index.load(conn, trace)
        fault = next((fault for fault in run.faults if fault.key == origin), None) if run else None
        return cls(shelf, run, fault, lesson) if run and fault else None

    @property
    def right(self) -> str | None:
        """An app's own `expected` may tell why its run went wrong, though it changes no page."""
        if self.lesson:
            return self.lesson.right
        if self.fault.answer:
            return self.fault.answer.right
        return self.run.timeline.trace.expected if self.fault.event is self.run.timeline.held_answer else None

    @property
    def answer(self) -> tuple[str, str] | tuple[None, None]:
        """The origin and the words of the owner's, if those may go into a page."""
        if self.lesson:
            return self.lesson.origin, self.lesson.right
        own = self.fault.answer
        return (own.key, own.right) if own and own.shared else (None, None)

    @property
    def sources(self) -> list[Source]:
        return [(traces, self.run.timeline.stored.row), *(self.lesson.sources if self.lesson else [])]

    def near(self) -> str:
        return self.shelf.digest_of(self._nearest())

    def _nearest(self) -> list[Hit]:
        return self.shelf.nearest(f"{self.fault.event.asked} {self.right or ''}", _NEAREST)

    def read(self, readings: Readings) -> Fresh:
        found, event = self.fault.found, self.fault.event
        # No page can answer for one user's booking, or fetch them a person.
        is_for_a_page = not (topics.is_personal(found) or topics.WANTS_PERSON.search(found.asked))
        leads = []
        if is_for_a_page and not self.run.timeline.has_data_before(event):
            diagnosis = diagnose(self.shelf.ctx, event.asked, self.run.passages, event.text, self.right)
            leads = list(filter(None, [self._lead(diagnosis)]))
        origin, right = self.answer
        logged = (lead.place for lead in leads if lead.place and not lead.place.document)
        quoted = log_pages.sources(readings, {key for place in logged for key in self.shelf.holders(place)})
        return Fresh(self.fault.key, Reading(leads=leads, answer=origin, right=right), [*self.sources, *quoted])

    def _lead(self, diagnosis: Diagnosis) -> Lead | None:
        page = diagnosis.page
        if diagnosis.kind == "missing":
            asked = self._wording("")
            lead = Lead(kind="missing", place=self._home(page), wording=asked, masked=None if asked else self._masked())
            return None if self._has_entry(asked) else lead
        place = self.shelf.whole(page) if page and page.quote else None
        if not place or not diagnosis.kind:
            return None
        if diagnosis.kind in ("stale", "conflict"):
            _, right = self.answer
            return stale.lead(self.shelf, place, right, self.fault.event.asked) if right else None
        if diagnosis.kind == "not_retrieved" and self._had_older(place.quote):
            return None
        document = self.shelf.document(place.document) if place.document else None
        text = document.text if document else place.quote
        covered = sorted(set(terms(self.fault.event.asked)).intersection(terms(text)))
        cover = (digest(text)[:12], digest(place.quote, covered)[:12])
        return Lead(kind=diagnosis.kind, place=place, wording=self._wording(text), cover=cover)

    def _had_older(self, sentence: str) -> bool:
        """Whether the run was given this very sentence, from before its figures were mended."""
        texts = [page_text.of_passage(passage.text) for passage in self.run.passages]
        given = (text[start:end] for text in texts for start, end in page_text.whole_sentences(text))
        return _without_digits(sentence) in map(_without_digits, given)

    def _has_entry(self, asked: str | None) -> bool:
        """Whether a page now has the owner's answer word for word, which no judge need read."""
        if not (right := self.answer[1]):
            return False
        heading = (self.lesson and self.lesson.topic) or asked
        entry = squash(right if rewriting.stands_in_a_page(right) else f"{heading}{right}")
        pages = (self.shelf.document(hit.fact.document_id) for hit in self._nearest())
        return any(page and entry in squash(page.text) for page in pages)

    def _home(self, nearest: Place | None) -> Place | None:
        """The page where an entry would belong."""
        if not nearest or not nearest.name:
            return None
        is_shelved = any(passage.name == nearest.name for passage in self.shelf.logged.values())
        if not (self.shelf.document(nearest.document) if nearest.document else is_shelved):
            return None
        return Place(document=nearest.document, source=nearest.source, title=nearest.title, heading=nearest.heading)

    def _wording(self, page: str) -> str | None:
        """The question, unless it has a name or a figure that the page has not, or tells of whoever asked it."""
        asked = shorten(topics.question(self.fault.found), _LONGEST_WORDING)
        folded, known = " ".join(page.casefold().split()), figures(page)
        has_own_name = any(key(name) not in folded and not self._is_owners(name) for name in entities(asked))
        has_own_figure = any(not any(map(figure.agrees, known)) for figure in figures(asked))
        signs = (wording.INTRODUCES, lexicon.ADDRESSES, _OF_ONESELF)
        is_of_user = wording.names_user(asked, self.run.timeline.trace.user) or any(
            sign.search(asked) for sign in signs
        )
        if has_own_name or has_own_figure or is_of_user or "…" in asked or "[REDACTED" in asked:
            return None
        return wording.shareable(asked) or None

    def _masked(self) -> str:
        """So that the owner can see what is missing. It goes into no page."""
        asked = topics.question(self.fault.found)
        own = [*entities(asked), *(asked[figure.start : figure.end] for figure in figures(asked))]
        return echoes.masked(asked, set(terms(" ".join([*own, self.run.timeline.trace.user or ""]))))

    def _is_owners(self, name: str) -> bool:
        """As a product's or a place's name is, if some page has it."""
        return any(key(name) in hit.fact.text.casefold() for hit in self.shelf.nearest(name, _NEAREST))


def _without_digits(text: str) -> str:
    return re.sub(r"\d", "", squash(text))
