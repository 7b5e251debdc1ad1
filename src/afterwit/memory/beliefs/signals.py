"""What speaks for two sentences of different pages being rivals. Each signal is the higher, the likelier they are."""

import math
import re
from collections.abc import Callable

from afterwit.memory.beliefs.families import Families, are_siblings
from afterwit.memory.beliefs.page_index import PageIndex, Words, unfigured, words
from afterwit.memory.beliefs.pages import Sentence
from afterwit.text import lexicon, propositions

Signals = dict[str, float]

_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w*|\b[A-Z]{2,}|(?:19|20)\d\d")
_STEP = re.compile(r"\d[.)、] ?$")
_BESIDE = 1000  # characters
_FAR = 12  # the rank of a sentence that is not among another's nearest


def of(index: PageIndex, families: Families, one: Sentence, other: Sentence) -> Signals:
    """They are the same in either order. One of the two must be among the other's nearest."""
    return _subject(index, one, other) | _setting(index, families, one, other) | _claim(one, other)


def _denies(sentence: Sentence) -> bool:
    return bool(lexicon.NEGATION.search(sentence.alone()))


def _both_ways(name: str, measure: Callable[[Sentence, Sentence], float], one: Sentence, other: Sentence) -> Signals:
    least, most = sorted((measure(one, other), measure(other, one)))
    return {f"least_{name}": least, f"most_{name}": most}


def _in_view(sentence: Sentence) -> Words:
    return words(f"{sentence.whole()} {sentence.before}")


def _subject(index: PageIndex, one: Sentence, other: Sentence) -> Signals:
    """Whether they are about one thing, and more so than with any third."""
    likeness = index.nearest(one).get(other) or index.nearest(other)[one]
    mine, theirs = unfigured(one.text), unfigured(other.text)

    def rank(a: Sentence, b: Sentence) -> float:
        nearest = list(index.nearest(a))
        return -math.log1p(nearest.index(b) if b in nearest else _FAR)

    def lead(a: Sentence, b: Sentence) -> float:
        beside = (alike for third, alike in index.nearest(a).items() if third.page is b.page and third is not b)
        return min(0, likeness - max(beside, default=0))

    return {
        "standing_out": likeness - (index.crowding(one) + index.crowding(other)) / 2,
        "meaning": index.cosine(one, other),
        "shared_words": math.log1p(index.weight(mine & theirs)),
        "rarest_word": max(map(index.rarity, mine & theirs), default=0),
        "same_words": mine == theirs,
        "lone": -max(index.crowding(one), index.crowding(other)),
        **_both_ways("rank", rank, one, other),
        **_both_ways("lead", lead, one, other),
        **_both_ways("on_page", lambda a, b: index.share(unfigured(a.text), words(b.page.text)), one, other),
        **_both_ways("said", lambda a, _: math.log1p(index.weight(unfigured(a.text))), one, other),
    }


def _setting(index: PageIndex, families: Families, one: Sentence, other: Sentence) -> Signals:
    """Whether they are of one case. Those of two plans or regions each have a name that the other's page lacks."""

    def own_title(a: Sentence, b: Sentence) -> Words:
        return words(a.page.name) - words(b.page.name)

    def opening(a: Sentence, b: Sentence) -> float:
        """A first line that repeats a word of the title says whom the page is for."""
        first = words(a.page.sentences[0].text) if a.page.sentences else frozenset()
        return index.share(own_title(a, b) & first, words(b.page.text))

    def named(a: Sentence, b: Sentence) -> bool:
        return bool(words(" ".join(_NAME.findall(a.whole()))) - _in_view(b))

    titles = words(one.page.name), words(other.page.name)
    mine, theirs = unfigured(one.text) - _in_view(other), unfigured(other.text) - _in_view(one)
    return {
        "no_sibling_titles": not are_siblings(*titles),
        "no_sibling_sentences": not (mine and theirs and are_siblings(unfigured(one.text), unfigured(other.text))),
        "one_family_in_titles": -families.contrast(titles[0] - _in_view(other), titles[1] - _in_view(one)),
        "one_family": -families.contrast(_in_view(one) - _in_view(other), _in_view(other) - _in_view(one)),
        **_both_ways("unnamed", lambda a, b: not named(a, b), one, other),
        **_both_ways("title_in_view", lambda a, b: index.share(words(a.page.name), _in_view(b)), one, other),
        **_both_ways("title_said", lambda a, b: index.share(words(a.page.name), words(b.text)), one, other),
        **_both_ways("own_title_said", lambda a, _: index.share(words(a.page.name), words(a.text)), one, other),
        **_both_ways("title_on_page", lambda a, b: index.share(own_title(a, b), words(b.page.text)), one, other),
        **_both_ways("opening", opening, one, other),
    }


def _claim(one: Sentence, other: Sentence) -> Signals:
    """Whether they answer differently."""
    first, second = propositions.read(one.text), propositions.read(other.text)
    rivals = propositions.rival_values(first, second)
    is_step = any(_STEP.search(sentence.before) for sentence in (one, other))

    def unechoed(a: Sentence, b: Sentence) -> bool:
        """A page that gives the other's value too knows of both cases."""
        own = [pair[a is other] for pair in rivals]
        beside = (third for third in b.page.sentences if abs(third.start - b.start) < _BESIDE)
        given = [value for third in beside for value in propositions.read(third.text).values]
        return bool(own) and not all(any(map(value.equals, given)) for value in own)

    return {
        "other_value": bool(rivals),
        "other_measure": any(value.figure.kind != "number" for value, _ in rivals),
        "one_other_value": len(rivals) == 1 and len(first.values) == len(second.values),
        "no_value_shared": not propositions.shares_value(first, second),
        "denial": not rivals and _denies(one) != _denies(other),
        "no_step": not is_step,
        **_both_ways("unechoed", unechoed, one, other),
    }
