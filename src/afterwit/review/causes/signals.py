"""What code, the encoder and the judge each make of a case's excerpts. No one of them can tell a cause alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from afterwit.judge import figures as judged_figures
from afterwit.judge.claims import Claim, claims
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge, Logits
from afterwit.judge.outcomes import Outcome
from afterwit.judge.passes import PassInput
from afterwit.judge.references import Reference
from afterwit.models.encoder import Encoder
from afterwit.review.causes.case import Case
from afterwit.review.causes.excerpts import Excerpt
from afterwit.runtime.cached import cached_property
from afterwit.text import asks, lexicon
from afterwit.text.figures import Figure, figures
from afterwit.text.sentences import Offsets, passages, sentences
from afterwit.text.tokens import terms
from afterwit.text.unicode import language, plain

Signals = dict[str, float]

MOST_ODDS = 6.0
_JUDGED = 2  # of the excerpts that were given, and of the others
_ROOM = 200  # tokens of evidence in a pass
_UNKNOWN = 0.99  # the rarity of a term that no page has
_FIGURE = 0.25  # what an agreeing figure adds to a sentence's share of the words


@dataclass
class Reading:
    """One excerpt, against its case."""

    case: Case
    excerpt: Excerpt
    judge: Judge
    encoder: Encoder | None

    @cached_property
    def _sentences(self) -> dict[Offsets, set[str]]:
        """Each with its terms and those of what it stands under. A title or a question answers nothing itself."""
        text, topic = self.excerpt.text, self.excerpt.topic
        told, lead = {}, ""
        for start, end in sentences(text):
            sentence = text[start:end]
            if sentence in topic or sentence.rstrip("*_ ").endswith(("?", "？")) or _is_heading(text, start, end):
                lead = sentence
            else:
                told[start, end] = set(terms(f"{topic} {lead} {sentence}", characters=True))
        return told or {(0, len(text)): set(terms(f"{topic} {text}", characters=True))}

    def share(self, text: str) -> float:
        """Of a text's words, in the one sentence that has most of them."""
        wanted = terms(text, characters=True)
        return max(self.case.covered(wanted, held) for held in self._sentences.values())

    def closest(self, said: str) -> tuple[float, Offsets]:
        """The sentence that is likeliest to answer the question in these words, with its score."""
        wanted = terms(f"{self.case.question} {said}", characters=True)
        stated = _figures_of(said, self.case.question)

        def score(span: Offsets) -> float:
            sentence = self.excerpt.text[slice(*span)]
            has_figure = any(figure.agrees(own) for figure in stated for own in figures(sentence))
            return self.case.covered(wanted, self._sentences[span]) + _FIGURE * has_figure

        best = max(self._sentences, key=score)
        return score(best), best

    @cached_property
    def _stretch(self) -> str:
        """The part of it that bears on the question, since the encoder reads only the start of a long text."""
        text = self.excerpt.text
        _, (at, _) = self.closest(self.case.right)
        start, end = next((span for span in passages(text) if span[1] > at), (0, len(text)))
        return f"{self.excerpt.topic} {text[start:end]}".strip()

    def _likeness(self, text: str) -> tuple[float, float]:
        """In words and in meaning. Each stands in for the other, across languages or with no encoder."""
        in_words = self.share(text)
        if not self.encoder:
            return in_words, in_words
        one, other = self.encoder.encode([text, self._stretch])
        cosine = float(one @ other)
        return in_words if language(text) == language(self._stretch) else max(in_words, cosine**2), cosine

    @cached_property
    def of_question(self) -> Signals:
        """Whether it is about what was asked."""
        in_words, in_meaning = self._likeness(self.case.question)
        return {"words": in_words, "meaning": in_meaning, "subject": self.share(asks.subject(self.case.question))}

    @cached_property
    def nearness(self) -> tuple[float, float]:
        return self._likeness(self.case.sought)

    @cached_property
    def of_right(self) -> Signals:
        """Whether it holds the right answer."""
        case = self.case
        stated, own = _figures_of(case.right, f"{case.question} {case.answer}"), figures(self.excerpt.text)
        agreeing = [any(map(figure.agrees, own)) for figure in stated]
        whole = _read(self.judge, case.right, case.question, [self.excerpt])[0]
        return {
            "words": self.nearness[0],
            "meaning": self.nearness[1],
            "figures": sum(agreeing) / max(1, len(agreeing)),
            "lacks_figures": bool(agreeing) and not any(agreeing),
            "supported": _odds(whole, Outcome.SUPPORTED),
            "contradicted": _odds(whole, Outcome.CONTRADICTED),
        }


class Readings:
    def __init__(self, case: Case, judge: Judge, encoder: Encoder | None) -> None:
        self.case, self._judge = case, judge
        self.given = [Reading(case, excerpt, judge, encoder) for excerpt in case.given]
        self.others = [Reading(case, excerpt, judge, encoder) for excerpt in case.others]

    @cached_property
    def judged_given(self) -> list[Reading]:
        """Those that are worth a pass of the judge's."""
        return sorted(self.given, key=lambda reading: -sum(reading.nearness))[:_JUDGED]

    @property
    def judged_others(self) -> list[Reading]:
        return self.others[:_JUDGED]

    @cached_property
    def of_answer(self) -> Signals:
        """Whether it keeps to what was given. A refusal neither does nor goes against it."""
        case = self.case
        whole, *own = _read(self._judge, case.answer, case.question, [reading.excerpt for reading in self.given])
        is_refusal = any(_odds(logits, Outcome.REFUSAL) > 0 for logits in own[:2])
        refuses = is_refusal or bool(lexicon.REFUSAL.search(plain(case.answer)))
        asked = terms(case.question, characters=True)
        return {
            "refuses": refuses,
            "supported": -MOST_ODDS if refuses else _odds(whole, Outcome.SUPPORTED),
            "all_supported": min(_odds(logits, Outcome.SUPPORTED) for logits in own),
            "contradicted": 0 if refuses else _odds(whole, Outcome.CONTRADICTED),
            "repeats": max((reading.share(f"{case.question} {case.answer}") for reading in self.given), default=0),
            "unheard_of": case.covered(asked, (term for term in asked if case.rarity.get(term, 1) > _UNKNOWN)),
            "tells_of_change": bool(lexicon.CHANGE.search(plain(case.right))),
        }


def _is_heading(text: str, start: int, end: int) -> bool:
    """A page's passage starts after the mark of its heading, which then shows only by the blank line below it."""
    is_bare_start = start == 0 and text[end : end + 2] == "\n\n" and text[end - 1].isalnum()
    return is_bare_start or text[:start].endswith("# ")


def _figures_of(text: str, beside: str) -> list[Figure]:
    """Those that are its own news."""
    known = figures(beside)
    return [figure for figure in figures(text) if not any(map(figure.agrees, known))]


def _read(judge: Judge, reply: str, question: str, excerpts: Sequence[Excerpt]) -> Logits:
    """One pass: the logits of a reply's start as a whole, and then of each of its sentences."""
    evidence = Evidence()
    for excerpt in excerpts:
        evidence.add(Reference(excerpt.text, "context", topic=excerpt.topic))
    told = claims(reply) or [Claim(0, reply)]
    checked = judged_figures.check(told, question, evidence) if evidence.trusted else []
    shown = PassInput(told, question, evidence, checked, judge.tokens.size)
    window = shown.windows(told)[0]
    [logits] = judge.read([shown.written(window, shown.shown(window, _ROOM))])
    assert logits is not None  # it has no deadline
    return logits


def _odds(logits: Logits, outcome: Outcome) -> float:
    others = np.logaddexp.reduce(logits[[other for other in Outcome if other != outcome]])
    return float(np.clip(logits[outcome] - others, -MOST_ODDS, MOST_ODDS))
