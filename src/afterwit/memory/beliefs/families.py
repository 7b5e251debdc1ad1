"""Words that name members of one family, such as two plans or two countries, as the pages themselves show.

Members take each other's place in lines that are otherwise alike, or label the rows, items or sections of one page.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product

from afterwit.memory.beliefs.page_index import Words, unfigured, words
from afterwit.memory.beliefs.pages import Page

_LABEL = re.compile(r"(?m)^(?:\| *|[-*] +\**)([^|:：\n]{1,25})[|:：]|^#{2,6} (.{1,25})$")
_ALIKE = 0.3  # the share of their words that two lines have in common
_NEXT = 12  # lines after each with which it is compared
_MOST_PAIRS = 100  # of words in which two lines differ


def are_siblings(one: Words, other: Words) -> bool:
    """Whether they are alike, and each has something of its own."""
    return bool(one - other and other - one) and len(one & other) >= _ALIKE * len(one | other)


class Families:
    def __init__(self, pages: Sequence[Page]) -> None:
        self._contrasts: dict[tuple[str, str], float] = {}
        for page in pages:
            for one, other in _parallels(page):
                self._note(one - other, other - one)

    def _note(self, one: Words, other: Words) -> None:
        if 0 < len(one) * len(other) <= _MOST_PAIRS:
            strength = 1 / math.sqrt(len(one) * len(other))
            for first, second in product(one, other):
                pair = (min(first, second), max(first, second))
                self._contrasts[pair] = max(self._contrasts.get(pair, 0), strength)

    def contrast(self, one: Words, other: Words) -> float:
        """From 0 to 1, how plainly a word of each names another member of one family."""
        return max((self._contrasts.get((min(pair), max(pair)), 0) for pair in product(one, other)), default=0)


def _parallels(page: Page) -> Iterator[tuple[Words, Words]]:
    clauses = [unfigured(clause) for sentence in page.sentences for clause in re.split("[;；]", sentence.text)]
    yield from (pair for pair in _nearby(clauses) if are_siblings(*pair))
    yield from _nearby([words(item or heading) for item, heading in _LABEL.findall(page.text)])


def _nearby(lines: list[Words]) -> Iterator[tuple[Words, Words]]:
    return ((line, later) for at, line in enumerate(lines, 1) for later in lines[at : at + _NEXT])
