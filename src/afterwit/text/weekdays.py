"""The days of the week that a text names."""

import re
from collections.abc import Iterator
from itertools import pairwise

from afterwit.text import lexicon

_RANGE = re.compile(r"(?i) ?(?:-|–|—|~|to|through|until|到|至) ?")


def named(text: str) -> Iterator[tuple[int, int, int]]:
    """Where each starts and ends, and its number. Monday is 1."""
    for match in lexicon.WEEKDAY.finditer(text):
        yield *match.span(), ((match.lastindex or 1) - 1) % 7 + 1


def covered(text: str) -> set[int]:
    """With the days inside "Monday to Friday", and those of "weekdays" and "weekends"."""
    found = list(named(text))
    days = {day for _, _, day in found}
    for (_, end, first), (start, _, last) in pairwise(found):
        if _RANGE.fullmatch(text, end, start):
            days |= {(first + step - 1) % 7 + 1 for step in range((last - first) % 7)}
    days |= {1, 2, 3, 4, 5} if lexicon.WEEKDAYS.search(text) else set()
    return days | ({6, 7} if lexicon.WEEKEND.search(text) else set())
