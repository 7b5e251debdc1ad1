"""Parts runs into the versions that made them."""

from collections.abc import Hashable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from afterwit.records import digest
from afterwit.traces.versions import edits, gaps
from afterwit.traces.versions.prompts import Prompt, tokens

_RELATED = 0.4  # of a prompt's words, which one that is filled in from the same template has too


class Group(NamedTuple):
    key: str  # a digest of its model and of the fixed parts of its prompt
    prompts: list[Prompt]


def groups(prompts: Sequence[Prompt]) -> Iterator[Group]:
    """`prompts` are in the order of their runs, and stay so in each group."""
    unparted = _parted(prompts, [prompt.model for prompt in prompts])
    while unparted:
        part = unparted.pop(0)
        aligned = gaps.align(part)
        families = None if aligned.has_fixed_sentence else _families(part)
        if sides := families or edits.first_edit(part, aligned):
            unparted += _parted(part, sides)
        else:
            yield Group(digest(part[0].model, aligned.fixed), part)


def key_alone(prompt: Prompt) -> str:
    """That of its group, if nothing in its prompt varies."""
    return digest(prompt.model, gaps.align([prompt]).fixed)


def _parted(prompts: Sequence[Prompt], sides: edits.Sides) -> list[list[Prompt]]:
    parts: dict[Hashable, list[Prompt]] = {}
    for prompt, side in zip(prompts, sides, strict=True):
        parts.setdefault(side, []).append(prompt)
    return list(parts.values())


def _families(prompts: Sequence[Prompt]) -> list[int] | None:
    """Prompts that have little in common are apart, however many run at once. None if they are all of one kind."""
    words = [_words(prompt) for prompt in prompts]
    if len(set.intersection(*words)) >= _RELATED * median(map(len, words)):
        return None
    firsts: list[int] = []
    sides = []
    for number, prompt in enumerate(prompts):
        sentences = set(prompt.sentences)
        for first in firsts:
            shared = len(words[first] & words[number]) / max(1, len(words[first]), len(words[number]))
            if shared >= _RELATED or words[first] == words[number] or sentences.intersection(prompts[first].sentences):
                sides.append(first)
                break
        else:
            firsts.append(number)
            sides.append(number)
    return sides if len(firsts) > 1 else None


def _words(prompt: Prompt) -> set[str]:
    return {token for sentence in prompt.sentences if sentence not in prompt.given for token in tokens(sentence)}
