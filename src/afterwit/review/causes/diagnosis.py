"""Tells why an answer was wrong."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.judge.model import Judge
from afterwit.memory.beliefs.rivalry import Page, conflicts_among
from afterwit.review.causes import places, weights
from afterwit.review.causes.case import Case
from afterwit.review.causes.excerpts import Excerpt
from afterwit.review.causes.logged import Logged
from afterwit.review.causes.pages import Pages
from afterwit.review.causes.passages import Passage
from afterwit.review.causes.result import CAUSES, Diagnosis, Kind, Place
from afterwit.review.causes.signals import Reading, Readings
from afterwit.review.causes.weights import Weighed
from afterwit.text.unicode import locate

_LIKELY = 0.5
_LEAST_CHANCE = 0.4  # of the cause that is named


def diagnose(
    ctx: Context,
    question: str,
    passages: Sequence[Passage],
    answer: str,
    right: str | None = None,
    *,
    time: datetime | None = None,
) -> Diagnosis:
    """`passages` are what the app was given, `answer` is its wrong one, and `right` the right one if that is known.

    What was written into a page after the run's `time` does not count.
    """
    return of_case(Case(Pages(ctx), Logged(ctx), question, passages, answer, (right or "").strip(), time=time))


def of_case(case: Case) -> Diagnosis:
    ctx = case.pages.ctx
    is_blank = not (case.question.strip() and case.answer.strip())
    if is_blank or not (case.passages or case.pages.exist or case.others or case.prompt):
        return Diagnosis()
    judge = ctx.judge.get()
    if not (judge and judge.tuned):
        return Diagnosis()
    with suppress(Unavailable):  # a remote encoder's outage
        return _Diagnoser(case, judge).diagnosis()
    return Diagnosis()


def of_followed(case: Case, quote: str) -> Diagnosis:
    """Where an LLM has read which words the answer kept to."""
    for excerpt in (*case.given, *case.others):
        if span := locate(quote, excerpt.text):
            return Diagnosis(cause="document", page=places.quoting(case.pages, excerpt, *span))
    return of_case(case)


class _Diagnoser:
    def __init__(self, case: Case, judge: Judge) -> None:
        self._case, self._judge = case, judge
        self._readings = Readings(case, judge, case.pages.ctx.encoder.get())
        self._weighed = Weighed(self._readings, weights.fitted())

    def diagnosis(self) -> Diagnosis:
        case, readings = self._case, self._readings
        # A log may leave out what was retrieved. Then a page that says what the app did is likely to have been.
        is_unlogged = not (case.passages or readings.of_answer["refuses"] or case.logged.count)
        if is_unlogged and (followed := self._as_if_given()):
            return followed
        kind = self._kind()
        if not kind:
            return Diagnosis()
        if kind == "missing":
            return self._missing()
        if kind == "stale":
            return self._stale()
        holder = self._holder(kind)
        page = self._quoting(holder, case.right)
        if self._weighed.follows >= _LIKELY and (of_pages := self._between_pages(holder, page)):
            return of_pages
        return Diagnosis(page=page) if is_unlogged and kind == "not_retrieved" else Diagnosis.of(kind, page)

    def _kind(self) -> Kind | None:
        chances = self._weighed.chances()
        kind = max(chances, key=chances.__getitem__)
        of_cause = sum(chance for other, chance in chances.items() if CAUSES[other] == CAUSES[kind])
        return kind if of_cause >= _LEAST_CHANCE else None

    def _as_if_given(self) -> Diagnosis | None:
        case = self._case
        if not case.others:
            return None
        passages = [Passage(excerpt.text) for excerpt in case.others]
        supposed = replace(case, passages=passages)
        supposed.given = case.others
        diagnoser = _Diagnoser(supposed, self._judge)
        return diagnoser._stale() if diagnoser._kind() == "stale" else None

    def _holder(self, kind: Kind) -> Reading:
        readings = self._readings
        judged, every = (
            (readings.judged_given, readings.given) if kind == "misread" else (readings.judged_others, readings.others)
        )
        return max(judged if self._case.right else every, key=self._weighed.holds)

    @property
    def _followed(self) -> Reading:
        return max(self._readings.given, key=lambda reading: reading.closest(self._case.answer)[0])

    def _quoting(self, reading: Reading, said: str) -> Place:
        _, span = reading.closest(said)
        return places.quoting(self._case.pages, reading.excerpt, *span)

    def _missing(self) -> Diagnosis:
        case = self._case
        if case.knows_pages:
            nearest = case.nearest[:1]
        else:
            nearest = [excerpt for excerpt in (*case.given, *case.others) if excerpt.page.name]
        readings = [Reading(case, excerpt, self._judge, case.pages.ctx.encoder.get()) for excerpt in nearest]
        page = None
        if best := max(readings, key=self._weighed.bears, default=None):
            page = self._quoting(best, case.right).model_copy(update={"quote": "", "start": None, "end": None})
        if case.knows_pages:
            return Diagnosis.of("missing", page)
        return Diagnosis(kind="missing", page=page) if case.passages or case.others else Diagnosis()

    def _stale(self) -> Diagnosis:
        """With no right answer, nothing says that the page is wrong, unless another page does."""
        page = self._quoting(self._followed, self._case.answer)
        if self._case.right:
            return Diagnosis.of("stale", page)
        rival = self._rival([reading.excerpt for reading in (*self._readings.given, *self._readings.others)])
        return Diagnosis.of("conflict", page, rival) if rival else Diagnosis(cause="document", page=page)

    def _between_pages(self, holder: Reading, held: Place) -> Diagnosis | None:
        """The answer keeps to one passage, and another has the right one. Both may hold, of different things."""
        if holder is self._followed:
            return None
        page = self._quoting(self._followed, self._case.answer)
        if page.document and page.document == held.document and page.start is None:  # it has been mended since
            return Diagnosis.of("stale", page)
        rival = self._rival([holder.excerpt])
        return Diagnosis.of("conflict", page, rival) if rival else None

    def _rival(self, excerpts: list[Excerpt]) -> Place | None:
        """A sentence of another page that cannot hold together with the one that the answer follows."""
        followed = self._followed.excerpt
        _, (start, _) = self._followed.closest(self._case.answer)
        own = Page("followed", followed.text, followed.topic)
        for excerpt in excerpts:
            if excerpt is followed or (excerpt.page.name and excerpt.page.name == followed.page.name):
                continue
            for rivals in conflicts_among(self._case.pages.ctx, [own, Page("other", excerpt.text, excerpt.topic)]):
                one, other = sorted((rivals.one, rivals.other), key=lambda sentence: sentence.page is not own)
                if one.start <= start < one.end and other.page is not own:
                    return places.quoting(self._case.pages, excerpt, other.start, other.end)
        return None
