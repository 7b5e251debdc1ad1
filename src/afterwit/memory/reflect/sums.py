"""The arithmetic that a question calls for, on the figures that its answer cites.

Among many figures, the sum or the difference of some two is almost any number.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import combinations, product

from afterwit.text import lexicon
from afterwit.text.figures import Figure, figures

_TOTAL = lexicon.either(
    r"totals?|together|altogether|in all|sum|combined|plus|add(?:s|ed)? up|both|overall|including|all in",
    "一共|总共|合计|总计|共计|加起来|加上|总[额价数和]|共[多几需要]",
)
_DIFFERENCE = lexicon.either(
    r"differences?|(?:much|many)(?: \w+)? (?:more|less|fewer|\w+er)|by how|minus|left|remain\w*|sav(?:e|es|ed|ing)"
    r"|chang(?:e|ed)|(?:in|de)crease[ds]?|r[io]sen?|drop(?:ped)?|gone (?:up|down)|compared?",
    "差|[多少贵快慢长短高低省涨降][了出]?(?:多少|几)|便宜|还剩|剩下|剩余|增加|减少|相比",
)
_ELAPSED = lexicon.either(
    r"ago|since|how old|age|between|elapsed|how long (?:has|have|had|did|was|until|after|before)"
    r"|how many (?:days|weeks|months|years) (?:has|have|had|did|was|until|after|before|passed|apart)",
    "多久[以之]?前|[天周月年][以之]?前|多大|几岁|多少年|几年|过了|距离?今|相隔|间隔|多久了",
)
_AMOUNT = lexicon.either(r"how (?:much|many|long)|costs?|pay|price|owe", "多少|多久|几")
_MOST_OPERANDS = 8
_PERIODS = (1, 7, 30.4, 365.25)  # in days


def called_for(question: str, quotes: Sequence[str], days: Collection[date]) -> set[float]:
    """`days` are today and those on which the quotes were said."""
    asked = [figure for figure in figures(question) if figure.written is not None]
    quoted = [figure for quote in quotes for figure in figures(quote)]
    cited = [figure for figure in quoted if figure.written is not None][:_MOST_OPERANDS]
    results: set[float] = set()
    if _TOTAL.search(question):
        results.update(sum(map(_amount, group)) for group in _alike([*cited, *asked], most=_MOST_OPERANDS))
    if _DIFFERENCE.search(question):
        results.update(abs(_amount(one) - _amount(other)) for one, other in _alike([*cited, *asked], most=2))
    if _AMOUNT.search(question):
        results.update(_applied(asked, cited))
    if _ELAPSED.search(question):
        results.update(_elapsed([*quoted, *figures(question)], days))
    return {round(result, 2) for result in results}


def _amount(figure: Figure) -> float:
    return figure.written or 0


def _alike(operands: list[Figure], most: int) -> Iterator[tuple[Figure, ...]]:
    """Days are never added to dollars."""
    operands = operands[: _MOST_OPERANDS + 2]
    groups = (group for size in range(2, most + 1) for group in combinations(operands, size))
    return (group for group in groups if len({figure.kind for figure in group}) == 1)


def _applied(asked: list[Figure], cited: list[Figure]) -> Iterator[float]:
    """A rate for the question's own count, or a share of its own amount."""
    for own, given in product(asked, cited):
        if "percent" in (own.kind, given.kind):
            share, whole = (own, given) if own.kind == "percent" else (given, own)
            part = _amount(whole) * _amount(share) / 100
            yield from (part, _amount(whole) - part, _amount(whole) + part)
        elif own.kind != given.kind or own.kind == "number":
            yield _amount(own) * _amount(given)


def _elapsed(given: list[Figure], days: Collection[date]) -> Iterator[float]:
    """In days, weeks, months and years."""
    dates = [figure.value for figure in given if figure.kind == "date" and figure.value[0]]
    whole = {date(year, month, 1).toordinal() + day - 1 for year, month, day in dates if month and day}
    for early, late in combinations(sorted(whole | {day.toordinal() for day in days}), 2):
        yield from (round((late - early) / size) for size in _PERIODS)
    bare = (figure.value for figure in given if figure.kind == "number" and 1000 <= figure.value <= 2100)
    years = {*bare, *(year for year, _, _ in dates), *(day.year for day in days)}
    yield from (late - early for early, late in combinations(sorted(years), 2))
