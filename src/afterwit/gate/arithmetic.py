"""Whether a figure follows from given ones. The more digits it has, the longer a sum is believed."""

from collections.abc import Sequence
from itertools import combinations

from afterwit.text.figures import Figure

_LONGEST_COLUMN = 10
_LONGEST_CHOICE = 25
_MOST_OPERANDS = 14


def follows(figure: Figure, operands: Sequence[Figure], columns: Sequence[list[float]]) -> bool:
    """`operands` are the figures in view, nearest first."""
    if figure.written is None:
        return False
    slack = 0.5001 * 10.0**-figure.decimals if figure.decimals else 1e-6
    same_kind = (each for each in operands if each.written is not None and each.kind in (figure.kind, "number"))
    size = figure.value / figure.written if figure.written else 1
    alike = [each.value / size if each.kind == figure.kind else each.value for each in same_kind]
    values = list(dict.fromkeys(alike))[:_MOST_OPERANDS]
    results = _signed_sums(values, terms=6 if figure.decimals >= 2 else 3)
    results += [value * 2 for value in values if alike.count(value) > 1]
    results += _products(figure, values, operands)
    results += [total for column in columns for total in _subtotals(column, figure.decimals >= 2)]
    if figure.decimals >= 2:  # what one option costs over another
        results += [a - b for column in columns if len(column) <= _LONGEST_CHOICE for a, b in combinations(column, 2)]
    return any(abs(abs(result) - figure.written) <= slack for result in results)


def _signed_sums(values: list[float], terms: int) -> list[float]:
    # Long sums only over the nearest values: over many, they would reach any amount by chance.
    results = [a + sign * b for a, b in combinations(values, 2) for sign in (1, -1)]
    for count, among in ((3, 10), (4, 9), (5, 7), (6, 6))[: terms - 2]:
        for first, *rest in combinations(values[:among], count):
            sums = [first]
            for value in rest:
                sums = [total + sign * value for total in sums for sign in (1, -1)]
            results += sums
    return results


def _products(figure: Figure, values: list[float], operands: Sequence[Figure]) -> list[float]:
    factors = []
    for each in operands[:_MOST_OPERANDS]:
        if each.kind == "percent":
            factors += [each.value / 100, 1 - each.value / 100, 1 + each.value / 100]
        elif each.kind == "discount":
            factors.append(each.value / (10 if each.value < 10 else 100))
        elif each.written and each.written < 100 and (each.kind != figure.kind or each.kind == "number"):
            factors.append(each.written)
    return [value * factor for value in values for factor in factors]


def _subtotals(column: list[float], any_subset: bool) -> list[float]:
    if not any_subset or len(column) > _LONGEST_COLUMN:
        return [sum(column)]
    sums = [0.0]
    for value in column:
        sums += [total + value for total in sums]
    return sums
