"""Measures how far a draft's references bear out each of its sentences."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from afterwit.gate import language
from afterwit.gate.claims import Claim, Fault
from afterwit.gate.evidence import Evidence, Statement
from afterwit.models.encoder import LocalEncoder
from afterwit.text.propositions.words import FIRST_PERSON, SECOND_PERSON, SYNONYMS, is_light
from afterwit.text.tokens import count_tokens, terms
from afterwit.text.unicode import HAN, plain
from afterwit.text.unicode import language as language_of

_ENCODED_TOKENS = 200  # of claims and evidence together, in one draft
_SHORT = 90  # tokens. In a longer draft the words say as much as the encoder would
_PLAIN, _LIKELY = 0.9, 0.55
_TOKEN = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_HAN = re.compile(f"[{HAN}]")


def _share(flags: Iterable[float]) -> float:
    listed = list(flags)
    return sum(listed) / len(listed) if listed else 1


def _runs(tokens: Sequence[str], size: int) -> Iterable[tuple[str, ...]]:
    return zip(*(tokens[start:] for start in range(size)), strict=False)


def root(term: str) -> str:
    return SYNONYMS.get(term, term)[:6] if term.isalpha() else term


def distances(encoder: LocalEncoder, texts: Sequence[str], source: str) -> list[tuple[float, float, float]]:
    """For each text: how far its word pieces are from the source's, in the mean, in all, and at the worst.

    The vocabulary is ordered by frequency, so a piece's number tells how rare it is.
    """
    known, split = set(encoder.pieces(source.lower())) or {0}, [encoder.pieces(each.lower()) or [0] for each in texts]
    new = sorted({piece for pieces in split for piece in pieces} - known)
    # Not a matrix product, whose library starts threads that then compete with the encoder's.
    cosines = np.einsum("ik,jk->ij", encoder.meanings(new), encoder.meanings(sorted(known))).max(axis=1)
    nearest, found = dict(zip(new, cosines.tolist(), strict=True)), []
    for pieces in split:
        rarity = np.clip(np.log(np.array(pieces) + 1) / 5 - 1, 0.02, 1.2)
        far = np.clip((0.85 - np.array([nearest.get(each, 1) for each in pieces])) / 0.5, 0, 1) * rarity
        found.append((float(far.sum() / rarity.sum()), math.log1p(far.sum()), float(far.max())))
    return found


class Support:
    def __init__(self, question: str, evidence: Evidence) -> None:
        self._question, self._evidence, self._asked = question, evidence, frozenset(terms(question))
        self._statements = evidence.sayings
        self._text = "\n".join(f"{each.topic} {each.text}" for each in evidence.references if each.source != "user")
        self._tokens = _TOKEN.findall(plain(self._text).lower())
        self._order = terms(self._text)
        self._terms = frozenset(self._order).union(*(each.terms for each in self._statements))
        self._roots = {root(term) for term in (*evidence.vocabulary, *self._asked)}
        self._characters = set(self._tokens) | set(question)
        self._languages = {language_of(each.text) for each in self._statements}

    @cached_property
    def _phrases(self) -> set[tuple[str, ...]]:
        return {run for size in (2, 4) for run in _runs(self._tokens, size)}

    @cached_property
    def _neighbours(self) -> set[tuple[str, str]]:
        """Pairs of words that stand near each other."""
        return {pair for gap in range(1, 5) for pair in zip(self._order, self._order[gap:], strict=False)}

    def closest(self, wanted: Iterable[str]) -> Statement | None:
        own = frozenset(wanted)
        return max(
            self._statements, key=lambda each: (len(own & each.terms), len(self._asked & each.terms)), default=None
        )

    def signals(
        self, claims: Sequence[Claim], faults: Sequence[Fault], encoder: LocalEncoder | None
    ) -> list[dict[str, float]]:
        shared = {
            "sentences": math.log(max(1, sum(each.asserts for each in claims))),
            "references": math.log1p(len(self._terms)),
            "length": math.log1p(sum(len(each.terms) for each in claims)),
            "task": float(bool(language.TASK.match(self._question))),
            "personal": float(any(_is_personal(each) for each in (self._question, *(each.plain for each in claims)))),
            "data": float(self._evidence.has_data),
        }
        rows = [
            shared
            | {"first": float(not place), "last": float(place == len(claims) - 1)}
            | _manner(claim)
            | self._coverage(claim)
            | _counted(fault for fault in faults if fault.claim is claim)
            for place, claim in enumerate(claims)
        ]
        mean = _share(row["novel"] for row, claim in zip(rows, claims, strict=True) if claim.asserts)
        borrowed = _share(row["pairs"] for row in rows)
        rows = [row | {"novel_in_draft": mean, "pairs_in_draft": borrowed} for row in rows]
        if short := sum(count_tokens(each.text) for each in claims) <= _SHORT:
            for row, claim in zip(rows, claims, strict=True):
                row["least"] = max((_least(each) for each in faults if each.claim is claim), default=0)
        if encoder and rows:
            self._add_distances(claims, rows, encoder)
            if short:
                self._add_cosines(claims, rows, encoder)
        return rows

    def _coverage(self, claim: Claim) -> dict[str, float]:
        own, chinese = claim.terms, language_of(claim.text) == "zh"
        new = [root(term) not in self._roots and not is_light(term) and not term.isdigit() for term in own]
        first = self.closest(own)
        in_first = set(own) & first.terms if first else set()
        second = self.closest(set(own) - in_first)
        in_two = in_first | (set(own) & second.terms if second else set())
        tokens = _TOKEN.findall(language.FRAMING.sub(" ", claim.plain).lower())
        characters = [each not in self._characters for each in tokens if _HAN.match(each)] if chinese else new
        known = [(a, b) for a, b in pairwise(own) if a != b and {a, b} <= self._terms]
        copied = _share(run in self._phrases for run in _runs(tokens, 4)) if len(tokens) > 3 else 0.5
        denials = [bool(language.NEGATION.search(text)) for text in (claim.plain, first.text if first else "")]
        return {
            "chinese": float(chinese),
            "foreign": float(language_of(claim.text) not in self._languages),
            "words": math.log1p(len(own)),
            "novel": _share(new) if own else 0,
            "novel_words": math.log1p(sum(new)),
            "novel_run": math.log1p(max((len(list(run)) for is_new, run in groupby(new) if is_new), default=0)),
            "novel_characters": _share(characters) if characters else 0,
            "novel_character_count": math.log1p(sum(characters)),
            "from_question": _share(term in self._asked and term not in self._terms for term in own) if own else 0,
            "in_one": _share(term in in_first for term in own),
            "in_two": _share(term in in_two for term in own),
            "of_closest": len(in_first) / max(1, len(first.terms)) if first else 0,
            "pairs": _share(run in self._phrases for run in _runs(tokens, 2)),
            "copied": copied,
            "edited": copied * any(new),
            "apart": 1 - _share(not self._neighbours.isdisjoint([pair, pair[::-1]]) for pair in known),
            "adds_denial": float(denials == [True, False]) * _share(term in in_first for term in own),
            "drops_denial": float(denials == [False, True]) * _share(term in in_first for term in own),
        }

    def _add_distances(self, claims: Sequence[Claim], rows: list[dict[str, float]], encoder: LocalEncoder) -> None:
        texts = [language.FRAMING.sub(" ", each.plain) for each in claims]
        for row, far in zip(rows, distances(encoder, texts, f"{self._question} {self._text}"), strict=True):
            row |= dict(zip(("far", "far_in_all", "farthest"), far, strict=True)) | {"has_encoder": 1}

    def _add_cosines(self, claims: Sequence[Claim], rows: list[dict[str, float]], encoder: LocalEncoder) -> None:
        doubtful = [(claim, row) for claim, row in zip(claims, rows, strict=True) if row["novel"] > 0.2]
        wanted = self._asked.union(*(claim.terms for claim, _ in doubtful))
        room = _ENCODED_TOKENS - sum(count_tokens(claim.text) for claim, _ in doubtful)
        given: list[str] = []
        for each in sorted(self._statements, key=lambda each: -len(wanted & each.terms))[:6]:
            if (room := room - count_tokens(text := f"{each.reference.topic} {each.text}")) >= 0 or not given:
                given.append(text)
        if doubtful and given:
            vectors = encoder.encode([*(claim.text for claim, _ in doubtful), *given])
            nearest = (vectors[: len(doubtful)] @ vectors[len(doubtful) :].T).max(axis=1)
            for (_, row), cosine in zip(doubtful, nearest.tolist(), strict=True):
                row |= {"encoded": 1, "cosine": cosine - 0.5}


def _least(fault: Fault) -> float:
    """The floor that a rule sets in a short draft, where rules are seldom wrong and labelled cases are few.

    A contradiction is plain if it denies the owner's ruling, or says what a reference says but for the one thing.
    """
    if fault.kind == "contradicted" and fault.about != "swap" and fault.evidence:
        other = {term for term in terms(fault.claim.text) if not term[0].isdigit()} - fault.evidence.terms
        if fault.evidence.reference.source == "answer" or len(other) <= (3 if fault.about in ("state", "field") else 1):
            return _PLAIN
    return 0 if fault.about in ("swap", "absence", "number") else _LIKELY


def _is_personal(text: str) -> bool:
    return bool(FIRST_PERSON.search(text) or SECOND_PERSON.search(text))


def _manner(claim: Claim) -> dict[str, float]:
    return {
        "asserts": float(claim.asserts),
        "refuses": float(bool(language.REFUSAL.search(claim.plain))),
        "advises": float(bool(language.ADVICE.search(claim.plain))),
        "of_itself": float(bool(language.ASSISTANT.search(claim.plain))),
        "of_user": float(bool(SECOND_PERSON.search(claim.plain))),
        "of_references": float(bool(language.OF_REFERENCES.search(claim.plain))),
        "fragment": float(claim.plain.rstrip("*)")[-1:] not in ".!?。"),
        "exclaims": float(claim.plain.endswith("!")),
        "denies": float(bool(language.NEGATION.search(claim.plain))),
        "figures": math.log1p(len(claim.figures)),
    }


def _counted(faults: Iterable[Fault]) -> dict[str, float]:
    words = ("name", "negation", "state", "field", "absence", "number", "swap")
    counts = Counter(f"{each.kind}_{each.about if each.about in words else 'figure'}" for each in faults)
    return {name: math.log2(1 + min(3, count)) for name, count in counts.items()}
