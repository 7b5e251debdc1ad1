"""Which statements of a call's references cannot hold beside something that the owner has said."""

import math
from collections.abc import Sequence
from typing import TypeVar

from afterwit.judge import comparer
from afterwit.judge.comparer import Said
from afterwit.judge.model import Judge
from afterwit.judge.references import Statement, words
from afterwit.text import propositions
from afterwit.text.lexicon import is_question
from afterwit.text.tokens import terms

T = TypeVar("T")

LIKELY, SURE = 0.75, 0.95  # the comparer's chances
_BEHIND = 0.05
_SHARED = 0.5  # of the words of the shorter
_MOST_READ = 3  # by the comparer, since an app may be waiting


def likeliest(chances: dict[T, float]) -> dict[T, float]:
    """Those that are likely to be wrong. Beside one that clearly is, a less likely one is mostly about another case."""
    least = min(SURE, max(LIKELY, max(chances.values(), default=0) - _BEHIND))
    return {one: chance for one, chance in chances.items() if chance >= least}


def plainly_contradicting(answer: Said, said: Sequence[Statement]) -> list[Statement]:
    """By rules, where the words are the same."""
    says = propositions.read(answer.text)
    alike = (statement for statement in said if _tells(statement) and shares_words(statement, answer))
    return [one for one in alike if propositions.relate(says, propositions.read(one.text)) == "changed"]


def chances(
    answer: Said, said: Sequence[Statement], model: Judge, deadline: float | None, *, is_asked: bool
) -> dict[Statement, float]:
    """That each of the closest few contradicts it.

    An answer often shares no word with the sentence that it corrects. That one is sought only if it `is_asked` for.
    """
    about = set(terms(" ".join(answer), characters=True))

    def closeness(statement: Statement) -> float:
        shown = set(terms(" ".join(_in_setting(statement)), characters=True))
        return (len(about & statement.terms) + len(about & shown)) / math.sqrt(3 + len(statement.terms))

    headings = {one.under for one in said if one.under and not one.under.text.endswith((".", "。"))}
    told = [one for one in said if _tells(one) and one not in headings and one.text.strip() != answer.text]
    closest = sorted((one for one in told if is_asked or shares_words(one, answer)), key=closeness)[-_MOST_READ:]
    read = comparer.against(model, [(_in_setting(statement), answer) for statement in reversed(closest)], deadline)
    return dict(zip(reversed(closest), read, strict=True))


def _tells(statement: Statement) -> bool:
    return not (statement.is_data or is_question(statement.text))


def shares_words(statement: Statement, answer: Said) -> bool:
    about = words(" ".join(answer))
    own = statement.words | (statement.under.words if statement.under else frozenset())
    return len(about & own) >= _SHARED * max(1, min(len(about), len(statement.words)))


def _in_setting(statement: Statement) -> Said:
    above, headings = statement.under, []
    while above:
        headings.append(above.text)
        above = above.under
    return Said(" > ".join(reversed(headings)), statement.text)


def is_narrower(statement: Statement, asked: frozenset[str]) -> bool:
    """Whether its heading names one of the `asked` words, and so perhaps the very plan or region that is meant."""
    return bool(statement.under and statement.under.words & asked)
