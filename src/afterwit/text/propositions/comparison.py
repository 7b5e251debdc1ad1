"""How two propositions stand to each other. Where in doubt, they are unrelated."""

from difflib import SequenceMatcher
from typing import Literal

from afterwit.text import lexicon
from afterwit.text.propositions.parser import SLOT, Proposition, Value, read

Relation = Literal["same", "changed"]


def relate(a: Proposition, b: Proposition) -> Relation | None:
    """It is symmetric, so that the order in which statements arrive cannot matter."""
    if a.names != b.names or a.subject != b.subject or not (a.subject or a.names) or _at_odds(a, b) or _swapped(a, b):
        return None
    mine, theirs = _unmatched(a, b), _unmatched(b, a)
    if not mine and not theirs and a.negated == b.negated:
        return "same"
    if a.adds or b.adds:
        return None
    only_denies = not mine and not theirs
    return "changed" if only_denies or _has_new_value(a, b, mine, theirs) else None


def _has_new_value(a: Proposition, b: Proposition, mine: list[Value], theirs: list[Value]) -> bool:
    """Whether the values that they do not share are two answers to one question."""
    cued = a.changes or b.changes
    if a.negated or b.negated or (a.past and b.past and not cued) or len(mine) != len(theirs):
        return False
    if not all(one.fits(other) for one, other in zip(mine, theirs, strict=True)):
        return False
    if any(value.is_calendar for value in mine):
        # "The Monday class is at 7" and "The Tuesday class is at 7" are two classes.
        alone = all(value.is_calendar and not value.leads for value in (*a.values, *b.values))
        offered = any(map(lexicon.OFFERED.fullmatch, a.subject))  # on one day, and on another too
        return cued or (alone and not offered and not a.past and not b.past)
    return len(mine) == 1 or (_is_range(a, mine) and _is_range(b, theirs))


def rival_values(a: Proposition, b: Proposition) -> list[tuple[Value, Value]]:
    """Values of one kind in which they differ, paired in order. "Free" is left out: no price can take its place."""
    rest, others = ([value for value in _unmatched(*pair) if value.figure.value] for pair in ((a, b), (b, a)))
    paired = []
    for theirs in others:
        if mine := next((one for one in rest if one.figure.kind == theirs.figure.kind and one.fits(theirs)), None):
            rest.remove(mine)
            paired.append((mine, theirs))
    return paired


def shares_value(a: Proposition, b: Proposition) -> bool:
    return len(_unmatched(a, b)) < len(a.values)


def aligned(sentence: str, other: str) -> str:
    """The sentence with the other's values in the place of its own.

    A model cannot compare figures, but it can tell whether the two then say the same.
    """
    for theirs, own in reversed(rival_values(read(other), read(sentence))):
        value = other[theirs.figure.start : theirs.figure.end]
        sentence = sentence[: own.figure.start] + value + sentence[own.figure.end :]
    return sentence


def has_new_value(a: Proposition, b: Proposition) -> bool:
    """Whether the second would change the first, if they were otherwise the same."""
    mine, theirs = _unmatched(a, b), _unmatched(b, a)
    is_one_thing = a.names == b.names and not (a.adds or b.adds or _at_odds(a, b) or _swapped(a, b))
    return is_one_thing and bool(rival_values(a, b)) and _has_new_value(a, b, mine, theirs)


def _at_odds(a: Proposition, b: Proposition) -> bool:
    return any(("from" if way == "to" else "to", word) in b.directions for way, word in a.directions)


def _is_range(proposition: Proposition, values: list[Value]) -> bool:
    """Whether these are the two ends of one range, as in "from 9:00 to 18:00"."""
    words = [word for word in proposition.order if word not in ("to", "到", "至")]
    places = [place for place, word in enumerate(words) if word == SLOT]
    ends = [place for place, value in zip(places, proposition.values, strict=True) if value in values]
    return len(ends) == 2 and ends[1] == ends[0] + 1 and values[0].fits(values[1])


def _unmatched(a: Proposition, b: Proposition) -> list[Value]:
    rest, left = list(b.values), []
    for value in a.values:
        if same := next((other for other in rest if other.equals(value)), None):
            rest.remove(same)
        else:
            left.append(value)
    return left


def _swapped(a: Proposition, b: Proposition) -> bool:
    """ "Tom covers for Aisha" is not "Aisha covers for Tom"."""
    shared = (set(a.order) & set(b.order)) - {SLOT}
    first, second = ([word for word in one.order if word in shared] for one in (a, b))
    if a.passive != b.passive:
        return first == second and not a.values and len(first) == 3
    if a.values:  # a sentence may turn on its figure, and keep its sense
        first, second = ([word for word in one if word not in ("for", "是")] for one in (first, second))
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    while first and second and first[-1] == second[-1]:
        first, second = first[:-1], second[:-1]
    size = len(first)
    if size != len(second) or size > 40:
        return False
    return any(second == first[j:] + first[i:j] + first[:i] for i in range(1, size - 1) for j in range(i + 1, size))


def could_restate(a: Proposition, b: Proposition) -> bool:
    """What a model's claim that two statements agree must pass. One may add to the other."""
    one_within = not _unmatched(a, b) or not _unmatched(b, a)
    names_fit = a.names <= b.names or b.names <= a.names
    denies = a.negated != b.negated and a.subject == b.subject
    return names_fit and one_within and not (denies or _at_odds(a, b) or _swapped(a, b))


def could_differ(a: Proposition, b: Proposition) -> bool:
    """What the judge's word that two statements cannot both hold must pass. Two events both took place."""
    if a.adds or b.adds:
        return False
    return a.changes or b.changes or not (_name_others(a, b) or (a.past and b.past))


def could_replace(a: Proposition, b: Proposition) -> bool:
    """What an LLM's claim that two statements cannot both hold must pass."""
    if a.adds or b.adds or (_name_others(a, b) and not (a.changes or b.changes)):
        return False
    if a.changes or b.changes or a.negated != b.negated or (_unmatched(a, b) and _unmatched(b, a)):
        return True
    # With no such sign, one thing alone may differ: "lives in Leeds" and "lives in York".
    return _edits(a, b) == ["replace"] or _edits(b, a) == ["replace"]


def _name_others(a: Proposition, b: Proposition) -> bool:
    return bool(a.names and b.names) and a.names.isdisjoint(b.names)


def _edits(a: Proposition, b: Proposition) -> list[str]:
    return [edit for edit, *_ in SequenceMatcher(None, a.order, b.order).get_opcodes() if edit != "equal"]
