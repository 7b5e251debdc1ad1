"""One tokenizer for search and for checks: English stems, Chinese bigrams, identifiers whole."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import Stemmer

from afterwit.runtime import pace
from afterwit.text.unicode import HAN, han_count, plain

_DENSE = f"{HAN}\u3040-\u30ff\uac00-\ud7af"  # scripts with no spaces between words
_LETTER = rf"[^\W_{_DENSE}]"
_TOKEN = re.compile(rf"([{_DENSE}]+)|({_LETTER}+(?:[-_./:@']{_LETTER}+)*)")
_SPELT = re.compile(r"[a-z]+(?:'[a-z]+)?")
_JOINER = re.compile(r"[-_./:@]")
_CLITIC = re.compile(r"(?:n't|'s|'re|'ve|'ll|'d|'m)$")
_LONGEST = 64  # a longer run is a blob, and would overflow an index row

_STOP_WORDS = """
a about also am an and any are as at be been being but by ca can could did do does doing for from had has
have having he her hers him his how i if in into is it its just me my no not of on or our ours please she
should so some such than that the their theirs them then there these they this those to too us very was we
were what when where which while who whom whose why will with wo would you your yours
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_STOP_CHARACTERS = frozenset("的了吗呢吧啊呀哦嘛么是我你您他她它们这那和与及或在就都也很请")
_STOP_PHRASES = re.compile("请问|什么|怎么样|怎么|怎样|如何|多少|哪里|哪儿|哪些|哪个|可以|一下")

_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def terms(text: str, *, characters: bool = False) -> list[str]:
    """The content words of a text, in order and with repeats.

    `characters` adds each Chinese character, so that a search finds one-character words.
    """
    pace.check()
    words: list[str] = []
    folded = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    for dense, word in _TOKEN.findall(_STOP_PHRASES.sub(" ", folded)):
        words += _bigrams(dense, characters) if dense else _word(word[:_LONGEST])
    return words


def english_words(text: str) -> list[str]:
    """Its content words in Latin letters, each once, and as they are spelt."""
    words = (_CLITIC.sub("", word) for word in _SPELT.findall(text.lower().replace("’", "'")))
    return list(dict.fromkeys(word for word in words if 1 < len(word) <= _LONGEST and word not in STOP_WORDS))


def placed_terms(text: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each content word or Chinese character: where it starts and ends, and the terms that it is a part of."""
    for match in _TOKEN.finditer(plain(text)):
        if run := match[1]:
            for place, character in enumerate(run):
                if character not in _STOP_CHARACTERS:
                    pairs = _bigrams(run[max(0, place - 1) : place + 2], False)
                    yield match.start() + place, match.start() + place + 1, pairs or [character]
        elif stems := _word(match[2].casefold()[:_LONGEST]):
            yield *match.span(), stems


def _bigrams(run: str, characters: bool) -> list[str]:
    pairs = [run[i : i + 2] for i in range(len(run) - 1)]
    if characters:
        return pairs + [character for character in run if character not in _STOP_CHARACTERS]
    return [pair for pair in pairs or [run] if _STOP_CHARACTERS.isdisjoint(pair)]


@lru_cache(maxsize=50_000)
def _word(word: str) -> list[str]:
    word = _CLITIC.sub("", word)
    parts = _JOINER.split(word)
    stems = [stem(part) for part in parts if part and part not in STOP_WORDS]
    return [word, *stems] if len(parts) > 1 else stems


def count_tokens(text: str) -> int:
    """About how many tokens an LLM makes of a text."""
    han = han_count(text)
    return han + (len(text) - han + 3) // 4


def fewest_tokens(text: str) -> int:
    """A count that no LLM's tokenizer goes under: a token a word, and two for five characters."""
    return len(text.split()) + han_count(text) * 2 // 5
