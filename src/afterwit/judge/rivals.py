"""Which statements of a call's references cannot hold beside something that the owner has said."""

from collections.abc import Sequence

from afterwit.judge import pairs
from afterwit.judge.model import Judge
from afterwit.judge.references import Statement, words
from afterwit.text import propositions
from afterwit.text.lexicon import is_question
from afterwit.text.propositions import Proposition

_SHARED = 0.5  # of the words of the shorter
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
