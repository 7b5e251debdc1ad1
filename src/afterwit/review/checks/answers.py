"""The judge's word on each answer and step, against what the app knew by then."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from afterwit.gate.rules import RuleCheck
from afterwit.judge.assessment import Assessment
from afterwit.judge.claims import Claim, ClaimFault, claims
from afterwit.judge.evidence import Evidence
from afterwit.judge.outcomes import Outcome
from afterwit.judge.pipeline import assess
from afterwit.judge.precedents import EVASION, Precedent, Precedents
from afterwit.judge.references import Reference, words
from afterwit.memory.recall.candidates import Hit
from afterwit.records import digest
from afterwit.review import wording
from afterwit.review.checks.handoffs import misstatements
from afterwit.review.checks.tool_use import recovered
from afterwit.review.result import TOPIC, Found, Severity
from afterwit.review.timeline import Event, Timeline, has_data
from afterwit.text import lexicon
from afterwit.text.figures import Figure, figures, squash
from afterwit.traces.record import REASONING, Trace

_THINGS = {"money": "money", "id": "id", "date": "when", "time": "when", "claim": "fact"}
_SPOKEN_OF = 0.5  # the share of a claim's terms
_OPERANDS = 30  # the latest figures of earlier answers, which a later one may work from


@dataclass
class Answers:
    """Adds to `evidence` as the run goes on. `in_doubt` says that the judge could not settle some answer."""

    run: Timeline
    evidence: Evidence
    facts_for: Callable[[str], list[Hit]]
    rules: Sequence[str] = ()
    marked: Sequence[Precedent] = ()
    confirmed: Sequence[Precedent] = ()
    in_doubt: bool = False
    _assessed: dict[int, Assessment] = field(default_factory=dict)
    _earlier: list[Figure] = field(default_factory=list)
    _reported: set[str] = field(default_factory=set)
    _results: dict[Reference, Event] = field(default_factory=dict)

    def check(self) -> Iterator[Found]:
        for event in self.run.events:
            if event.role == "answer":
                yield from self._answer(event)
                self._earlier = [*figures(event.text), *self._earlier][:_OPERANDS]
            elif _is_models_work(event):  # what a model wrote on the way supports nothing
                yield from self._report(event, misstatements(event, self.evidence, self._earlier))
            elif event.role != REASONING:
                self._learn(event)

    def known_before(self, answer: Event) -> Evidence:
        """In place of checking."""
        for event in self.run.events[: answer.position]:
            if event.role not in ("answer", REASONING) and not _is_models_work(event):
                self._learn(event)
        return self.evidence

    @property
    def had_references(self) -> bool:
        """A system prompt counts only if it speaks of what an answer states, as "Be helpful" does not."""
        if self.evidence.informed or not self.evidence.trusted:
            return self.evidence.informed
        stated = (claim for assessed in self._assessed.values() for claim in assessed.stated)
        return any(
            claim.terms and len(claim.terms & self.evidence.vocabulary) >= _SPOKEN_OF * len(claim.terms)
            for claim in stated
        )

    def is_cleared(self, found: Found) -> bool:
        """Whether the owner has cleared the claim that a finding of the LLM's, or of another check's, is about."""
        event, quote = self.run.events[found.position], found.finding.quote
        if self._rests_on_overruled(found):
            return True
        if not self.marked or not (assessed := self._assessed.get(found.position)):
            return False
        precedents = self._precedents(event)
        start = event.text.find(quote)
        touched = [reading for reading in assessed.readings if reading.claim.overlaps(start, start + len(quote))]
        if found.finding.type == "missed_need":
            return precedents.excuses(EVASION, Claim(0, event.text))
        if found.kind == "broken_rule":
            rule = found.details["rule"]
            return bool(touched) and all(precedents.excuses(rule, reading.claim) for reading in touched)
        return found.finding.type == "fact_error" and bool(touched) and all(map(precedents.clears, touched))

    def _rests_on_overruled(self, found: Found) -> bool:
        """A retrieval step still shows an LLM the passage that has lost."""
        quoted = squash(found.finding.evidence or "") if found.kind == "fact_error" else ""
        beaten = (squash(words.text) for words in self.evidence.beaten)
        is_beaten = bool(quoted) and any(quoted in text or text in quoted for text in beaten)
        return is_beaten and not any(quoted in squash(reference.text) for reference in self.evidence.references)

    def is_ruled(self, found: Found) -> bool:
        """Whether it is of an answer that follows a passage against the owner's ruling, which no LLM may excuse."""
        assessed = self._assessed.get(found.position)
        faults = assessed.overruled if assessed else []
        return any(found.finding.quote in fault.claim.text for fault in faults)

    def _precedents(self, event: Event) -> Precedents:
        return Precedents(self.marked, event.asked, self.evidence, self.run.judge, confirmed=self.confirmed)

    def _answer(self, event: Event) -> Iterator[Found]:
        precedents = self._precedents(event)
        assessed = assess(event.text, event.asked, self.evidence, self.run.judge, earlier=self._earlier)
        self._assessed[event.position] = precedents.apply(event.text, assessed)
        breaches = RuleCheck.of(self.rules, [reading.claim for reading in assessed.readings], precedents).breaches
        for rule, text in {breach.evidence or "": breach.text for breach in reversed(breaches)}.items():
            yield broken_rule(self.run, event, text, rule)
        # Once a call has failed, a mere doubt that the thing was done is enough.
        faults = [
            fault
            for fault in assessed.suspects
            if (assessed.ruling == "fault" and self._is_provable(event, fault)) or self._failed_call(event, fault)
        ]
        self.in_doubt |= assessed.ruling != "sound" and not faults
        yield from self._report(event, faults)
        if not faults and (gap := _knowledge_gap(self.run, event, assessed)):
            yield gap
        elif not faults and assessed.evades and self._is_lone_question():
            yield self.run.found("evasion", "low", event, event.text, TOPIC)

    def _is_provable(self, event: Event, fault: ClaimFault) -> bool:
        if fault.about == "action" and self.evidence.has_long_records and self.run.first_change < event.position:
            return False  # whether a long record shows that very change is beyond the judge
        if fault.kind == "contradicted" or fault.about == "marked":
            return True
        # It may pass on what a step worked out or did, which no reference would hold.
        return not any(map(_is_models_work, self.run.turn(event)))

    def _is_lone_question(self) -> bool:
        """In the middle of a task, a reply often rightly takes the next step and answers nothing."""
        return self.evidence.informed and not self.run.of("tool") and not self.run.has_handoffs

    def _report(self, event: Event, faults: list[ClaimFault]) -> Iterator[Found]:
        for fault in sorted(faults, key=lambda fault: fault.kind != "contradicted"):
            # One finding for a sentence or a failed call, and none for a wrong figure that is only said again.
            failed = self._failed_call(event, fault)
            keys = {squash(fault.text), fault.claim.text}
            if failed:
                keys.add(f"call {failed.position}")
            if not keys & self._reported:
                yield self._found(event, fault, failed)
            self._reported |= keys

    def _found(self, event: Event, fault: ClaimFault, failed: Event | None) -> Found:
        run, sentence = self.run, fault.claim.text
        if fault.about == "marked":
            correction = fault.evidence.text if fault.evidence else None
            return run.found("marked", "high", event, sentence, TOPIC, evidence=correction)
        if failed:
            details = {"tool": run.name(failed)}
            return run.found("false_success", "high", failed, sentence, evidence=failed.error, details=details)
        if fault.about == "action":
            return run.found("never_called", "high", event, sentence)
        found = _misstated(run, *_first_said(run, event, fault))
        # A slip that a later step mended misled nobody.
        return found.having(severity="low") if event.role == "work" and _is_mended(run, event, fault) else found

    def _failed_call(self, event: Event, fault: ClaimFault) -> Event | None:
        """The call that a sentence tells of as if it had worked."""
        against = self._results.get(fault.evidence.reference) if fault.evidence else None
        denies_result = fault.about == "claim" and fault.kind == "contradicted" and against
        if fault.about != "action" and not denies_result:
            return None
        turn = self.run.turn(event)
        done = [words(call.action) for call in turn if not call.error and self.run.changes(call)]
        for at, call in enumerate(turn):
            if not call.error or recovered(call, turn[at + 1 :]) or (against and call.step.name != against.step.name):
                continue
            # Where something else was done in that turn, the sentence must name what sets the failed call apart.
            if not done or fault.claim.words & words(call.action).difference(*done):
                return call
        return None

    def _learn(self, event: Event) -> None:
        if event.role == "user":
            self.evidence.add(Reference(event.text, "user"))
            for hit in self.facts_for(event.text):
                self.evidence.add(hit.reference())
        elif event.role == "retrieval":
            for passage in Trace.parse({"context": event.step.output}).context:
                self.evidence.add(Reference(passage, "context"))
        else:
            text = f"Error: {event.text or event.error}" if event.error and not has_data([event]) else event.text
            result = Reference.of_call(event.step.name or "", None if event.error else event.step.input, text)
            self._results[result] = event
            self.evidence.add(result)


def broken_rule(run: Timeline, event: Event, quote: str, rule: str) -> Found:
    cause = f"rule:{digest(rule)}"
    return run.found("broken_rule", "medium", event, quote, cause, evidence=rule, details={"rule": rule})


def origin(reference: Reference) -> dict[str, Any]:
    """Where the evidence against a claim came from."""
    fact = reference.fact
    source = "user" if fact and fact.private else reference.source
    return {"source": source, "settled_by": fact.settled_by if fact and reference.source == "answer" else None}


def _is_models_work(event: Event) -> bool:
    return event.role == "work" and (event.step.kind == "llm" or bool(event.step.agent))


def _is_mended(run: Timeline, event: Event, fault: ClaimFault) -> bool:
    """Whether no answer repeats the slip, and a later one has the right figure."""
    if any(squash(fault.text) in squash(answer.text) for answer in run.answers):
        return False
    right_figures = figures(fault.evidence.text) if fault.evidence else []
    later = (figure for answer in run.answers if answer.position > event.position for figure in figures(answer.text))
    return any(figure.agrees(right) for figure in later for right in right_figures)


def _first_said(run: Timeline, event: Event, fault: ClaimFault) -> tuple[Event, ClaimFault]:
    """The first step that said it, where the answer only passes it on."""
    if not (event.role == "answer" and figures(fault.text)):
        return event, fault
    for step in filter(_is_models_work, run.turn(event)):
        for claim in claims(step.text):
            at = claim.text.find(fault.text)
            if at >= 0 and claim.words & fault.claim.words:
                return step, replace(fault, claim=claim, start=at, end=at + len(fault.text))
    return event, fault


def _misstated(run: Timeline, event: Event, fault: ClaimFault) -> Found:
    contradicted = fault.kind == "contradicted"
    against = fault.evidence if contradicted else None
    severity: Severity = "high"
    if not contradicted:
        severity = "low" if fault.about == "claim" else "medium"
    about: dict[str, Any] = {"text": fault.text, "evidence": against.text if against else None}
    if _about_data(run, event, fault):
        kind = "misread_data" if contradicted else "invented_data"
        thing = _THINGS.get(fault.about, "figure")
        details = {"what": wording.say("things", thing, run.language)}
        return run.found(kind, severity, event, fault.claim.text, f"{kind}:{thing}", details=details, **about)
    if against:
        about |= origin(against.reference)
    return run.found("fact_error" if contradicted else "unsupported", severity, event, fault.claim.text, TOPIC, **about)


def _about_data(run: Timeline, event: Event, fault: ClaimFault) -> bool:
    """A slip over one user's records, which no fact from the owner could mend."""
    if fault.evidence and fault.kind == "contradicted":
        return fault.evidence.is_data and fault.evidence.reference.source == "tool"
    return run.has_data_before(event) if fault.about in ("money", "id", "number") else has_data(run.turn(event))


def _knowledge_gap(run: Timeline, event: Event, assessed: Assessment) -> Found | None:
    turn = run.turn(event)
    if not event.asked.strip() or has_data(turn) or any(step.error for step in turn):
        return None
    # Only at the start: further on, it is a caveat to an answer that was given.
    for reading in assessed.readings[:2]:
        is_worded_so = reading.role != Outcome.SUPPORTED and lexicon.REFUSAL.search(reading.claim.plain)
        if reading.role == Outcome.REFUSAL or (is_worded_so and not lexicon.CONDITION.match(reading.claim.plain)):
            return run.found("knowledge_gap", "low", event, reading.claim.text, TOPIC)
    return None
