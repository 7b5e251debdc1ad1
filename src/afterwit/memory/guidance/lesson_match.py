"""Which lessons fit a query.

A lesson is known by its own words and by the questions of its cluster, so it fits wordings that its topic lacks.
"""

import re
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, func, select

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lessons import Lesson
from afterwit.models.encoder import Encoder
from afterwit.models.transformer import Vectors
from afterwit.runtime.cached import cached_property
from afterwit.store import cluster_centres, schema
from afterwit.store.cluster_centres import Centres
from afterwit.store.database import Memo
from afterwit.text import asks
from afterwit.text.tokens import terms
from afterwit.text.unicode import han_count, plain

# A needless fact costs a few tokens, and a wrong route sends a user astray.
_COSINES = {"knowledge": 0.4, "note": 0.5, "example": 0.6, "route": 0.65}
_SHARES = {"knowledge": 1.0, "note": 0.5, "example": 0.5, "route": 0.75}  # of its topic's words
_CORRECTION = 0.25  # the cosine for a fact without which the app is known to go wrong
_ALWAYS = 0.5  # how well a note with no condition fits
_SHELVES = Memo[tuple[int, str | None], tuple[object, list["ShelvedLesson"]]]()  # by bank and model


@dataclass
class ShelvedLesson:
    """A lesson's condition. Each of its duplicates has its own."""

    lesson: Lesson
    topic: str | None
    keywords: list[str]
    cluster: int | None = None
    own: Vectors | None = None
    corrects: bool = False  # a passage or an instruction of the app's
    is_cued: bool = False  # so that with no condition left it fits nothing, and not everything

    @cached_property
    def words(self) -> frozenset[str]:
        return _words(self.topic or "")

    @cached_property
    def aspect(self) -> str | None:
        return asks.exact_aspect(self.topic or "")

    @cached_property
    def is_general(self) -> bool:
        """Whether it can be read, and harmlessly ignored, beside a question that it is not about."""
        return self.lesson.kind == "knowledge" and not lessons.is_bare(self.lesson)

    @property
    def text(self) -> str:
        return f"{self.topic or ''} {self.lesson.text if self.lesson.kind == 'knowledge' else ''}".strip()

    def vector(self, near: Centres) -> Vectors | None:
        if self.own is None or (centre := near.of(self.cluster)) is None:
            return self.own
        both: Vectors = self.own + centre
        return both / np.linalg.norm(both)

    def likeness(self, near: Centres, query: Vectors | None, words: frozenset[str], aspect: str | None) -> float:
        kind = self.lesson.kind
        if asks.differ(aspect, self.aspect) and not self.is_general:
            return 0
        share = len(self.words & words) / max(1, len(self.words))
        if query is None or (vector := self.vector(near)) is None:
            return share if share >= _SHARES[kind] else 0
        # The gym's hours are close to the pool's by their form alone.
        alike = aspect and self.aspect and not share and not near.shares(self.cluster, words)
        cosine = float(vector @ query)
        least = _COSINES[kind]
        if self.corrects and self.is_general:
            least = _CORRECTION
        elif kind != "knowledge" and not share and han_count(self.topic or "") and not "".join(words).isascii():
            least += 0.2  # any two short Chinese questions are close
        if cosine >= least and (self.is_general or not alike):
            return cosine
        return _COSINES[kind] if share == 1 and len(self.words) > 1 else 0


def _words(text: str) -> frozenset[str]:
    return frozenset(terms(asks.subject(text) or text))


def _shelf(ctx: Context, conn: Connection, model: str | None) -> list[ShelvedLesson]:
    """Every approved lesson, kept with its vector until one of them changes."""
    table = schema.lessons.c
    mine = (table.bank == ctx.bank, table.status == "approved")
    state = tuple(conn.execute(select(func.count(), func.sum(table.id), func.max(table.changed_at)).where(*mine)).one())
    known_state, known = _SHELVES.of(ctx.db).get((ctx.bank, model), (None, []))
    if known_state == state:
        return known
    vectors = {entry.text: entry.own for entry in known}
    entries = []
    cued = select(schema.cues.c.lesson, schema.cues.c.text).where(schema.cues.c.bank == ctx.bank)
    cues: dict[int, str] = dict(conn.execute(cued).all())
    for rows in lessons.families(lessons.approved(ctx, conn, *_COSINES)):
        lesson = lessons.described(rows)
        for row in rows:
            latest = row.versions[-1]
            topic = latest["topic"] or cues.get(row.id)
            entry = ShelvedLesson(lesson, topic, latest["keywords"], row.cluster, is_cued=lessons.is_cued(row))
            entry.own = vectors.get(entry.text)
            entry.corrects = bool(row.versions[0].get("overrules"))
            entries.append(entry)
    _SHELVES.of(ctx.db)[ctx.bank, model] = state, entries
    return entries


class Fitter:
    """`adding` is a lesson to try, and `without` the id of one to leave out."""

    def __init__(
        self, ctx: Context, encoder: Encoder | None, adding: ShelvedLesson | None = None, without: str | None = None
    ) -> None:
        self._ctx = ctx
        self._encoder = encoder
        model = encoder.name if encoder else None
        with ctx.read() as conn:
            self.entries = [entry for entry in _shelf(ctx, conn, model) if entry.lesson.id != without]
            if adding:
                self.entries.append(adding)
            if any(entry.cluster for entry in self.entries):
                self.centres = cluster_centres.current(ctx.db, conn, ctx.bank, model)
            else:
                self.centres = Centres(ctx.bank, model)
        lacking = [entry for entry in self.entries if entry.own is None and entry.text]
        for entry, vector in zip(lacking, self._encode([entry.text for entry in lacking]), strict=False):
            entry.own = vector

    def _encode(self, texts: list[str]) -> list[Vectors]:
        try:
            return list(self._encoder.encode(texts)) if self._encoder and texts else []
        except Unavailable as error:
            self._ctx.encoder.rest(error)
            self._encoder = None
            return []

    def fitting(self, query: str, earlier: str = "", latest: str | None = None) -> list[Lesson]:
        """The best first. A note's keywords may also be in `earlier`, which is what the user said before.

        Other kinds' must be in the `latest` message, where `query` has the one before it too.
        """
        needs_vector = query.strip() and any(entry.own is not None for entry in self.entries)
        vectors = self._encode([query[:2000]]) if needs_vector else []
        vector = vectors[0] if vectors else None
        words = _words(query)
        aspect = asks.exact_aspect(query)
        in_latest = _Keywords(latest or query)
        in_all = _Keywords(f"{query} {earlier}")
        scores: dict[str, tuple[float, int, Lesson]] = {}
        for age, entry in enumerate(self.entries):
            lesson = entry.lesson
            message = in_all if lesson.kind == "note" else in_latest
            if any(map(message.has, entry.keywords)):
                score = 1.0
            elif entry.text:
                score = entry.likeness(self.centres, vector, words, aspect)
            else:
                score = 0 if entry.keywords or entry.is_cued else _ALWAYS
            if score > scores.get(lesson.id, (0,))[0]:
                scores[lesson.id] = score, age, lesson
        return [lesson for _, _, lesson in sorted(scores.values(), key=lambda fit: fit[:2], reverse=True)]


class _Keywords:
    """Looks for keywords in a text."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _terms(self) -> str:
        return f" {' '.join(terms(self._text))} "

    def has(self, keyword: str) -> bool:
        """In any of its inflections."""
        if keyword.isascii() and (keyword.isupper() or not re.fullmatch(r"[\w ]+", keyword)):  # IT, or C++
            flags = 0 if keyword.isalpha() else re.IGNORECASE
            return bool(re.search(rf"(?<![A-Za-z]){re.escape(keyword)}(?![A-Za-z+#])", plain(self._text), flags))
        stems = [] if han_count(keyword) else terms(keyword)
        if stems and len(stems) == len(keyword.split()):
            return f" {' '.join(stems)} " in self._terms
        whole = re.escape(plain(keyword).casefold())
        pattern = rf"(?<![a-z]){whole}(?![a-z])" if keyword.isascii() else whole
        return bool(re.search(pattern, plain(self._text).casefold()))


def clusters_reached(ctx: Context, name: str) -> list[int]:
    """Those whose questions would now be given this knowledge."""
    encoder = ctx.encoder.get()
    fitter = Fitter(ctx, encoder)
    with ctx.read() as conn:
        centres = cluster_centres.current(ctx.db, conn, ctx.bank, encoder.name if encoder else None)
    reached: list[int] = []
    for entry in fitter.entries:
        is_named = name in (entry.lesson.id, *entry.lesson.merged)
        if is_named and (vector := entry.vector(centres)) is not None:
            near = centres.nearest(vector, 400, _COSINES["knowledge"] + 0.03)
            reached += [cluster for cluster in near if entry.is_general or centres.shares(cluster, entry.words)]
    return reached[:500]
