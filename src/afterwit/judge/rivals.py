"""Which statements of a call's references cannot hold beside something that the owner has said."""

import math
from collections.abc import Sequence

from afterwit.judge import pairs, passes
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.judge.references import Statement, words
from afterwit.text import propositions
from afterwit.text.figures import figures
from afterwit.text.lexicon import is_question
from afterwit.text.propositions import Proposition
from afterwit.text.tokens import terms

_SHARED = 0.5  # of the words of the shorter
_LIKELY = 0.8
_MOST_READ = 2  # by the judge, since an app may be waiting


def contradicting(
    claim: str, topic: str, said: Sequence[Statement], judge: Judge | None, deadline: float | None = None
) -> list[Statement]:
    """By rules where the words are the same, and else by the judge. `topic` is what the claim answers."""
    says = propositions.read(claim)
    about = words(f"{topic} {claim}")
    certain = []
    shares = {}
    for statement in said:
        own = statement.words | (statement.under.words if statement.under else frozenset())
        share = len(about & own) / max(1, min(len(about), len(statement.words)))
        if share < _SHARED or statement.is_data or is_question(statement.text):
            continue
        other = propositions.read(statement.text)
        if relation := propositions.relate(says, other):
            certain += [statement] if relation == "changed" else []
        elif _may_differ(says, other) and statement.text.strip() != claim:
            shares[statement] = share
    if not judge:
        return certain
    likeliest = sorted(shares, key=shares.__getitem__, reverse=True)[:_MOST_READ]
    whole = claim if words(claim) else f"{topic} {claim}"
    relations = pairs.relations(judge, [(statement.text, whole) for statement in likeliest], deadline)
    return certain + [one for one, relation in zip(likeliest, relations, strict=True) if relation == "changed"]


def other_answer(
    answer: str, topic: str, said: Sequence[Statement], judge: Judge | None, deadline: float | None = None
) -> Statement | None:
    """The statement that seems to answer the `topic` otherwise. An owner's answer often shares no word with it.

    This is right only more often than not, so it is for a call that asks that very question.
    """
    in_topic = figures(topic)
    stated = [figure for figure in figures(answer) if not any(map(figure.agrees, in_topic))]
    about = set(terms(f"{topic} {answer}"))
    told = [one for one in said if not one.is_data and not is_question(one.text) and about & one.terms]
    closest = sorted(told, key=lambda one: -len(about & one.terms) / math.sqrt(3 + len(terms(one.text))))[:_MOST_READ]
    given = {one: figures(one.text) for one in said}
    if stated and any(stated[0].agrees(figure) for own in given.values() for figure in own):
        return None  # a passage bears it out
    kinds = {figure.kind for figure in stated}
    if revalued := next((one for one in closest if any(figure.kind in kinds for figure in given[one])), None):
        return revalued
    if not judge or not closest:
        return None
    [chance] = pairs.chances(judge, [passes.of_pair(closest[0].text, f"{topic} {answer}")], deadline)
    return closest[0] if chance[Outcome.CONTRADICTED] >= _LIKELY else None


def is_narrower(statement: Statement, asked: frozenset[str]) -> bool:
    """Whether its heading names one of the `asked` words, and so perhaps the very plan or region that is meant."""
    return bool(statement.under and statement.under.words & asked)


def _may_differ(one: Proposition, other: Proposition) -> bool:
    """Where both give figures, each must have one in the place of the other's."""
    mine = [value for value in one.values if not any(map(value.equals, other.values))]
    theirs = [value for value in other.values if not any(map(value.equals, one.values))]
    has_rival_figure = any(value.fits(rival) for value in mine for rival in theirs)
    is_open = has_rival_figure or one.negated != other.negated or not (one.values or other.values)
    return is_open and propositions.could_differ(one, other)
