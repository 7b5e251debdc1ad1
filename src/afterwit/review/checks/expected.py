"""Holds a run's final answer against the right one, where the run has that.

The judge reads each as a claim on the other. One reading alone would fault an answer for saying more, or less.
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from afterwit.judge.assessment import FAULT, Assessment, SentenceReading
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.judge.pipeline import assess
from afterwit.judge.references import Reference, parse
from afterwit.models.encoder import Encoder
from afterwit.records import as_text
from afterwit.review import wording
from afterwit.review.result import EXPECTED, TOPIC, Found
from afterwit.review.timeline import Timeline
from afterwit.runtime.cached import cached_property
from afterwit.text import asks, lexicon
from afterwit.text.figures import figures, squash
from afterwit.text.tokens import count_tokens, terms
from afterwit.text.unicode import plain, shorten

# The judge's chances that a sentence does not follow from the other text.
_GIVEN = 0.3
_NOT_GIVEN = 0.4
_SURE = 0.8
_EVADES = 0.7
_SHORT = 6  # tokens of a name or a figure
_MOST_ALTERNATIVES = 5
_YES_OR_NO = lexicon.either("yes|no|true|false", "不?(?:是的?|对|可以|能|行|支持|需要)|否|没?有")
_NO = lexicon.either("no|false", "[不否没]")
_LETTER = re.compile(r"\W*([A-H])\W*")
_CHOSEN = re.compile(r"(?<![A-Za-z0-9])([A-H])(?=\s*[).,:、。，）：*]|\s*$)")
_YIELDING = ("unsupported", "knowledge_gap", "evasion")  # kinds that say less than a finding of this check

Ruling = Literal["right", "doubt", "contradicts", "omits"]


@dataclass
class Comparison:
    """`quote` is the faulty words of the answer, and `evidence` those of the right one.

    `borne_out` are the answer's sentences that the right one supports.
    """

    ruling: Ruling
    quote: str = ""
    evidence: str = ""
    borne_out: set[str] = field(default_factory=set)


def compare(run: Timeline, encoder: Encoder | None) -> Comparison | None:
    """None if the run has no right answer, or none of its own."""
    if not (answer := run.held_answer):
        return None
    if squash(answer.text) and plain(answer.text).split() == plain(run.trace.expected).split():
        return Comparison("right", borne_out={answer.text})
    rights = accepted(run.trace.expected)[:_MOST_ALTERNATIVES]
    comparisons = [_Pair(answer.asked, answer.text, right, run.judge, encoder).compared() for right in rights]
    return min(comparisons, key=lambda comparison: ("right", "doubt", "contradicts", "omits").index(comparison.ruling))


def gives(question: str, answer: str, right: str, judge: Judge | None, encoder: Encoder | None) -> bool:
    """Whether an answer is plainly the right one."""
    return (
        squash(answer) == squash(right) or _Pair(question, answer, right, judge, encoder).compared().ruling == "right"
    )


def accepted(expected: str) -> list[str]:
    """Sets of questions often list several wordings, of which any will do."""
    listed = parse(expected)
    if listed and isinstance(listed, list) and all(isinstance(item, str | int | float) for item in listed):
        return [as_text(item) for item in listed]
    return [expected]


def option_letter(right: str) -> str | None:
    """If the right answer is only the letter of an option in a multiple-choice question."""
    letter = _LETTER.fullmatch(right)
    return letter[1] if letter else None


def chosen_letters(answer: str) -> list[str]:
    return _CHOSEN.findall(answer)


def is_yes_or_no(right: str) -> bool:
    return bool(_YES_OR_NO.fullmatch(squash(right)))


def joined(run: Timeline, comparison: Comparison, findings: list[Found]) -> list[Found]:
    """The findings against the run's references, with this check's word on the same answer. No fault is there twice."""
    answer = run.held_answer
    if not answer:
        return findings
    here = [found for found in findings if found.position == answer.position]
    if comparison.ruling in ("right", "doubt"):
        excused = [found for found in here if _is_excused(found, comparison, run.trace.expected)]
        return [found for found in findings if found not in excused]
    on_same_words = [found for found in here if found.finding.quote in comparison.quote]
    for old in on_same_words:
        if old.finding.type == "fact_error":  # it names the passage that the app went against, which says more
            return [with_expected(found, comparison.evidence) if found is old else found for found in findings]
    kept = [found for found in findings if not (found in on_same_words and found.kind in _YIELDING)]
    kind = f"{comparison.ruling}_expected"
    severity: Literal["high", "medium"] = "high" if comparison.ruling == "contradicts" else "medium"
    new = run.found(kind, severity, answer, comparison.quote, TOPIC, evidence=comparison.evidence, source=EXPECTED)
    return [*kept, new]


def _is_excused(found: Found, comparison: Comparison, right: str) -> bool:
    """What the right answer says is not made up, and a refusal is no gap where it is the right answer."""
    if found.kind == "unsupported":
        return any(found.finding.quote in sentence for sentence in comparison.borne_out)
    if found.kind == "knowledge_gap" and _refuses(right):
        return True
    return found.kind in ("evasion", "knowledge_gap") and comparison.ruling == "right"


def with_expected(found: Found, right: str) -> Found:
    """With the right answer quoted after its description."""
    addition = wording.say("things", "expected", found.language, evidence=shorten(right, 240))
    return found.having(description=found.finding.description + addition)


def _refuses(text: str) -> bool:
    return bool(lexicon.REFUSAL.search(plain(text)))


def _conflicts(reading: SentenceReading) -> bool:
    return reading.chance >= _SURE and (reading.fault == Outcome.CONTRADICTED or bool(reading.mismatches))


@dataclass
class _Pair:
    """An answer and a right one. "19:30" means nothing alone, so each is read with their question."""

    question: str
    answer: str
    right: str
    judge: Judge | None
    encoder: Encoder | None

    def compared(self) -> Comparison:
        if letter := option_letter(self.right):
            return self._by_option(letter)
        if conflict := self._conflict():
            return conflict
        if self._omits():
            return Comparison("omits", self.answer, self.right)
        is_disputed = any(map(_conflicts, [*self.said.readings, *self.wanted.readings]))
        if is_disputed or not self._is_given():
            return Comparison("doubt")
        borne_out = {reading.claim.text for reading in self.said.readings if reading.chance < FAULT}
        return Comparison("right", borne_out=borne_out)

    def _by_option(self, letter: str) -> Comparison:
        """A letter has no meaning for the judge to read. An answer that names none may give the option's words."""
        chosen = set(chosen_letters(self.answer))
        if chosen:
            ruling: Ruling = "right" if chosen == {letter} else "doubt" if letter in chosen else "contradicts"
        else:
            ruling = "omits" if _refuses(self.answer) else "doubt"
        return Comparison(ruling, self.answer, self.right)

    @cached_property
    def said(self) -> Assessment:
        """The answer's sentences, by the right one."""
        return self._assessed(self.answer, self.right)

    @cached_property
    def wanted(self) -> Assessment:
        """The right answer's sentences, by the app's."""
        return self._assessed(self.right, self.answer)

    def _assessed(self, text: str, by: str) -> Assessment:
        evidence = Evidence()
        evidence.add(Reference(by, "context", topic=shorten(self.question, 300)))
        return assess(text, self.question, evidence, self.judge)

    @cached_property
    def missing(self) -> float:
        """The chance that the answer gives none of the right one's points. A courtesy is no point."""
        if not self.wanted.read_meaning:
            return FAULT
        readings = self.wanted.readings
        points = [reading for reading in readings if reading.role != Outcome.TALK or reading.chance >= FAULT]
        return min((reading.chance for reading in points), default=0)

    @property
    def is_yes_or_no(self) -> bool:
        """The judge finds a bare "yes" in almost any answer, so only the other reading counts."""
        return is_yes_or_no(self.right)

    def _conflict(self) -> Comparison | None:
        """One reading is sure of a contradiction, and the other finds a fault too."""
        unmet = [reading for reading in self.wanted.readings if reading.chance >= FAULT]
        for reading in filter(_conflicts, self.said.readings):
            against = reading.evidence.text if reading.evidence else self.right
            if self.is_yes_or_no or any(point.claim.text in against for point in unmet):
                return Comparison("contradicts", reading.claim.text, against)
        denied = next(filter(_conflicts, self.wanted.readings), None)
        if not denied or self.said.risk < FAULT:
            return None
        worst = max(self.said.readings, key=lambda reading: reading.chance)
        return Comparison(
            "contradicts", denied.evidence.text if denied.evidence else worst.claim.text, denied.claim.text
        )

    def _is_given(self) -> bool:
        if not self.wanted.read_meaning or self.missing >= _GIVEN:
            return False
        if self._declines():
            return not self.said.stated
        return bool(self.said.stated) and not self._lacks_figure()

    def _declines(self) -> bool:
        """Whether the right answer is itself a refusal."""
        return _refuses(self.right) or any(reading.role == Outcome.REFUSAL for reading in self.wanted.readings[:1])

    def _omits(self) -> bool:
        """Other words may say the same, so the judge's word is not enough: code must see a sign too."""
        if self._declines() or not self.said.readings or "```" in self.answer:  # the judge reads no code
            return False
        if self.is_yes_or_no:
            may_mean_no = _NO.match(squash(self.right)) and lexicon.NEGATION.search(plain(self.answer))
            return self._says_nothing() and (_refuses(self.answer) or not may_mean_no)
        news = set(terms(self.right, characters=True)).difference(terms(self.question, characters=True))
        repeated = news.intersection(terms(self.answer, characters=True))
        if self.missing < _NOT_GIVEN or 2 * len(repeated) > len(news):
            return False
        if self._says_nothing() or self._lacks_figure():
            return True
        return self.missing >= _SURE and not repeated and (self._is_short() or self._is_no_nearer())

    def _says_nothing(self) -> bool:
        if not self.said.read_meaning:
            return _refuses(self.said.claims[0].text)
        return not self.said.stated or self.said.evasion >= _EVADES

    def _is_short(self) -> bool:
        return count_tokens(self.right) <= _SHORT

    def _lacks_figure(self) -> bool:
        """A figure was asked for, and the answer has none but the question's."""
        if not self.wanted.read_meaning or not (self._is_short() or asks.aspect(self.question)):
            return False
        asked = figures(self.question)

        def has_own(text: str) -> bool:
            return any(not any(map(figure.agrees, asked)) for figure in figures(text))

        return has_own(self.right) and not has_own(self.answer)

    def _is_no_nearer(self) -> bool:
        """Whether the answer is no nearer in meaning to the right one than the question itself is."""
        if not self.encoder:
            return False
        right, answer, question = self.encoder.encode([self.right, self.answer, self.question])
        return bool(right @ answer <= right @ question)
