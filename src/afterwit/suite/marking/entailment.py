"""How far each piece of one text follows from another, as the judge's own odds.

The gate's chances are fitted to let a sound draft through. Marking has its own fit, so it takes the odds as they are.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from afterwit.judge import figures
from afterwit.judge.claims import Claim, claims
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge, Logits
from afterwit.judge.outcomes import EVASION, Outcome
from afterwit.judge.passes import PassInput
from afterwit.judge.references import Reference
from afterwit.suite.marking.spoken import in_digits
from afterwit.text import lexicon
from afterwit.text.tokens import terms
from afterwit.text.unicode import shorten

_FENCE = re.compile(r"```(?:\w+$)?", re.MULTILINE)
_ROOM = 300  # tokens of the other text, for each pass
_TOPIC = 200  # characters of the question


@dataclass(eq=False)
class Piece:
    """A sentence or a clause. `whole` are the logits of the pass that it was read in."""

    claim: Claim
    own: Logits
    whole: Logits

    def odds(self, *outcomes: Outcome) -> float:
        return _odds(self.own, outcomes)

    def whole_odds(self, *outcomes: Outcome) -> float:
        return _odds(self.whole, outcomes)

    @property
    def evasion(self) -> float:
        return float(self.whole[EVASION])


def _odds(logits: Logits, outcomes: tuple[Outcome, ...]) -> float:
    others = [outcome for outcome in Outcome if outcome not in outcomes]
    return float(np.logaddexp.reduce(logits[list(outcomes)]) - np.logaddexp.reduce(logits[others]))


def read(judge: Judge, pieces: list[Claim], by: str, question: str, *, as_reply: bool = False) -> list[Piece]:
    """ "19:30" means nothing alone, so `by` is read under the question. `as_reply` also asks whether they answer it."""
    evidence = Evidence()
    if by:
        evidence.add(Reference(in_digits(by), "context", topic=shorten(question, _TOPIC)))
    asked = question if as_reply else ""
    originals = {Claim(piece.start, in_digits(piece.text)): piece for piece in pieces}
    shown = list(originals)
    checked = figures.check(shown, asked, evidence, ()) if evidence.trusted else []
    case = PassInput(shown, asked, evidence, checked, judge.tokens.size)
    windows = case.windows(shown)
    passes = judge.read([case.written(window, case.shown(window, _ROOM)) for window in windows])
    return [
        Piece(originals[claim], own, logits[0])
        for window, logits in zip(windows, passes, strict=True)
        if logits is not None
        for claim, own in zip(window, logits[1:], strict=True)
    ]


def sentences(text: str) -> list[Claim]:
    """With its code, which may be the whole answer."""
    return claims(_FENCE.sub(lambda fence: " " * len(fence[0]), text))


def clauses(text: str) -> list[Claim]:
    """Its sentences, cut after each clause and before each condition."""
    return [clause for sentence in sentences(text) for clause in _clauses(sentence)]


def _clauses(sentence: Claim) -> list[Claim]:
    cuts = [0]
    for match in lexicon.PART_START.finditer(sentence.plain):
        is_in_figure = any(figure.start < match.end() < figure.end for figure in sentence.figures)
        before, after = sentence.text[cuts[-1] : match.end()], sentence.text[match.end() :]
        if terms(before) and terms(after) and not is_in_figure:
            cuts.append(match.end())
    spans = pairwise([*cuts, len(sentence.text)])
    return [Claim(sentence.start + start, sentence.text[start:end].rstrip()) for start, end in spans]
