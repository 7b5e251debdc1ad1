"""Searches the passages of a bank's latest runs. Where it has no documents, they are all that is known of the pages."""

import threading
from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.judge.references import parse
from afterwit.records import digest
from afterwit.review import wording
from afterwit.review.causes import passages
from afterwit.review.causes.excerpts import Excerpt
from afterwit.review.causes.pages import rarity
from afterwit.review.causes.passages import Passage
from afterwit.review.causes.result import Place
from afterwit.runtime.cached import cached_property
from afterwit.store.database import Memo
from afterwit.store.schema import traces
from afterwit.text.tokens import terms
from afterwit.traces import storage
from afterwit.traces.storage import Stored

_MOST_RUNS = 5000
_MOST_PASSAGES = 20  # of one run
_LONGEST = 8000  # characters
_USUAL_TERMS = 100  # in a passage; a longer one shares words with any query


@dataclass
class _Index:
    """It holds no passage, so that what is erased cannot be read from it."""

    runs: dict[tuple[int, int], list[str]] = field(default_factory=dict)  # their passages' keys, by row and version
    terms: dict[str, frozenset[str]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


_INDEXES = Memo[int, _Index]()  # by bank


class Logged:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    @cached_property
    def _known(self) -> dict[str, tuple[int, frozenset[str]]]:
        """For each passage, the first run that was given it, and its terms."""
        index = _INDEXES.of(self._ctx.db).setdefault(self._ctx.bank, _Index())
        latest = select(traces.c.id, traces.c.version).where(traces.c.bank == self._ctx.bank)
        with index.lock, self._ctx.read() as conn:
            wanted = [
                (row.id, row.version) for row in conn.execute(latest.order_by(traces.c.id.desc()).limit(_MOST_RUNS))
            ]
            index.runs = {run: index.runs[run] if run in index.runs else _read(conn, run[0], index) for run in wanted}
            holders = {key: row for (row, _), keys in index.runs.items() for key in keys}
            index.terms = {key: index.terms[key] for key in holders}
            return {key: (row, index.terms[key]) for key, row in holders.items()}

    @property
    def count(self) -> int:
        return len(self._known)

    def rarity(self, text: str) -> dict[str, float]:
        """Of each of its terms."""
        sought = set(terms(text, characters=True))
        holders = Counter(term for _, held in self._known.values() for term in held & sought)
        return {term: rarity(holders[term], len(self._known)) for term in sought}

    def nearest(self, query: str, most: int) -> list[Excerpt]:
        """Those that have most of its rare words, best first."""
        weights = self.rarity(query)
        scores = {
            key: sum(weights[term] for term in held & weights.keys()) / (1 + len(held) / _USUAL_TERMS) ** 0.5
            for key, (_, held) in self._known.items()
        }
        found = []
        with self._ctx.read() as conn:
            for key in filter(scores.__getitem__, sorted(scores, key=lambda key: (-scores[key], key))[:most]):
                stored = storage.by_row(conn, self._known[key][0])
                if stored and (passage := _shared(stored).get(key)):
                    page = Place(source=passage.source.source, title=passage.source.title, trace_id=stored.id)
                    found.append(Excerpt(passage.text, page))
        return found


def _read(conn: Connection, row: int, index: _Index) -> list[str]:
    stored = storage.by_row(conn, row)
    shared = _shared(stored) if stored else {}
    for key in shared.keys() - index.terms.keys():
        index.terms[key] = frozenset(terms(f"{shared[key].source.title or ''} {shared[key].text}", characters=True))
    return list(shared)


def _shared(stored: Stored) -> dict[str, Passage]:
    """By their keys. Data, and a text that names the run's user, are no page."""
    given = passages.of_run(stored.trace)[:_MOST_PASSAGES]
    prose = (passage for passage in given if len(passage.text) <= _LONGEST and parse(passage.text) is None)
    shared = (passage for passage in prose if not wording.names_user(passage.text, stored.trace.user))
    return {digest(passage.text)[:16]: passage for passage in shared}
