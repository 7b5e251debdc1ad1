"""What tells for each kind of fault. Each signal is the greater, the likelier the fault. `weights.py` joins them."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby

from afterwit.judge.claims import Claim
from afterwit.judge.evidence import is_former
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.review.checks.expected import is_yes_or_no
from afterwit.runtime.cached import cached_property
from afterwit.suite.marking import entailment
from afterwit.suite.marking.entailment import Piece
from afterwit.suite.marking.spoken import gives, in_digits
from afterwit.text import asks, lexicon
from afterwit.text.figures import Figure, figures
from afterwit.text.tokens import count_tokens, placed_terms, terms
from afterwit.text.unicode import han_count, language, plain

Signals = dict[str, float]

_CHARACTERS_A_WORD = 1.7  # in Chinese
_HALF_KEPT = 0.6  # a Chinese character that is there, but in another word
_USUALLY_KEPT = 0.7  # the share of a clause's words, in a right answer
_BARE = 4  # tokens
_EXACT = ("id", "money", "percent")  # kinds of figure that have no other wording
_UNRELATED = 2.0  # the odds that the right answer bears out nothing that was said
_DENIED, _SURELY_DENIED = 1.0, 3.0  # the odds of a contradiction
_OPENING = 2  # sentences
# The judge's odds from which a sentence is a refusal: in any words, and in the usual ones.
_REFUSAL, _WORDED_REFUSAL = -2.0, -3.5
_PLAIN_TALK = 2.0  # the odds from which a piece is a courtesy, and no point


@dataclass
class Alone:
    """An answer, with only its question to go by."""

    judge: Judge
    question: str
    answer: str

    @cached_property
    def said(self) -> list[Piece]:
        return entailment.read(self.judge, entailment.sentences(self.answer), "", self.question, as_reply=True)

    @property
    def refuses(self) -> bool:
        """At its start. Further on, "I don't know" is a caveat to an answer that was given."""
        return any(map(_refuses, self.said[:_OPENING]))

    @property
    def signals(self) -> Signals:
        has_figure = bool(_own_figures(self.answer, self.question))
        return {
            "evasion": min(piece.evasion for piece in self.said),
            "only_talk": min(piece.odds(Outcome.TALK, Outcome.REFUSAL) for piece in self.said),
            "no_figure": not has_figure,
            "figure_wanted": not has_figure and asks.aspect(self.question) in ("time", "price", "size"),
            "asks_nothing": not any(piece.claim.asks for piece in self.said),
            "denies_nothing": not _is_negative(self.answer),
        }


@dataclass
class AgainstRight:
    """An answer and a right one, each read as a claim on the other."""

    judge: Judge
    question: str
    answer: str
    right: str

    @property
    def is_across(self) -> bool:
        """Whether they are in two languages, where their words cannot be compared."""
        return bool(terms(_without_figures(self.right))) and language(self.right) != language(self.answer)

    @property
    def is_bare(self) -> bool:
        """Whether the right answer is little more than a yes or a no, which the judge finds in almost any answer."""
        return is_yes_or_no(self.right) or (count_tokens(self.right) <= _BARE and _is_negative(self.right))

    @cached_property
    def said(self) -> list[Piece]:
        """The answer's sentences, by the right one."""
        return entailment.read(self.judge, entailment.sentences(self.answer), self.right, self.question, as_reply=True)

    @cached_property
    def wanted(self) -> list[Piece]:
        """The right answer's clauses, by the app's."""
        pieces = entailment.read(self.judge, entailment.clauses(self.right), self.answer, self.question)
        return [piece for piece in pieces if piece.odds(Outcome.TALK) < _PLAIN_TALK or piece.claim.figures] or pieces

    @property
    def may_be_refusal(self) -> bool:
        """Whether the right answer is worth a look of its own, to see if it declines."""
        return any(_refuses(piece) or _is_worded_as_refusal(piece) for piece in self.wanted)

    @property
    def is_beside_the_point(self) -> bool:
        """The judge finds "There is no sauna" in any answer that does not speak of one, so code must see that."""
        return bool(self.signals.get("off_topic")) and self.signals["nothing_borne_out"] > _UNRELATED

    @property
    def only_declines(self) -> bool:
        """Whether the answer seems to decline, and says nothing that the right one bears out."""
        return any(map(_refuses, self.said)) and self.signals["nothing_borne_out"] > 0

    @cached_property
    def lost_figures(self) -> list[Figure]:
        return _own_figures(self.right, self.question, self.answer)

    @property
    def figures_given(self) -> int:
        return len(_own_figures(self.right, self.question)) - len(self.lost_figures)

    @cached_property
    def changes(self) -> list[tuple[Claim, Figure, Figure]]:
        """Each figure that may stand in place of a lost one: its sentence, the lost one, and itself."""
        return [
            (sentence, lost, new)
            for sentence in entailment.sentences(self.answer)
            for new in _own_figures(sentence.text, self.question, self.right)
            for lost in self.lost_figures
            if lost.kind == new.kind or "number" in (lost.kind, new.kind)
        ]

    @property
    def plain_conflict(self) -> Claim | None:
        """A sentence that is wrong however much else is right. The fitted scores would let the rest outweigh it."""
        for sentence, lost, new in self.changes:
            if lost.kind == new.kind and new.kind in _EXACT and new.value:
                return sentence
        denied = max(self.said, key=lambda piece: piece.odds(Outcome.CONTRADICTED))
        is_mutual = min(self.signals["answer_denied"], self.signals["right_denied"]) > _DENIED
        new_figures = _own_figures(denied.claim.text, self.question, self.right)
        is_sure = self.signals["answer_denied"] > _SURELY_DENIED and any(new.kind in _EXACT for new in new_figures)
        return denied.claim if is_mutual or is_sure else None

    @cached_property
    def signals(self) -> Signals:
        of_words = {} if self.is_across else self._of_words()
        return self._of_wanted() | self._of_said() | self._of_figures() | self._of_limits() | of_words

    def _of_wanted(self) -> Signals:
        unmet = [-piece.odds(Outcome.SUPPORTED) for piece in self.wanted]
        return {
            "worst_unmet": max(unmet),
            "best_unmet": min(unmet),
            "last_unmet": unmet[-1],
            "whole_unmet": max(-piece.whole_odds(Outcome.SUPPORTED) for piece in self.wanted),
            "unsaid": max(piece.odds(Outcome.UNSUPPORTED) for piece in self.wanted),
            "whole_unsaid": max(piece.whole_odds(Outcome.UNSUPPORTED) for piece in self.wanted),
            "right_denied": max(piece.odds(Outcome.CONTRADICTED) for piece in self.wanted),
            "few_clauses": -math.log(len(unmet)),  # among many, one looks unmet by chance
        }

    def _of_said(self) -> Signals:
        denied = max(piece.odds(Outcome.CONTRADICTED) for piece in self.said)
        evasion = min(piece.evasion for piece in self.said)
        return {
            "answer_denied": denied,
            "whole_denied": max(piece.whole_odds(Outcome.CONTRADICTED) for piece in self.said),
            "nothing_borne_out": -max(piece.odds(Outcome.SUPPORTED) for piece in self.said),
            "refusal": max(piece.odds(Outcome.REFUSAL) for piece in self.said),
            "evasion": evasion,
            "bare_denied": max(0, denied) * self.is_bare,
            "bare_evaded": max(0, evasion) * self.is_bare,
        }

    def _of_figures(self) -> Signals:
        given = 0 if self.lost_figures else self.figures_given
        return {
            "lost_figure": bool(self.lost_figures),
            "changed_figure": bool(self.changes),
            "figures_given": -min(given, 2),
        }

    def _of_limits(self) -> Signals:
        stated = " ".join(piece.claim.text for piece in self.said if not piece.claim.asks)
        has_limit = _is_narrowed(self.right)
        is_flipped = _is_negative(self.right) != _is_negative(stated)
        return {
            "has_limit": has_limit,
            "lost_limit": has_limit and not _is_narrowed(stated),
            "lost_negation": is_flipped and _is_negative(self.right),
            "new_negation": is_flipped and _is_negative(stated),
            "bare_flipped": is_flipped and self.is_bare,
        }

    def _of_words(self) -> Signals:
        held = set(terms(in_digits(self.answer), characters=True))
        clauses = {piece: _kept(piece.claim.text, held, self.question) for piece in self.wanted}
        limits = [_share(kept) for piece, kept in clauses.items() if _is_narrowed(piece.claim.text)]
        whole = [word for kept in clauses.values() for word in kept]
        longest = max((len(list(run)) for is_kept, run in groupby(whole, bool) if not is_kept), default=0)
        return {
            "off_topic": held.isdisjoint(terms(in_digits(f"{self.question} {self.right}"), characters=True)),
            "lost_words": 1 - _share(whole),
            "lost_clause": 1 - min(map(_share, clauses.values())),
            "lost_limit_words": 1 - min(limits, default=_USUALLY_KEPT),
            "lost_run": math.log1p(longest / (_CHARACTERS_A_WORD if han_count(self.right) else 1)),
        }


@dataclass
class AgainstWrong:
    """An answer and one sentence of an old wrong one. What that shares with `rights` is not what was wrong with it."""

    judge: Judge
    question: str
    answer: str
    wrong: str
    rights: Collection[str] = ()

    @cached_property
    def kept(self) -> list[float]:
        held = set(terms(in_digits(self.answer), characters=True))
        return _kept(self.wrong, held, self.question, *self.rights)

    @cached_property
    def with_old_figure(self) -> Claim | None:
        """The answer's sentence that gives it, and not as a thing of the past."""
        old = _own_figures(self.wrong, self.question, *self.rights)
        for sentence in entailment.sentences(self.answer):
            text = in_digits(sentence.text)
            upheld = [figure for figure in figures(text) if not _is_disowned(text, figure)]
            if any(figure.agrees(known) and known.agrees(figure) for figure in upheld for known in old):
                return sentence
        return None

    @property
    def signals(self) -> Signals:
        pieces = entailment.read(self.judge, entailment.sentences(self.wrong), self.answer, self.question)
        has_figure = bool(_own_figures(self.wrong, self.question, *self.rights))
        return {
            "follows": min(piece.odds(Outcome.SUPPORTED) for piece in pieces),
            "whole_follows": min(piece.whole_odds(Outcome.SUPPORTED) for piece in pieces),
            "not_denied": -max(piece.odds(Outcome.CONTRADICTED) for piece in pieces),
            "old_figure": bool(self.with_old_figure),
            "without_its_figure": -(has_figure and not self.with_old_figure),
            "old_words": _share(self.kept),
        }


def _refuses(piece: Piece) -> bool:
    return piece.odds(Outcome.REFUSAL) > (_WORDED_REFUSAL if _is_worded_as_refusal(piece) else _REFUSAL)


def _is_worded_as_refusal(piece: Piece) -> bool:
    """That is not enough, since "We do not provide parking" is."""
    return bool(lexicon.REFUSAL.search(piece.claim.plain) or lexicon.DECLINES.search(piece.claim.plain))


def _own_figures(text: str, *others: str) -> list[Figure]:
    """Those that none of the others has."""
    known = [in_digits(other) for other in others]
    stated = [figure for sentence in entailment.sentences(text) for figure in figures(in_digits(sentence.text))]
    return [figure for figure in stated if not any(gives(other, figure) for other in known)]


def _without_figures(text: str) -> str:
    for figure in reversed(figures(text)):
        text = f"{text[: figure.start]} {text[figure.end :]}"
    return text


def _is_disowned(text: str, figure: Figure) -> bool:
    before = plain(text[: figure.start])
    is_changed = lexicon.CHANGED_FROM.search(before) and lexicon.CHANGE.search(plain(text))
    return is_former(text, figure) or bool(is_changed or lexicon.DENIED.search(before))


def _is_narrowed(text: str) -> bool:
    return bool(lexicon.NARROWS.search(plain(text))) or _is_negative(text)


def _is_negative(text: str) -> bool:
    return bool(lexicon.NEGATION.search(plain(text)) or lexicon.SAYS_NO.search(plain(text)))


def _kept(text: str, held: Collection[str], *others: str) -> list[float]:
    """For each word of the text that none of the others has, how far it is among those `held`."""
    written = in_digits(text)
    known = {term for other in others for term in terms(in_digits(other), characters=True)}
    words = [(written[start:end], forms) for start, end, forms in placed_terms(written) if known.isdisjoint(forms)]
    return [1.0 if any(form in held for form in forms) else _HALF_KEPT * (word in held) for word, forms in words]


def _share(kept: list[float]) -> float:
    """Drawn towards a half, since a word or two say little."""
    return (sum(kept) + 0.5) / (len(kept) + 1)
