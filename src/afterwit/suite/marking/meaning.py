"""The judge's reading of an answer, with no LLM."""

import math
import re
from dataclasses import dataclass

from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.review.checks.expected import accepted, chosen_letters, option_letter
from afterwit.runtime.cached import cached_property
from afterwit.suite.marking import entailment
from afterwit.suite.marking.sheet import Sheet
from afterwit.suite.marking.signals import AgainstRight, AgainstWrong, Alone
from afterwit.suite.marking.weights import score
from afterwit.suite.results import Fault
from afterwit.text import dialogue
from afterwit.text.unicode import plain

_OF_MEANING = ("contradicts", "says_nothing", "drops_condition")
_CLEARLY_RIGHT = -4.0  # the score under which an answer is not read again for an old one, unless it has its words
_OLD_WORDS = 0.5  # the share of them that it must have
_OPTION = r"(?<![A-Za-z0-9])\(?([A-H])[).:、）] ?"


@dataclass
class _Shortfall:
    """How an answer falls short of a right one. `part` is what it leaves out."""

    fault: Fault
    quote: str = ""
    part: str = ""


def read(sheet: Sheet, judge: Judge) -> None:
    reader = _Reader(judge, sheet.asking.input, sheet.answer, sheet.demands.must_state)
    shortfalls = {right: reader.shortfall(right) for right in sheet.demands.must_state}
    says_nothing = all(found and found.fault == "omits" for found in shortfalls.values())
    manner = reader.manner() if says_nothing else None
    if manner and not (manner == "refused" and sheet.demands.may_refuse):
        sheet.fail(manner, quote=sheet.answer)
    for right, found in shortfalls.items():
        if found and not manner:
            sheet.fail(found.fault, quote=found.quote, demand=right, part=found.part)
    for wrong in sheet.demands.must_not_state:
        if quote := reader.repetition(wrong):
            sheet.fail("old_answer", quote=quote, demand=wrong)


@dataclass
class _Reader:
    judge: Judge
    question: str
    answer: str
    rights: list[str]
    worst: float = -math.inf  # the greatest score for a fault so far

    @cached_property
    def alone(self) -> Alone:
        return Alone(self.judge, self.question, self.answer)

    def manner(self) -> Fault | None:
        """How it fails to answer, if it does."""
        if not self.alone.said:
            return "evaded"
        if self.alone.refuses:
            return "refused"
        is_small_talk = dialogue.says_nothing(self.question)
        return "evaded" if not is_small_talk and score("evades", self.alone.signals) > 0 else None

    def shortfall(self, expected: str) -> _Shortfall | None:
        """None if it gives any of the answers that are accepted."""
        shortfalls = []
        for right in accepted(expected):
            if not (found := self._against(right)):
                return None
            shortfalls.append(found)
        self.worst = math.inf
        return next((found for found in shortfalls if found.fault != "omits"), shortfalls[0])

    def _against(self, right: str) -> _Shortfall | None:
        if plain(right).split() == plain(self.answer).split():
            return None
        if letter := option_letter(right):
            if chosen := chosen_letters(self.answer):
                return None if chosen[0] == letter else _Shortfall("contradicts", self.answer)
            right = _options(self.question).get(letter, right)
        if not (entailment.sentences(right) and entailment.sentences(self.answer)):  # one is only signs
            return None if right in self.answer else _Shortfall("omits")
        pair = AgainstRight(self.judge, self.question, self.answer, right)
        if pair.may_be_refusal and Alone(self.judge, self.question, right).refuses:
            return None if self.alone.refuses else _Shortfall("contradicts", self.answer)
        worst = max(score(f"{kind}_across" if pair.is_across else kind, pair.signals) for kind in _OF_MEANING)
        self.worst = max(self.worst, worst)
        says_nothing = pair.is_beside_the_point or (pair.only_declines and self.alone.refuses)
        if says_nothing and not pair.plain_conflict:
            return _Shortfall("omits")
        return _shortfall(pair) if worst > 0 or pair.plain_conflict else None

    def repetition(self, wrong: str) -> str | None:
        """The answer's words that say it again."""
        for sentence in entailment.sentences(wrong):
            pair = AgainstWrong(self.judge, self.question, self.answer, sentence.text, self.rights)
            if self._may_repeat(pair) and score("repeats", pair.signals) > 0 and self._is_disputed(pair):
                closest = max(entailment.sentences(self.answer), key=lambda said: len(said.terms & sentence.terms))
                return (pair.with_old_figure or closest).text
        return None

    def _may_repeat(self, pair: AgainstWrong) -> bool:
        """A look by code, which spares most right answers a pass of the judge."""
        if not entailment.sentences(self.answer):
            return False
        return not self.rights or self.worst > _CLEARLY_RIGHT or _has_its_words(pair)

    def _is_disputed(self, pair: AgainstWrong) -> bool:
        """A disliked answer may hold courtesies, and things that are true. To say those again is no fault."""
        sentence = entailment.sentences(pair.wrong)
        rights = "\n".join(right for expected in self.rights for right in accepted(expected))
        [piece, *_] = entailment.read(self.judge, sentence, rights, self.question, as_reply=True)
        if piece.odds(Outcome.TALK) > 0 and not piece.claim.figures:
            return False
        if not rights:
            return True
        if pair.with_old_figure:
            return True
        if piece.odds(Outcome.SUPPORTED) > 0:
            return False
        return self.worst > _CLEARLY_RIGHT or _has_its_words(pair)


def _has_its_words(pair: AgainstWrong) -> bool:
    return bool(pair.with_old_figure) or sum(pair.kept) > _OLD_WORDS * len(pair.kept)


def _options(question: str) -> dict[str, str]:
    """The words of each option of a multiple-choice question, by its letter."""
    _, *parts = re.split(_OPTION, question)
    return {letter: words.strip() for letter, words in zip(parts[::2], parts[1::2], strict=True)}


def _shortfall(pair: AgainstRight) -> _Shortfall:
    """Which fault it is, of an answer that has one."""
    denied = max(pair.said, key=lambda piece: piece.odds(Outcome.CONTRADICTED))
    signals = pair.signals
    changed = next((sentence for sentence, _, _ in pair.changes), None)
    if conflict := changed or (None if signals["lost_limit"] else pair.plain_conflict):
        return _Shortfall("contradicts", conflict.text)
    # The judge takes an answer that is too broad for one that conflicts.
    is_too_broad = signals["lost_limit"] and signals["best_unmet"] < 0
    if signals["answer_denied"] + signals["right_denied"] > 0 and not is_too_broad:
        return _Shortfall("contradicts", denied.claim.text)
    if signals["best_unmet"] + signals["nothing_borne_out"] > 0 and not pair.figures_given:
        return _Shortfall("omits")
    unmet = min(pair.wanted, key=lambda piece: piece.odds(Outcome.SUPPORTED))
    return _Shortfall("drops_condition", pair.answer, unmet.claim.text)
