"""A log's passages stand for the pages that the bank does not have. This says which do, and where they conflict."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from afterwit.fixes import page_text, run_index
from afterwit.fixes.leads import Fresh, Lead, Reading, Readings
from afterwit.fixes.run_index import GIVEN, Run
from afterwit.fixes.shelf import Shelf
from afterwit.gate import personal_data
from afterwit.judge import pairs
from afterwit.memory.beliefs import rivalry
from afterwit.memory.beliefs.rivalry import Page, Sentence
from afterwit.review import wording
from afterwit.review.causes.passages import Passage
from afterwit.review.causes.result import Place
from afterwit.store.provenance import Source
from afterwit.store.schema import leads as leads_table
from afterwit.store.schema import traces
from afterwit.text import lexicon, propositions
from afterwit.text.figures import figures
from afterwit.text.tokens import terms

_MOST = 2000  # passages, of those that the most users were given
_NEIGHBOURS = 4  # of a new passage are compared with it
_SAME_PASSAGE = 0.6  # the share of its words that another version of a passage has
_LOADED = "loaded"  # as a reading's inputs: a document has had this passage, so it never stands for a page again
COMPARED = "c"  # before a passage's key, as the origin of its conflicts


@dataclass(frozen=True)
class Logged:
    """`first` and `last` are runs that were given it."""

    key: str
    first: int
    last: int
    askers: int


def listed(shelf: Shelf, conn: Connection) -> list[Logged]:
    given = [Logged(*row) for row in run_index.summary(shelf.ctx, conn, GIVEN)]
    return sorted(given, key=lambda passage: (-passage.askers, passage.first, passage.key))[:_MOST]


def is_read(shelf: Shelf, logged: Logged, known: Reading | None) -> bool:
    if not known or known.inputs not in (_LOADED, str(logged.askers > 1)):
        return False
    return not known.passage or known.pages == shelf.state


def read(shelf: Shelf, logged: Logged) -> Fresh | None:
    with shelf.ctx.read() as conn:
        run = run_index.load(conn, logged.first)
    given = (passage for passage in run.passages if run_index.passage_key(passage) == logged.key) if run else iter(())
    if not run or not (passage := next(given, None)):
        return None
    is_widely_given = logged.askers > 1
    source = passage.source
    place = Place(source=source.source, title=source.title, quote=page_text.of_passage(passage.text))
    if not (is_widely_given or _is_nobodys(run, passage, place.quote)):
        reading = Reading(inputs=str(is_widely_given))
    elif _is_loaded(shelf, place):
        reading = Reading(inputs=_LOADED)
    else:
        reading = Reading(inputs=str(is_widely_given), pages=shelf.state, passage=place)
    return Fresh(logged.key, reading, [(traces, logged.first)])


def _is_nobodys(run: Run, passage: Passage, text: str) -> bool:
    """What only one user was given may be their own record."""
    trace = run.timeline.trace
    if wording.names_user(f"{text} {passage.source.source}", trace.user) or lexicon.ADDRESSES.search(text):
        return False
    if passage.source.source or passage.source.title:
        return not personal_data.is_own_answer(trace.input, text) or not wording.MINE.search(trace.input)
    return bool(wording.shareable(text)) and not (figures(text) and personal_data.is_own_passage(trace.input, text))


def _is_loaded(shelf: Shelf, passage: Place) -> bool:
    """Whether a document is its page, perhaps as that has been mended since."""
    own = _words(passage.quote)
    for hit in shelf.nearest(f"{passage.title or ''} {passage.quote}", 3):
        source = hit.fact.metadata.get("source", hit.fact.document_id)
        if passage.source and f"/{source}".endswith(f"/{passage.source}"):
            return True
        page = shelf.document(hit.fact.document_id)
        around = (
            page.text[max(0, hit.fact.start - len(passage.quote)) : hit.fact.end + len(passage.quote)] if page else ""
        )
        if len(own & _words(around)) >= _SAME_PASSAGE * len(own):
            return True
    return False


def _words(text: str) -> set[str]:
    return {term for term in terms(text) if not term[0].isdigit()}


def shelve(shelf: Shelf, logged: list[Logged], readings: Readings) -> None:
    """Those that stand for pages, but for one whose page has since been given in a new version."""
    places = {passage: known.passage for passage in logged if (known := readings.of.get(passage.key)) and known.passage}
    by_page: dict[str | None, list[Logged]] = {}
    for passage, place in places.items():
        by_page.setdefault(place.name, []).append(passage)
    for passage, place in places.items():
        later = [other for other in by_page[place.name] if other.first > passage.last] if place.name else []
        own = _words(place.quote)
        versions = (_words(places[other].quote) for other in later)
        if not any(len(own & version) >= _SAME_PASSAGE * len(own | version) for version in versions):
            shelf.add_logged(passage.key, place)


def uncompared(shelf: Shelf, readings: Readings) -> list[str]:
    return [key for key in shelf.logged if COMPARED + key not in readings.of]


def compare(shelf: Shelf, readings: Readings, keys: list[str]) -> Iterator[Fresh]:
    """These passages with each other, and with their nearest. So a new one costs the same in a log of any size."""
    near = [other for key in keys for other in shelf.nearest_logged(shelf.logged[key].quote, _NEIGHBOURS + 1)]
    among = list(dict.fromkeys([*keys, *near]))
    pages = [Page(key, shelf.logged[key].quote, shelf.logged[key].title) for key in among]
    found = rivalry.conflicts_among(shelf.ctx, pages) if len(pages) > 1 else []
    found = [rivals for rivals in found if _is_telling(shelf, rivals.one, rivals.other)]
    for key in keys:
        own = [rivals for rivals in found if key in (rivals.one.page.id, rivals.other.page.id)]
        leads = [Lead(kind="conflict", place=place(shelf, pair.one), rival=place(shelf, pair.other)) for pair in own]
        quoted = {key, *(sentence.page.id for pair in own for sentence in (pair.one, pair.other))}
        yield Fresh(COMPARED + key, Reading(inputs=key, leads=leads), sources(readings, quoted))


def _is_telling(shelf: Shelf, one: Sentence, other: Sentence) -> bool:
    """Conflicts are weighed with their pages' titles. Without those, only a plain change counts."""
    if one.page.title and other.page.title:
        return True
    if propositions.relate(propositions.read(one.text), propositions.read(other.text)) == "changed":
        return True
    judge = shelf.ctx.judge.get()
    return bool(judge and pairs.relations(judge, [(one.text, other.text)]) == ["changed"])


def place(shelf: Shelf, sentence: Sentence) -> Place:
    passage = shelf.logged[sentence.page.id]
    start, end = page_text.widened(passage.quote, sentence.start, sentence.end)
    heading = " > ".join(filter(None, [*sentence.headings, sentence.header])) or None
    return passage.model_copy(update={"quote": passage.quote[start:end], "heading": heading})


def sources(readings: Readings, keys: set[str]) -> list[Source]:
    return [(leads_table, readings.rows[key]) for key in sorted(keys)]
