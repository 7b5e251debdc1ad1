"""Two signals for a fact that says what a query asks in other words, which keywords cannot find."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, bindparam, select

from afterwit.context import Context
from afterwit.memory.embedding import MODEL_COLUMNS, text_for_model
from afterwit.memory.recall.candidates import Candidates
from afterwit.memory.recall.parse import Search
from afterwit.models.encoder import Encoder, LocalEncoder
from afterwit.store.database import Memo
from afterwit.store.schema import facts
from afterwit.store.search_index import Floats, Slots, Snapshot
from afterwit.store.vectors import top
from afterwit.text.tokens import english_words
from afterwit.text.unicode import language

_READ = 20  # candidates, for each signal
_RIVALS = 5  # the best by their words
_SYNONYMS = 5.0  # its weight among the signals of `rank`
_LEAST_MEANING = 0.4  # in the semantic arm; below it there would be next to nothing to gain
_WELL_MATCHED = 0.6  # of the weight of a query's terms; a fact that has so much needs no synonyms
_UNRELATED = 0.3  # the cosine of two words that have nothing in common
_LENGTH = 0.15  # how much a fact's length counts against it, since more words give more chances
_LEAST_SPREAD = 0.15  # smaller differences between candidates are not stretched from 0 to 1
_MOST_WORDS = 60  # of a fact
_REMEMBERED = 20_000
_WORD_VECTORS = Memo[str, dict[int, Floats]]()  # by model, and by the hash of the word
_TEXTS = select(*MODEL_COLUMNS).where(facts.c.id.in_(bindparam("ids", expanding=True)))


def _texts(conn: Connection, snapshot: Snapshot, slots: Slots) -> list[str]:
    ids = snapshot["id"][slots].tolist()
    texts = {row.id: text_for_model(row) for row in conn.execute(_TEXTS, {"ids": ids})} if ids else {}
    return [texts.get(row, "") for row in ids]


def other_language(conn: Connection, candidates: Candidates, query: str, by_words: Floats) -> Floats:
    """What each fact in the other language would have gained `by_words`, to judge by its meaning.

    Without this, any fact in the query's language that shares a word with it would come first.
    """
    gains = np.zeros(len(candidates.slots), np.float32)
    meaning = candidates.arms["semantic"].scores[candidates.slots]
    nearest = top(meaning, np.flatnonzero(meaning >= _LEAST_MEANING), _READ)
    places = np.union1d(nearest, top(by_words, np.flatnonzero(by_words), _RIVALS))
    asked_in = language(query)
    texts = _texts(conn, candidates.snapshot, candidates.slots[places])
    is_foreign = np.array([language(text) != asked_in for text in texts], np.bool_)
    foreign, rivals = places[is_foreign], places[~is_foreign]
    fair = by_words[rivals].max(initial=0) * meaning[foreign] ** 2
    gains[foreign] = np.maximum(0, fair - by_words[foreign])  # names and numbers are the same in both languages
    return gains


def synonyms(ctx: Context, candidates: Candidates, sought: Search) -> None:
    """Reorder the best notes by how near each of the query's words comes to one of theirs.

    A fact's one vector blurs what it says in passing. This takes "torch" to "PyTorch", and "regexes" to "patterns".
    It is for English, since Chinese words that are alike share characters.
    """
    slots = candidates.slots[:_READ]
    notes = np.flatnonzero(candidates.snapshot["position"][slots] == 0)
    least = max(2, len(slots) / 2)
    if len(notes) < least or sought.is_long or language(sought.query) != "en" or _is_well_matched(candidates):
        return
    encoder = ctx.encoder.get(0)
    if not isinstance(encoder, LocalEncoder):  # a service would be sent hundreds of words for one query
        return
    with ctx.read() as conn:
        texts = dict(zip(notes.tolist(), _texts(conn, candidates.snapshot, slots[notes]), strict=True))
    words = {place: english_words(text)[:_MOST_WORDS] for place, text in texts.items() if language(text) == "en"}
    read = [place for place in words if words[place]]
    asked = english_words(sought.query)
    if asked and len(read) >= least:
        likeness = _likeness(ctx, encoder, asked, [words[place] for place in read])
        gains = candidates.spread(len(slots), read, likeness)
        candidates.add_signal("synonyms", (gains - likeness.mean()) * _SYNONYMS)  # so that scores keep their level


def _is_well_matched(candidates: Candidates) -> bool:
    """Whether the best fact has most of the query's own words."""
    weights = [term.weight for term in candidates.terms]
    matched = [term.weight for term in candidates.terms if candidates.slots[0] in term.slots]
    return sum(matched) >= _WELL_MATCHED * sum(weights)


def _likeness(ctx: Context, encoder: Encoder, asked: list[str], held: list[list[str]]) -> Floats:
    """Of each list of words to those that are `asked`, against the other lists."""
    lengths = np.array([len(words) for words in held])
    vectors = _vectors(ctx, encoder, [*asked, *(word for words in held for word in words)])
    cosines = vectors[: len(asked)] @ vectors[len(asked) :].T
    nearest = np.maximum.reduceat(cosines, lengths.cumsum() - lengths, axis=1)
    matches = np.maximum(0, nearest - _UNRELATED) / (1 - _UNRELATED)
    scores = matches.mean(axis=0) / (1 - _LENGTH + _LENGTH * lengths / lengths.mean())
    return np.asarray((scores - scores.min()) / max(_LEAST_SPREAD, np.ptp(scores)), np.float32)


def _vectors(ctx: Context, encoder: Encoder, words: Sequence[str]) -> Floats:
    """A bank's words come up again and again, so a process soon has few to encode."""
    known = _WORD_VECTORS.of(ctx.db).setdefault(encoder.name, {})
    found = {word: vector for word in words if (vector := known.get(hash(word))) is not None}
    if lacking := sorted(set(words) - found.keys()):
        if len(known) > _REMEMBERED:
            known.clear()
        for word, vector in zip(lacking, encoder.encode(lacking).astype(np.float16), strict=True):
            found[word] = known[hash(word)] = vector
    return np.array([found[word] for word in words], np.float32)
