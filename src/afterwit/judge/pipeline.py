"""Judges a draft: its figures by code, and its meaning by the model, the likeliest faults first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from afterwit.judge import figures, pairs, token_marks
from afterwit.judge.assessment import FAULT, Assessment, SentenceReading
from afterwit.judge.calibration import logistic, weights
from afterwit.judge.claims import Claim, claims
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge, Logits
from afterwit.judge.outcomes import EVASION, FAULTS, Outcome
from afterwit.judge.passes import PassInput
from afterwit.judge.references import Statement, words
from afterwit.judge.selection import closest
from afterwit.judge.token_marks import TokenMark
from afterwit.runtime.cached import cached_property
from afterwit.text import markup
from afterwit.text.figures import Figure, squash
from afterwit.text.tokens import terms
from afterwit.text.unicode import han_count

_ROOM = 150  # tokens of evidence for a short draft
_WIDE_ROOM = 220  # and for a part of a long one, or a second look
_SECOND_LOOKS = 3
_CLEAR_LEAD = 3.0  # in logits
_BY_FIGURES = {"changed": 0.8, "displaced": 0.6, "unknown": 0.55}  # a sentence's chance, where no model reads it
_UNSURE = 0.4  # the most that a plain entailment model's "neutral" counts for, since it says that of a greeting too
_ROLES = [Outcome.SUPPORTED, Outcome.TALK, Outcome.REFUSAL]


def assess(
    draft: str,
    question: str,
    evidence: Evidence,
    judge: Judge | None,
    *,
    earlier: Sequence[Figure] = (),
    deadline: float | None = None,
) -> Assessment:
    """`earlier` are the figures that the app has given before, and `deadline` is by the monotonic clock."""
    sentences = claims(draft)
    checked = figures.check(sentences, question, evidence, earlier) if evidence.trusted else []
    readings = {claim: SentenceReading(claim, []) for claim in sentences}
    for figure in checked:
        reading = readings[figure.claim]
        reading.figures.append(figure)
        reading.chance = max(reading.chance, _BY_FIGURES.get(figure.standing, 0))
    assessment = Assessment(list(readings.values()))
    if judge and sentences:
        case = PassInput(sentences, question, evidence, checked, judge.tokens.size)
        _Meaning(case, judge, deadline, assessment, readings).read()
    if evidence.beaten:
        _hold_to_rulings(assessment, question, evidence)
    return assessment


def _hold_to_rulings(assessment: Assessment, question: str, evidence: Evidence) -> None:
    """The words that lost are a fault. Those that won are none, and answer a question that is all about them."""
    rulings = [statement for statement in evidence.statements if statement.prevails]
    for reading in assessment.readings:
        if ruling := evidence.overruled_by(reading.claim.text):
            reading.chance, reading.fault, reading.overruled = 1, Outcome.CONTRADICTED, ruling
            continue
        repeated = [ruling for ruling in rulings if markup.bare(ruling.text) == markup.bare(reading.claim.text)]
        if repeated and not reading.mismatches and reading.claim.words:
            reading.chance = 0
        cited = [
            given.statement for checked in reading.figures for given in checked.support if given.statement.prevails
        ]
        if reading.chance < FAULT and any(words(question) <= ruling.words for ruling in (*repeated, *cited)):
            assessment.evasion = 0


@dataclass
class _Meaning:
    """Fills in an assessment with what the model makes of each sentence."""

    case: PassInput
    judge: Judge
    deadline: float | None
    assessment: Assessment
    readings: dict[Claim, SentenceReading]
    shown: dict[Claim, list[Statement]] = field(default_factory=dict)
    logits: dict[Claim, tuple[Logits, Logits]] = field(default_factory=dict)  # its own, and those of its whole pass

    def read(self) -> None:
        case = self.case
        case.without = figures.overridden(case.checked, case.evidence)
        case.without |= pairs.outranked(self.judge, case, self.deadline)
        quoted = self._quoted()
        self._look(quoted)
        for claim, reading in self.readings.items():
            if claim in quoted:
                reading.chance, reading.role = 0, Outcome.SUPPORTED
            elif claim in self.logits:
                self._weigh(reading)
        if self.assessment.evasion >= weights().doubt:
            self._look_without_bystanders()
        self._look_again()
        self._allow_for_records()

    def _quoted(self) -> set[Claim]:
        """Those that are, word for word, a sentence which stands alone and which nothing outranks."""
        statements = [known for known in self.case.evidence.statements if known.reference.source != "system_prompt"]
        highest = max((known.rank for known in statements), default=0)
        lengths = {len(claim.text) for claim in self.case.claims}
        top = (known for known in statements if known.rank == highest > 0)
        alone = (known for known in top if not (known.under or known.reference.about))
        texts = {known.text for known in alone if len(known.text) in lengths and len(squash(known.text)) > 8}
        return {claim for claim in self.case.claims if claim.text in texts}

    def _look(self, quoted: set[Claim]) -> None:
        """A window of sentences at a time, until the deadline."""
        case, assessment = self.case, self.assessment
        windows = case.windows(case.claims) if self.judge.tuned else [[claim] for claim in case.claims]
        room = _ROOM if len(windows) == 1 else _WIDE_ROOM
        # The first is always read, to see whether it answers the question.
        wanted = [windows[0], *(window for window in windows[1:] if not quoted.issuperset(window))]
        for window in sorted(wanted, key=self._suspicion, reverse=True):
            if not self._pass(window, case.shown(window, room)):
                break
        assessment.read_meaning = bool(self.logits)
        assessment.read_question = self.judge.tuned and bool(case.question.strip()) and case.claims[0] in self.logits
        if assessment.read_question:
            assessment.evasion = weights().evades(float(min(whole[EVASION] for _, whole in self.logits.values())))

    def _look_without_bystanders(self) -> None:
        """Beside passages on other matters, the model suspects that one of them was the answer.

        So it reads the draft again, with its own sources and only those that are nearer to the question than they.
        """
        case, assessment = self.case, self.assessment
        shown = self.shown[case.claims[0]]
        window = [claim for claim in case.claims if self.shown.get(claim) is shown]
        stated = (claim for claim in window if self.readings[claim].states)
        sources = list(filter(None, (closest(claim, case.question, case.evidence, shown) for claim in stated)))
        if not sources:
            return
        asked = frozenset(terms(case.question, characters=True))
        nearness = max(len(asked & source.terms) for source in sources)
        drawn_on = {source.reference for source in sources}
        kept = [one for one in shown if one.reference in drawn_on or not one.rank or len(asked & one.terms) > nearness]
        if len(kept) == len(shown):
            return
        [logits] = self.judge.read([case.written(window, kept)], self.deadline)
        if logits is not None:
            assessment.evasion = min(assessment.evasion, weights().evades(float(logits[0][EVASION])))

    def _pass(self, window: list[Claim], shown: list[Statement]) -> bool:
        """False if there was no time for it."""
        [logits] = self.judge.read([self.case.written(window, shown)], self.deadline)
        if logits is None:
            self.assessment.partial = True
            return False
        for claim, own in zip(window, logits[1:], strict=True):
            self.shown[claim] = shown
            self.logits[claim] = (own, logits[0])
        return True

    def _look_again(self) -> None:
        """A suspect may be supported by something that there was no room to show."""
        doubted = [reading for reading in self.assessment.readings if reading.chance >= weights().doubt]
        suspects = [reading for reading in doubted if reading.claim in self.shown]
        for reading in sorted(suspects, key=lambda suspect: -suspect.chance)[:_SECOND_LOOKS]:
            claim = reading.claim
            own_before, whole_before = self.logits[claim]
            unseen = claim.terms.difference(*(statement.terms for statement in self.shown[claim]))
            shown = self.case.shown([claim], _WIDE_ROOM)
            news = (term for statement in shown if statement.rank for term in statement.terms & unseen)
            if any(len(term) > 1 for term in news) and self._pass([claim], shown):
                own, whole = self.logits[claim]
                self.logits[claim] = ((own + own_before) / 2, (whole + whole_before) / 2)
                self._weigh(reading)

    def _allow_for_records(self) -> None:
        """It is shown a sliver of long records, and often the wrong one. So there its word alone is only a doubt."""
        if self.case.evidence.has_long_records:
            for reading in self.assessment.readings:
                if reading.fault != Outcome.UNDONE and not reading.has_wrong_figure:
                    reading.chance = min(reading.chance, _UNSURE)

    def _suspicion(self, window: list[Claim]) -> float:
        return max(self.readings[claim].chance + self._novelty([claim]) / 2 for claim in window)

    def _novelty(self, sentences: list[Claim]) -> float:
        """The share of their terms that nobody has said, among those in a script that the references use."""
        evidence = self.case.evidence
        used = [term for claim in sentences for term in terms(claim.text) if bool(han_count(term)) in evidence.scripts]
        new = [term for term in used if term not in evidence.vocabulary and term not in evidence.users_vocabulary]
        return len(new) / (len(used) + 2)

    def _weigh(self, reading: SentenceReading) -> None:
        claim = reading.claim
        own, whole = self.logits[claim]
        kinds = self._kinds(reading)
        reading.role = max(_ROLES, key=lambda role: float(own[role]))
        reading.fault = max(kinds, key=lambda kind: float(own[kind]))
        reading.evidence = closest(claim, self.case.question, self.case.evidence, self.shown[claim])
        if reading.fault == Outcome.CONTRADICTED and Outcome.UNSUPPORTED in kinds and _is_made_up(reading, own):
            reading.fault = Outcome.UNSUPPORTED
        if self.judge.tuned:
            reading.signals = self._signals(reading, _odds(own, kinds), _odds(whole, kinds))
            reading.chance = max(self._least(reading), weights().chance(reading.signals))
        elif self.case.evidence.trusted:
            unsupported, contradicted = np.exp(own[1:3] - np.logaddexp.reduce(own))
            # It finds a contradiction between any two unrelated sentences.
            is_related = len(self.case.claims) == 1 or any(claim.words & known.words for known in self.shown[claim])
            reading.chance = max(reading.chance, float(contradicted) if is_related else 0, _UNSURE * float(unsupported))

    def _least(self, reading: SentenceReading) -> float:
        """Where code sees a figure differ, the model need only lean the same way. An exact one needs no model."""
        if any(checked.exact for checked in reading.figures):
            return _BY_FIGURES["changed"]
        days = token_marks.days(reading.claim, self.shown[reading.claim])
        is_other_day = any(mark == TokenMark.CHANGED for _, _, mark in days)
        leans = reading.mismatches and reading.signals["sentence"] > 0
        return _BY_FIGURES["unknown"] if is_other_day or leans else 0

    def _kinds(self, reading: SentenceReading) -> list[Outcome]:
        """The faults that can be known. A system prompt alone does not set out to hold all that may be said."""
        if self.case.evidence.informed or reading.has_wrong_figure:
            return sorted(FAULTS)
        about = reading.claim.words | words(self.case.question)
        bears = any(statement.rank and statement.words & about for statement in self.shown[reading.claim])
        return [Outcome.CONTRADICTED, Outcome.UNDONE] if bears else [Outcome.UNDONE]

    def _signals(self, reading: SentenceReading, own: float, whole: float) -> dict[str, float]:
        logits = self.logits[reading.claim][0]
        # The words of a courtesy are new, and that is nothing against it.
        states = 1 - logistic(_odds(logits, [Outcome.TALK, Outcome.REFUSAL])) if self.case.evidence.informed else 0
        standings = {checked.standing for checked in reading.figures}
        length = math.log(len(self.case.claims))
        return {
            "bias": 1,
            "sentence": own,
            "whole": min(whole, own + 3),  # which may be another sentence's fault
            "novelty": states * self._novelty([reading.claim]),
            "draft_novelty": states * self._draft_novelty * length,
            "length": length,
            **{name: float(name in standings) for name in _BY_FIGURES},
        }

    @cached_property
    def _draft_novelty(self) -> float:
        stated = [claim for claim, (own, _) in self.logits.items() if own[:EVASION].argmax() < Outcome.TALK]
        return self._novelty(stated)


def _is_made_up(reading: SentenceReading, logits: Logits) -> bool:
    """A figure that has no rival is more often made up than changed, so calling it a conflict takes a clear lead."""
    is_new = any(checked.standing == "unknown" for checked in reading.figures)
    return is_new and logits[Outcome.CONTRADICTED] - logits[Outcome.UNSUPPORTED] < _CLEAR_LEAD


def _odds(logits: Logits, outcomes: Sequence[Outcome]) -> float:
    """The log-odds of these outcomes against the others."""
    others = [outcome for outcome in Outcome if outcome not in outcomes]
    return float(np.logaddexp.reduce(logits[list(outcomes)]) - np.logaddexp.reduce(logits[others]))
