"""A draft's sentences, and the faults that can be found in one."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

from afterwit.gate import language
from afterwit.gate.evidence import Statement, words
from afterwit.text.figures import Figure, figures
from afterwit.text.sentences import sentences
from afterwit.text.tokens import terms
from afterwit.text.unicode import plain

_FURTHER = re.compile("[，；](?=另外|此外)")  # where English would start a sentence
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


@dataclass
class Claim:
    start: int
    text: str

    @cached_property
    def plain(self) -> str:
        return plain(self.text)

    @cached_property
    def words(self) -> frozenset[str]:
        return words(self.text)

    @cached_property
    def terms(self) -> list[str]:
        """Its content words, in order, without those that only speak of the references or the conversation."""
        return terms(language.FRAMING.sub(" ", self.plain))

    @cached_property
    def figures(self) -> list[Figure]:
        return figures(self.text)

    @cached_property
    def is_bare(self) -> bool:
        """Whether it gives only figures, as "$35 in total" does."""
        rest = self.plain
        for figure in reversed(self.figures):
            rest = f"{rest[: figure.start]} {rest[figure.end :]}"
        return bool(self.figures) and not words(language.ROUGHLY.sub(" ", language.SUMS_UP.sub(" ", rest)))

    @cached_property
    def asserts(self) -> bool:
        return not language.is_question(self.plain) and not language.is_talk(self.plain)


def claims(draft: str) -> list[Claim]:
    prose = _CODE.sub(lambda block: "\n" * len(block[0]), draft)
    found = []
    for first, last in sentences(prose):
        cuts = [first, *(cut.end() for cut in _FURTHER.finditer(prose, first, last)), last]
        found += [Claim(start, draft[start:end]) for start, end in pairwise(cuts)]
    return found


@dataclass(frozen=True)
class Fault:
    """`start` and `end` are within the claim. `about` is a kind of figure, a kind of wording, or `claim`."""

    claim: Claim
    start: int
    end: int
    kind: Literal["contradicted", "unsupported"]
    about: str
    evidence: Statement | None = None

    @property
    def text(self) -> str:
        return self.claim.text[self.start : self.end]


def clause_fault(claim: Claim, start: int, end: int, about: str, given: Statement, *, stated: bool = True) -> Fault:
    """A fault in a clause, without its punctuation. Unless the reference `stated` otherwise, it is only unsupported."""
    clause = claim.plain[start:end]
    at = start + clause.index(stripped := clause.strip(" ,;，；.。"))
    return Fault(claim, at, at + len(stripped), "contradicted" if stated else "unsupported", about, given)
