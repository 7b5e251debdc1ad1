"""Tunes the comparer's adapter, starting from the judge's. `scripts/fit-comparer` runs it."""

import random
from collections.abc import Iterator
from itertools import groupby

from afterwit import settings
from afterwit.judge import comparer, model
from afterwit.judge.comparer import Said
from afterwit.judge.outcomes import Outcome
from afterwit.memory.beliefs.page_index import unfigured
from afterwit.models.encoder import Encoder, shared_encoder
from afterwit.models.transformer import Vectors
from benchmarks.comparer.facts import HERE, Fact, facts
from benchmarks.comparer.matters import Matter, matters, sentences
from benchmarks.conflicts_fit import Labelled
from benchmarks.help_centres import centre
from benchmarks.judge import tuning
from benchmarks.judge.examples import Example

_SAME, _RIVALS, _APART = (
    frozenset([outcome]) for outcome in (Outcome.SUPPORTED, Outcome.CONTRADICTED, Outcome.UNSUPPORTED)
)
_RATE = 5e-4
_UNTITLED = 0.3  # the share of an answer's sentences that lose their setting, as a retrieved passage often has
_ALIKE = 0.3  # the share of words from which only their settings may tell two sentences apart

Pair = tuple[Said, Said, frozenset[Outcome]]
Asked = tuple[str, str, frozenset[Outcome]]


def _of_fact(fact: Fact, others: list[Fact], chance: random.Random) -> Iterator[Pair]:
    stated = [*fact.old.pages, *fact.new.pages]
    for old, new in zip(fact.old.pages, chance.sample(fact.new.pages, 2), strict=True):
        yield *chance.sample([old, new], 2), _RIVALS
    version, rival = chance.sample([fact.old, fact.new], 2)
    yield *chance.sample(version.pages, 2), _SAME
    *of_pages, of_answer = chance.sample(fact.apart, len(fact.apart))
    for apart in of_pages:
        likest = max(chance.sample(stated, 3), key=lambda said: _likeness(said, apart))
        yield *chance.sample([likest, apart], 2), _SAME | _APART

    def retrieved(said: Said) -> Said:
        return Said("", said.text) if chance.random() < _UNTITLED else said

    yield retrieved(chance.choice(rival.pages)), version.answer, _RIVALS
    needs_setting = any(_likeness(said, of_answer) >= _ALIKE for said in stated)
    yield of_answer if needs_setting else retrieved(of_answer), rival.answer, _SAME | _APART
    if chance.random() < 0.6:
        yield retrieved(chance.choice(rival.pages)), rival.answer, _SAME
    else:
        asked = Said("", " ".join(rival.answer))
        elsewhere = (said for other in others for said in other.old.pages)
        yield retrieved(max(elsewhere, key=lambda said: _likeness(said, asked))), rival.answer, _APART


def _likeness(one: Said, other: Said) -> float:
    mine, theirs = unfigured(one.text), unfigured(other.text)
    return len(mine & theirs) / max(1, len(mine | theirs))


def _of_centre(labelled: Labelled, chance: random.Random) -> Iterator[Pair]:
    """The pairs that a bank would have it read. Few are rivals, so those are shown both ways round."""
    for candidate in labelled.all():
        if labelled.is_planted(candidate):
            yield candidate.one.said(), candidate.other.said(), _RIVALS
            yield candidate.other.said(), candidate.one.said(), _RIVALS
    for candidate in labelled.worth_reading():
        if not labelled.is_planted(candidate):
            yield *chance.sample([candidate.one.said(), candidate.other.said()], 2), _SAME | _APART


def _of_matter(
    matter: Matter, theirs: list[str], vectors: dict[str, Vectors], chance: random.Random
) -> Iterator[Asked]:
    """Of other matters' wordings it takes those that the encoder would offer first."""
    own = chance.sample(matter.wordings, len(matter.wordings))
    yield from ((one, other, _SAME) for one, other in zip(own[::2], own[1::2], strict=False))
    for wording in own[1:5]:
        nearest = sorted(theirs, key=lambda other: -float(vectors[wording] @ vectors[other]))[:3]
        yield *chance.sample([wording, chance.choice(nearest)], 2), _APART | _RIVALS


def questions(encoder: Encoder) -> Iterator[Asked]:
    chance = random.Random(0)
    for _, group in groupby(matters("questions"), lambda matter: matter.company):
        written = list(group)
        wordings = [wording for matter in written for wording in matter.wordings]
        vectors = dict(zip(wordings, encoder.encode(wordings), strict=True))
        for matter in written:
            yield from _of_matter(matter, [one for one in wordings if one not in matter.wordings], vectors, chance)


def pages(encoder: Encoder) -> list[Pair]:
    chance = random.Random(0)
    written = facts("facts")
    found = []
    for fact in written:
        others = [other for other in written if other.company == fact.company and other is not fact]
        found += _of_fact(fact, others, chance)
    for folder in sorted((HERE / "centres").iterdir()):
        found += _of_centre(Labelled.of(centre(folder), encoder), chance)
    return found


if __name__ == "__main__":
    own = settings.load()
    tokens, encoder = model.load(own.judge, own.cache).tokens, shared_encoder(own).get()
    examples = [
        Example("pages", False, tokens.row(comparer.written(one, other)), [label, None], faults=_RIVALS)
        for one, other, label in pages(encoder)
    ]
    examples += [
        Example("questions", False, tokens.row(comparer.of_questions(one, other)), [label, None], faults=_SAME)
        for one, other, label in questions(encoder)
    ]
    examples += [
        Example(
            "sentences", False, tokens.row(comparer.of_sentence(text)), [_SAME if lasts else _APART, None], faults=_SAME
        )
        for text, lasts in sentences("sentences")
    ]
    random.Random(0).shuffle(examples)
    print(f"{len(examples)} pairs, {sum(len(example.row.ids) for example in examples)} tokens", flush=True)
    tuning.tune(own.judge, examples, _RATE, model.ADAPTER, comparer.ADAPTER)
