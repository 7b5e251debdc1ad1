"""The owner's rulings against a call's references: a sentence that one has beaten is taken out before anyone reads."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from afterwit.judge import rivals
from afterwit.judge.comparer import Said
from afterwit.judge.model import Judge
from afterwit.judge.references import Reference, Statement, fingerprint, parse, share_subject, statements, words
from afterwit.runtime.cached import cached_property
from afterwit.text import markup, propositions
from afterwit.text.unicode import han_count, plain

_SCREENED = ("context", "system_prompt", "tool")
_READ_WHOLE = 2  # sentences of a ruling. A longer one is read a sentence at a time
_SHORTEST_PIECE = 3  # words of a sentence that a chunk's edge has cut
_MOST_CLAUSES = 8  # in a sentence that is known only by its fingerprint
_TELLING = 3  # words of its setting by which a sentence that names nothing is known
_INSIDE_SENTENCE = re.compile(r"[ ,，、'\[-]*")
_FULL_STOP = re.compile(r"""[.!。！*_]* *""")

_Place = tuple[int, int]


@dataclass(frozen=True)
class Loser:
    """A document's sentence, and the words `around` it. `twins` are those around its copies that still hold."""

    text: str
    around: frozenset[str] = frozenset()
    twins: tuple[frozenset[str], ...] = ()
    stands_alone: bool = True
    document: str = ""

    @cached_property
    def bare(self) -> tuple[str, ...]:
        return markup.bare(self.text)


@dataclass(frozen=True)
class Ruling:
    """`claims` are what its reference says, in whole sentences. It `bears` on the question if it was recalled."""

    reference: Reference
    claims: tuple[str, ...]
    losers: tuple[Loser, ...] = ()
    bears: bool = False

    @property
    def overrules(self) -> frozenset[str]:
        return self.reference.fact.overrules if self.reference.fact else frozenset()


@dataclass(frozen=True)
class Overruled:
    """Words that were taken out of a reference. `document` has them too, if it is known.

    Unless it `is_sure`, they are only likely to contradict the ruling.
    """

    text: str
    ruling: Reference
    document: str = ""
    is_sure: bool = True


@dataclass
class Overruling:
    """The rulings that one call or run is held to. `context` is all the passages that it retrieved."""

    rulings: Sequence[Ruling]
    question: str = ""
    comparer: Judge | None = None
    deadline: float | None = None
    context: Sequence[str] = ()

    def screen(self, reference: Reference) -> tuple[Reference, list[Overruled]]:
        """The reference without what has been overruled, and that."""
        if reference.source not in _SCREENED or not self.rulings:
            return reference, []
        data = parse(reference.text)
        passage = _Passage(json.dumps(data, ensure_ascii=False) if data and "\\u" in reference.text else reference.text)
        for ruling in self.rulings:
            self._cut_losers(passage, ruling)
        bearing = [ruling for ruling in self.rulings if ruling.bears]
        for ruling in bearing:
            self._cut_fingerprinted(passage, ruling)
        if bearing and reference.source == "context":
            for ruling, statement, is_sure in self._contradicted:
                passage.cut(passage.places_of(statement), ruling, is_sure=is_sure)
        if not passage.cuts:
            return reference, []
        return replace(reference, text=passage.rest()), list(passage.cuts.values())

    def _cut_losers(self, passage: "_Passage", ruling: Ruling) -> None:
        for loser in ruling.losers:
            places = list(passage.copies(loser.bare))
            if ruling.bears:
                places += passage.pieces(loser.bare)
            if places and _is_that_one(loser, words(f"{self.question} {passage.text}"), ruling.bears):
                passage.cut(places, ruling, loser.document)

    def _cut_fingerprinted(self, passage: "_Passage", ruling: Ruling) -> None:
        if ruling.overrules:
            disputed = (place for place, mark in passage.fingerprints if mark in ruling.overrules)
            passage.cut([place for place in disputed if not _is_upheld(passage.at(place), ruling)], ruling)

    @cached_property
    def _contradicted(self) -> list[tuple[Ruling, Statement, bool]]:
        """The context's statements that a ruling contradicts, each with whether that is sure."""
        said = [statement for text in self.context for statement in _read(text)]
        found = []
        for ruling in self.rulings:
            if ruling.bears and (ruling.losers or not ruling.overrules):
                likely = rivals.likeliest(self._chances(ruling, self._open_to(ruling, said)))
                found += [(ruling, one, chance >= rivals.SURE) for one, chance in likely.items()]
        return found

    def _open_to(self, ruling: Ruling, said: list[Statement]) -> list[Statement]:
        """A ruling on certain words beats those, however they are put. A page that says a third thing may be newer."""
        stated = words(f"{ruling.reference.about} {ruling.reference.text}")
        beyond = words(self.question) - stated.union(*(loser.around for loser in ruling.losers))
        open_to = [statement for statement in said if not rivals.is_narrower(statement, beyond)]
        if ruling.losers:
            return [one for one in open_to if any(_may_restate(one.text, loser) for loser in ruling.losers)]
        return open_to

    def _chances(self, ruling: Ruling, said: list[Statement]) -> dict[Statement, float]:
        topic = ruling.reference.about
        plain = [one for claim in ruling.claims for one in rivals.plainly_contradicting(Said(topic, claim), said)]
        chances = dict.fromkeys(plain, 1.0)
        if not self.comparer:
            return chances
        is_asked = bool(words(self.question)) and share_subject(self.question, topic)
        rest = [statement for statement in said if statement not in chances]
        for text in [" ".join(ruling.claims)] if len(ruling.claims) <= _READ_WHOLE else ruling.claims:
            read = rivals.chances(Said(topic, text), rest, self.comparer, self.deadline, is_asked=is_asked)
            chances |= {one: max(chance, chances.get(one, 0)) for one, chance in read.items()}
        return chances


def _read(text: str) -> list[Statement]:
    reference = Reference(markup.unmarked(text), "context")
    return list(statements(reference, parse(reference.text)))


def _is_upheld(sentence: str, ruling: Ruling) -> bool:
    """An owner who is asked about a disputed passage may answer with just the values that it has."""
    says = propositions.read(sentence)
    ruled = [propositions.read(claim) for claim in ruling.claims]
    agreeing = (one for one in ruled if one.negated == says.negated and len(one.values) == len(says.values))
    return any(says.values and all(any(map(value.equals, one.values)) for value in says.values) for one in agreeing)


def _is_that_one(loser: Loser, setting: frozenset[str], bears: bool) -> bool:
    """The same words may be true on another page, as of another plan."""
    shared = len(setting & loser.around)
    if any(len(setting & twin) > shared for twin in loser.twins):
        return False
    return loser.stands_alone or bears or shared >= _TELLING


def _may_restate(sentence: str, loser: Loser) -> bool:
    """In other words. The loser's own words have been dealt with."""
    says, lost = propositions.read(sentence), propositions.read(loser.text)
    has_its_values = all(any(map(value.equals, lost.values)) for value in says.values)
    return has_its_values and bool(says.values) == bool(lost.values) and markup.bare(sentence) != loser.bare


def _spelled(bare: tuple[str, ...]) -> str:
    """So that a word may be matched in part, and a figure only whole."""
    return " ".join(f"({word})" if word[0].isdigit() else word for word in bare)


@dataclass
class _Passage:
    """A place is a run of its `words`: the first, and one past the last."""

    text: str
    cuts: dict[_Place, Overruled] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.words = markup.words(self.text)
        self.bare = tuple(word.text for word in self.words)
        self._where: dict[str, list[int]] = {}
        for at, word in enumerate(self.bare):
            self._where.setdefault(word, []).append(at)

    @cached_property
    def _masked(self) -> str:
        return markup.masked(plain(self.text))

    def _breaks_before(self, at: int) -> bool:
        """Whether a sentence may end and another start here. Some chunkers put a space for every line end."""
        if at in (0, len(self.words)):
            return True
        before, word = self.words[at - 1], self.words[at]
        if not _INSIDE_SENTENCE.fullmatch(self._masked, before.end, word.start):
            return True
        if han_count(word.text) or (han_count(before.text) and word.text.isalpha()):
            return self.text[before.end : word.start].isspace()
        return self.text[word.start].isupper()

    def _runs(self, bare: tuple[str, ...]) -> Iterator[_Place]:
        starts = self._where.get(bare[0], ()) if bare else ()
        return ((at, at + len(bare)) for at in starts if self.bare[at : at + len(bare)] == bare)

    def copies(self, bare: tuple[str, ...]) -> Iterator[_Place]:
        """Not inside a longer sentence, which may be about a special case."""
        return (place for place in self._runs(bare) if all(map(self._breaks_before, place)))

    def pieces(self, bare: tuple[str, ...]) -> list[_Place]:
        """The end of a sentence that the passage starts in, or the start of one that it stops in."""
        total = len(self.bare)
        sizes = range(min(len(bare) - 1, total), _SHORTEST_PIECE - 1, -1)
        heads = ((0, size) for size in sizes if _spelled(bare[-size:]).endswith(_spelled(self.bare[:size])))
        tails = (
            (total - size, total) for size in sizes if _spelled(bare[:size]).startswith(_spelled(self.bare[-size:]))
        )
        longest = filter(None, (next(heads, None), next(tails, None)))
        return [place for place in longest if all(map(self._breaks_before, place))]

    @cached_property
    def fingerprints(self) -> list[tuple[_Place, str]]:
        breaks = [at for at in range(len(self.words) + 1) if self._breaks_before(at)]
        places = ((first, last) for at, first in enumerate(breaks) for last in breaks[at + 1 : at + 1 + _MOST_CLAUSES])
        return [(place, fingerprint("".join(self.bare[slice(*place)]))) for place in places]

    def places_of(self, statement: Statement) -> list[_Place]:
        """A table's row is read with its columns' names, so it is known by its cells."""
        bare = markup.bare(statement.text)
        rows = (markup.bare(line) for line in self.text.splitlines() if "|" in line)
        own = [row for row in rows if set(row) <= set(bare) and row[-1:] == bare[-1:]]
        return list(self._runs(bare)) or [place for row in own for place in self.copies(row)]

    def _offsets(self, place: _Place) -> _Place:
        return self.words[place[0]].start, self.words[place[1] - 1].end

    def at(self, place: _Place) -> str:
        return self.text[slice(*self._offsets(place))]

    def cut(self, places: Sequence[_Place], ruling: Ruling, document: str = "", *, is_sure: bool = True) -> None:
        for place in places:
            if not any(place[0] < last and first < place[1] for first, last in self.cuts):
                said = " ".join(markup.unmarked(self.at(place)).split())
                self.cuts[place] = Overruled(said, ruling.reference, document, is_sure)

    def rest(self) -> str:
        text = self.text
        for start, end in map(self._offsets, sorted(self.cuts, reverse=True)):
            text = text[:start] + _FULL_STOP.sub("", text[end:], count=1)
        return text
