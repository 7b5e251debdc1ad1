"""What some prompts all share, and what each of them has in between."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from afterwit.traces.versions.prompts import END, Prompt, tokens

T = TypeVar("T", bound=Hashable)
Words = tuple[str, ...]

_WHOLE = "\0"  # starts the one token that stands for a sentence which all the prompts have
_ANCHOR = 3  # tokens in a row that all must share, within a sentence that they do not
_MOSTLY_GIVEN = 0.5  # of the runs that have a sentence, for it to be a passage and not an instruction
_BEFORE = 40  # characters that are kept of what leads up to a gap


@dataclass(frozen=True)
class Gap:
    """One place at which the prompts differ. `values` has what each of them says there."""

    before: str
    opens_sentence: bool
    values: list[Words]


@dataclass(frozen=True)
class Alignment:
    """Each list has an item for each prompt."""

    fixed: Words  # the text that they share
    has_fixed_sentence: bool
    gaps: list[Gap]
    orders: list[Words]  # of the sentences that they share
    passages: list[frozenset[str]]  # the sentences that were left out as the run's own


def align(prompts: Sequence[Prompt]) -> Alignment:
    """Only what is in each prompt exactly once holds them together, so no phrase of a passage is taken for it."""
    whole = _once_in_each(prompt.sentences for prompt in prompts)
    passages = _passages(prompts) - whole
    texts = [_tokens(prompt, whole, passages) for prompt in prompts]
    anchors = _once_in_each(_runs_of(text) for text in texts)
    parted = [_parted(text, anchors) for text in texts]
    places = dict.fromkeys(place for _, between in parted for place in between)
    gaps = [_gap(place, [between.get(place, ()) for _, between in parted]) for place in places]
    return Alignment(
        fixed=_fixed(parted[0][0], gaps),
        has_fixed_sentence=bool(whole),
        gaps=[gap for gap in gaps if len(set(gap.values)) > 1],
        orders=[tuple(sentence for sentence in prompt.sentences if sentence in whole) for prompt in prompts],
        passages=[frozenset(passages.intersection(prompt.sentences)) for prompt in prompts],
    )


def _once_in_each(lists: Iterable[Iterable[T]]) -> set[T]:
    return set.intersection(*({item for item, count in Counter(items).items() if count == 1} for items in lists))


def _passages(prompts: Sequence[Prompt]) -> set[str]:
    seen = Counter(sentence for prompt in prompts for sentence in set(prompt.sentences))
    given = Counter(sentence for prompt in prompts for sentence in prompt.given)
    return {sentence for sentence, count in given.items() if count >= _MOSTLY_GIVEN * seen[sentence]}


def _tokens(prompt: Prompt, whole: set[str], passages: set[str]) -> list[str]:
    found = [_WHOLE]
    for sentence in prompt.sentences:
        if sentence not in passages:
            found += [_WHOLE + sentence] if sentence in whole else tokens(sentence)
    return [*found, _WHOLE + END]


def _runs_of(text: list[str]) -> list[Words]:
    return list(zip(*(text[start:] for start in range(_ANCHOR)), strict=False))


def _parted(text: list[str], anchors: set[Words]) -> tuple[Words, dict[Words, Words]]:
    """Its shared tokens, and each stretch of its others, by the anchor that the stretch follows."""
    held: dict[int, Words] = {}
    for start, run in enumerate(_runs_of(text)):
        if run in anchors:
            held |= dict.fromkeys(range(start, start + _ANCHOR), run)
    held |= {at: (token,) for at, token in enumerate(text) if token.startswith(_WHOLE)}
    between: dict[Words, list[str]] = {}
    place: Words = ()
    for at, token in enumerate(text):
        if at in held:
            place = held[at]
        else:
            between.setdefault(place, []).append(token)
    shared = tuple(token for at, token in enumerate(text) if at in held)
    return shared, {place: tuple(stretch) for place, stretch in between.items()}


def _gap(place: Words, values: list[Words]) -> Gap:
    before = " ".join(place).replace(_WHOLE, "").strip()[-_BEFORE:]
    return Gap(before, place[-1] == END or place[-1].startswith(_WHOLE), values)


def _fixed(shared: Words, gaps: list[Gap]) -> Words:
    """With what is the same in all of them, and is no anchor only because it is said twice."""
    return (*shared, *(token for gap in gaps if len(set(gap.values)) == 1 for token in gap.values[0]))
