"""Which runs were given a passage, drew on a sentence, hold an answer of the owner's, or gave a wrong one.

A run's keys are digests behind a mark, so the index holds no words and goes with its run.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, delete, func, select

from afterwit.context import Context
from afterwit.fixes import page_text
from afterwit.judge.references import fingerprint, parse
from afterwit.records import digest
from afterwit.review import marks, sharing
from afterwit.review.causes import passages
from afterwit.review.causes.passages import Passage
from afterwit.review.result import TOPIC, Found
from afterwit.review.timeline import Event, Timeline
from afterwit.store import schema
from afterwit.store.provenance import chunks
from afterwit.store.schema import clusters, facts, findings, trace_keys
from afterwit.text.figures import Figure, figures, squash
from afterwit.text.tokens import terms
from afterwit.traces import storage

UNREAD = ""
GIVEN, USED, ANSWER, FAULT = "g", "u", "a", "f"
_MOST_PASSAGES = 20  # of one run
_LONGEST_PASSAGE = 8000  # characters
_DRAWN_ON = 0.4  # the share of a sentence's terms that an exchange repeats
_keys = trace_keys.c


class Use(NamedTuple):
    trace: int
    asker: str


@dataclass(frozen=True)
class RunAnswer:
    """What the owner says that a run's answer should have been. It is `shared` if it holds nothing of the user's."""

    event: Event
    right: str
    is_correction: bool
    shared: bool

    @property
    def key(self) -> str:
        """Those on one question start alike."""
        return f"{ANSWER}{digest(squash(self.event.asked))[:12]}:{self.is_correction:d}:{digest(self.right)[:12]}"


@dataclass(frozen=True)
class Fault:
    """A wrong answer on some topic. Runs that were given, asked and told the same have one `key`."""

    key: str
    found: Found
    event: Event
    answer: RunAnswer | None


class Run:
    def __init__(self, conn: Connection, stored: storage.Stored) -> None:
        self.timeline = Timeline(stored)
        self.passages = passages.of_run(stored.trace)[:_MOST_PASSAGES]
        self.answers = list(_answers(conn, self.timeline))
        self.faults = list(self._faults(conn))

    def _faults(self, conn: Connection) -> Iterator[Fault]:
        on_topic = select(clusters.c.name, findings.c.body).join(clusters, clusters.c.id == findings.c.cluster)
        on_topic = on_topic.where(findings.c.trace == self.timeline.stored.row, clusters.c.cause == TOPIC)
        first = dict(conn.execute(on_topic.order_by(findings.c.id.desc())).all())
        given = sorted(passage.text for passage in self.passages)
        for cluster, body in first.items():
            found = Found.model_validate(body)
            if self.timeline.answers and (event := marks.answer_at(self.timeline, found.finding.step)):
                answer = next((answer for answer in self.answers if answer.event is event), None)
                same = digest(event.asked, event.text, given, answer and answer.right)[:12]
                yield Fault(f"{FAULT}{cluster}:{same}", found, event, answer)


def load(conn: Connection, trace: int) -> Run | None:
    stored = storage.by_row(conn, trace)
    return Run(conn, stored) if stored else None


def _answers(conn: Connection, run: Timeline) -> Iterator[RunAnswer]:
    """Corrections come first. What an app's key gave as expected is not the owner's word."""
    marked = schema.marks.c
    corrected = select(marked.step, marked.correction).where(marked.trace == run.stored.row, marked.holds)
    for step, right in conn.execute(corrected.order_by(marked.id.desc())).all():
        if right and run.answers and (event := marks.answer_at(run, step)):
            yield RunAnswer(event, right, is_correction=True, shared=sharing.may_share(run, event, right))
    if run.stored.owner_expects and (event := run.held_answer):
        right = run.trace.expected
        yield RunAnswer(event, right, is_correction=False, shared=sharing.may_offer(run, event, right))


def cluster_of(fault_key: str) -> str:
    return fault_key.removeprefix(FAULT).partition(":")[0]


def clusters_of(conn: Connection, traces: list[int]) -> set[str]:
    own = select(_keys.key).where(_keys.trace.in_(traces), _keys.key.startswith(FAULT))
    return set(map(cluster_of, conn.scalars(own)))


def passage_key(passage: Passage) -> str:
    return GIVEN + digest(squash(passage.text), passage.source.source or passage.source.title)[:16]


def sentence_keys(text: str) -> list[str]:
    """Of the runs that drew on these words."""
    return [sentence.key for sentence in _sentences(text)]


class _Sentence(NamedTuple):
    key: str
    terms: frozenset[str]
    figures: list[Figure]


def _sentences(text: str) -> list[_Sentence]:
    told = (text[start:end] for start, end in page_text.whole_sentences(text))
    return [_Sentence(USED + fingerprint(words), frozenset(terms(words)), figures(words)) for words in told]


def mark_unread(ctx: Context, conn: Connection, trace: int) -> None:
    row = {"bank": ctx.bank, "key": UNREAD, "trace": trace, "asker": ""}
    conn.execute(ctx.db.insert(trace_keys).on_conflict_do_nothing(), row)


def unread(ctx: Context, conn: Connection, limit: int | None = None) -> Sequence[int]:
    return conn.scalars(select(_keys.trace).where(_keys.bank == ctx.bank, _keys.key == UNREAD).limit(limit)).all()


class Indexer:
    """Most runs are given the same few passages, so each is read once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._sentences = lru_cache(maxsize=5000)(_sentences)

    def index(self, conn: Connection, traces: list[int]) -> None:
        rows = []
        for trace in traces:
            if run := load(conn, trace):
                stored = run.timeline.stored
                asker = digest(stored.trace.user or [stored.trace.conversation or stored.id])[:12]
                common = {"bank": self._ctx.bank, "trace": trace, "asker": asker}
                rows += [common | {"key": key} for key in self._keys(conn, run)]
        conn.execute(delete(trace_keys).where(_keys.trace.in_(traces)))
        if rows:
            conn.execute(trace_keys.insert(), rows)

    def _keys(self, conn: Connection, run: Run) -> set[str]:
        prose = [passage for passage in run.passages if _is_prose(passage.text)]
        texts = [page_text.of_passage(passage.text) for passage in prose]
        if names := run.timeline.stored.given[:_MOST_PASSAGES]:
            texts += conn.scalars(select(facts.c.text).where(facts.c.bank == self._ctx.bank, facts.c.name.in_(names)))
        keys = {passage_key(passage) for passage in prose}
        keys.update(answer.key for answer in run.answers if answer.shared)
        keys.update(fault.key for fault in run.faults)
        for answer in run.timeline.answers if texts else []:
            keys.update(self._drawn_on(answer, texts))
        return keys

    def _drawn_on(self, answer: Event, texts: list[str]) -> Iterator[str]:
        """A run is given many passages that have no part in its answer."""
        said = set(terms(answer.text))
        exchanged = said.union(terms(answer.asked))
        stated = figures(answer.text)
        for text in texts:
            for sentence in self._sentences(text):
                has_figure = any(figure.agrees(own) for figure in stated for own in sentence.figures)
                is_close = len(sentence.terms & exchanged) >= _DRAWN_ON * len(sentence.terms)
                if has_figure or (is_close and sentence.terms & said):
                    yield sentence.key


def _is_prose(text: str) -> bool:
    return len(text) <= _LONGEST_PASSAGE and parse(text) is None


def _behind(ctx: Context, mark: str) -> tuple[ColumnElement[bool], ...]:
    return _keys.bank == ctx.bank, _keys.key >= mark, _keys.key < chr(ord(mark) + 1)


def summary(ctx: Context, conn: Connection, mark: str) -> Sequence[Row[str, int, int, int]]:
    """Each key behind a mark, with its `first` and `last` run and how many `askers` they have."""
    columns = (func.min(_keys.trace).label("first"), func.max(_keys.trace).label("last"))
    askers = func.count(_keys.asker.distinct()).label("askers")
    return conn.execute(select(_keys.key, *columns, askers).where(*_behind(ctx, mark)).group_by(_keys.key)).all()


def uses(ctx: Context, conn: Connection, keys: Collection[str]) -> set[Use]:
    wanted = select(_keys.trace, _keys.asker).where(_keys.bank == ctx.bank)
    return {Use(*row) for batch in chunks(list(keys)) for row in conn.execute(wanted.where(_keys.key.in_(batch)))}
