"""Tells why an answer was wrong."""

from collections.abc import Sequence

from afterwit.context import Context
from afterwit.judge.assessment import FAULT
from afterwit.judge.evidence import Evidence
from afterwit.judge.pipeline import assess
from afterwit.judge.references import Reference
from afterwit.review.causes import pages
from afterwit.review.causes.passages import Passage
from afterwit.review.causes.result import Diagnosis, Place
from afterwit.text.figures import squash
from afterwit.text.unicode import locate

_PAGES = 4


def diagnose(
    ctx: Context, question: str, passages: Sequence[Passage], answer: str, right: str | None = None
) -> Diagnosis:
    """`passages` are what the app was given, `answer` is its wrong one, and `right` the right one if that is known."""
    given = [passage.text for passage in passages]
    hits = pages.nearest(ctx, f"{question} {right or ''}", _PAGES)
    if right and (quote := _support(ctx, question, right, given)):
        return Diagnosis.of("misread", _placed(ctx, quote))
    others = [hit.fact.text for hit in hits if squash(hit.fact.text) not in squash("".join(given))]
    if right and (quote := _support(ctx, question, right, others)):
        return Diagnosis.of("not_retrieved", _placed(ctx, quote))
    if quote := _support(ctx, question, answer, given):
        return Diagnosis.of("stale", _placed(ctx, quote))
    if not hits:
        return Diagnosis()
    page = pages.place(hits[0], 0, 0).model_copy(update={"start": None, "end": None})
    return Diagnosis.of("missing", page)


def _support(ctx: Context, question: str, text: str, passages: list[str]) -> str | None:
    evidence = Evidence()
    for passage in passages:
        evidence.add(Reference(passage, "context"))
    readings = assess(text, question, evidence, ctx.judge.get()).readings
    supported = [reading for reading in readings if reading.states and reading.chance < FAULT]
    return next((reading.evidence.text for reading in supported if reading.evidence), None)


def _placed(ctx: Context, quote: str) -> Place:
    for hit in pages.nearest(ctx, quote, _PAGES):
        if span := locate(quote, hit.fact.text):
            return pages.place(hit, *span)
    return Place(quote=quote)
