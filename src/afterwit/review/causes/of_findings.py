"""Names the cause of a run's wrong answers, on their findings."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.judge.references import parse
from afterwit.memory.recall.relevant_facts import given
from afterwit.records import digest
from afterwit.review.causes import advice, diagnosis, passages, right_answers
from afterwit.review.causes.case import Case
from afterwit.review.causes.logged import Logged
from afterwit.review.causes.pages import Pages
from afterwit.review.causes.passages import Passage
from afterwit.review.causes.result import Diagnosis, Place
from afterwit.review.checks import expected
from afterwit.review.result import FROM_APP, TOPIC, Found
from afterwit.review.timeline import Event, Timeline, has_data
from afterwit.store import schema
from afterwit.store.provenance import Source
from afterwit.traces import storage
from afterwit.traces.passage_sources import PassageSource
from afterwit.traces.record import Trace

_OF_DATA = ("misread_data", "invented_data")
_SAYS_NOTHING_OF_IT = "user_repeat"  # a user asks again for many reasons
_MOST_ANSWERS = 3  # of one run
_SHORT = 300  # characters of an answer that is read whole


@dataclass
class WrongAnswer:
    """`places` are its findings' among the run's, and `basis` stands for all that could change its cause."""

    event: Event
    places: list[int]
    right: str
    basis: str


class Explainer:
    def __init__(self, ctx: Context, run: Timeline, logged: Logged | None = None) -> None:
        self._ctx, self._run = ctx, run
        self._pages = Pages(ctx, run.trace.user, run.trace.conversation)
        self._logged = logged or Logged(ctx)

    def outdated(self, findings: list[Found]) -> list[WrongAnswer]:
        """Those whose cause was never sought, or was sought when less was known."""
        ctx, run = self._ctx, self._run
        by_answer: dict[int, list[int]] = {}
        for place, found in enumerate(findings):
            if answer := _answer_of(run, found):
                by_answer.setdefault(answer.position, []).append(place)
        wrong = []
        for position, places in list(by_answer.items())[:_MOST_ANSWERS]:
            event = run.events[position]
            with ctx.read() as conn:
                right = right_answers.of(ctx, conn, run, event, [findings[place] for place in places])
            basis = digest(right, Pages(ctx).state, self._pages.exist or self._logged.count)[:12]
            if findings[places[0]].basis != basis:
                wrong.append(WrongAnswer(event, places, right, basis))
        return wrong

    def explained(self, findings: list[Found]) -> list[Found]:
        explained = [_with(found, _of_data(found)) if found.kind in _OF_DATA else found for found in findings]
        for wrong in self.outdated(findings):
            own = [findings[place] for place in wrong.places]
            cause, read = self._diagnosed(wrong, own)
            for place in wrong.places:
                explained[place] = _with(findings[place], cause).model_copy(update={"basis": wrong.basis, "read": read})
        return explained

    def _diagnosed(self, wrong: WrongAnswer, findings: list[Found]) -> tuple[Diagnosis | None, str]:
        """With a digest of what it was read from. The judge does not read the same again."""
        run, event, first = self._run, wrong.event, findings[0]
        told = self._passages(event)
        if not told and has_data(run.turn(event)):  # it speaks of records, which no page holds
            return None, ""
        right = wrong.right or _named_by_llm(findings)
        prompt, time = run.trace.system_prompt, run.trace.time
        case = Case(self._pages, self._logged, event.asked, told, _wrong_words(event, findings), right, prompt, time)
        if case.digest == first.read:
            return first.finding.diagnosis, first.read
        if wrong.right and self._is_right(wrong, findings):
            return None, case.digest
        doubted = next((found.finding.evidence for found in findings if found.kind == "doubted"), None)
        cause = diagnosis.of_followed(case, doubted) if doubted and not right else diagnosis.of_case(case)
        # Review found nothing in the passages for or against it, so none of them is known to hold the answer.
        if cause.kind == "misread" and not right and _is_only_unsupported(findings):
            return None, case.digest
        return advice.described(cause, first.language) if cause != Diagnosis() else None, case.digest

    def _is_right(self, wrong: WrongAnswer, findings: list[Found]) -> bool:
        """A user may dislike a right answer, and the owner may side with the app."""
        if any(found.finding.holds or found.source == "expected" for found in findings):
            return False
        event, ctx = wrong.event, self._ctx
        return expected.gives(event.asked, event.text, wrong.right, ctx.judge.get(), ctx.encoder.get())

    def _passages(self, answer: Event) -> list[Passage]:
        """All that the app had been given by then: by retrieval, by a tool that searches, and as guidance."""
        ctx, trace = self._ctx, self._run.trace
        before = self._run.events[: answer.position]
        retrievals = [event.step for event in before if event.role == "retrieval"]
        found = passages.of_run(trace.model_copy(update={"steps": retrievals}))
        for event in before:
            if event.role == "tool" and not event.error:
                found += passages.of_run(Trace.parse({"context": event.step.output}))
        with ctx.read() as conn:
            guidance = [hit.fact for hit in given(ctx, conn, self._run.stored.given, trace.user, trace.conversation)]
        found += [Passage(fact.text, PassageSource(id=fact.document_id)) for fact in guidance]
        return [passage for passage in found if parse(passage.text) is None]


def _answer_of(run: Timeline, found: Found) -> Event | None:
    """The answer whose facts it faults. A user's complaint is about the one before it."""
    is_of_topic = found.cause == TOPIC or (found.cause is None and found.finding.type in ("fact_error", "unsupported"))
    if not is_of_topic or found.kind in _OF_DATA or found.kind == _SAYS_NOTHING_OF_IT:
        return None
    if found.kind == "gate_rejection" and found.finding.severity == "low":  # its draft did not go out
        return None
    earlier = [answer for answer in run.answers if answer.position <= found.position]
    is_about_it = earlier and (earlier[-1].position == found.position or run.events[found.position].role == "user")
    return earlier[-1] if is_about_it and earlier[-1].asked.strip() else None


def _is_only_unsupported(findings: list[Found]) -> bool:
    return {found.finding.type for found in findings if not found.finding.is_symptom} == {"unsupported"}


def _wrong_words(answer: Event, findings: list[Found]) -> str:
    """Most of a long answer is right."""
    quotes = [found.finding.quote for found in findings if found.finding.type in ("fact_error", "unsupported")]
    return " ".join(dict.fromkeys(quotes)) if quotes and len(answer.text) > _SHORT else answer.text


def _named_by_llm(findings: list[Found]) -> str:
    """The words that the reviewer says the answer went against, which code has found in a reference."""
    faults = (found for found in findings if found.kind == "fact_error" and found.finding.tier == "llm")
    return next((found.finding.evidence or "" for found in faults if found.source in (*FROM_APP, "owner")), "")


def _of_data(found: Found) -> Diagnosis:
    return advice.described(Diagnosis.of("misread", None), found.language)


def _with(found: Found, cause: Diagnosis | None) -> Found:
    return found.having(cause=cause.cause if cause else None, diagnosis=cause)


def sources_of(ctx: Context, conn: Connection, findings: list[Found]) -> list[Source] | None:
    """What their diagnoses quote or name. None if some of that has been erased or changed since it was read."""
    sources: list[Source] = []
    for place in dict.fromkeys(_places(findings)):
        own = _sources(ctx, conn, place)
        if own is None:
            return None
        sources += own
    return sources


def _places(findings: list[Found]) -> Iterator[Place]:
    for found in findings:
        if cause := found.finding.diagnosis:
            yield from filter(None, (cause.page, cause.rival))


def _sources(ctx: Context, conn: Connection, place: Place) -> list[Source] | None:
    if place.trace_id:
        lender = storage.find(ctx, conn, place.trace_id)
        return [(schema.traces, lender.row)] if lender else None
    if not place.document:
        return []
    documents, facts = schema.documents, schema.facts
    named = select(documents.c.id, documents.c.text).where(
        documents.c.bank == ctx.bank, documents.c.name == place.document
    )
    if not (document := conn.execute(named).first()):
        return None
    if place.start is None:
        return [(documents, document.id)]
    if document.text[place.start : place.end] != place.quote:
        return None
    quoted = select(facts.c.id).where(
        facts.c.document == document.id, facts.c.start < place.end, facts.c.end > place.start
    )
    return [(documents, document.id), *((facts, fact) for fact in conn.scalars(quoted))]
