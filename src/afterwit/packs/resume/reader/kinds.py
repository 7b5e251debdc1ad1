"""What a few words are likely to be: a job's title, an employer, a place, a heading. It needs no download.

A linear model reads their words, endings and shape. `benchmarks/resume_files/fit.py` fits it on model-written phrases.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from afterwit.packs.resume.reader import names
from afterwit.packs.resume.reader.words import folded
from afterwit.text.unicode import HAN, han_count

WEIGHTS = Path(__file__).with_name("kinds.npz")
HEADINGS = ("work", "education", "projects", "skills", "summary", "other")
KINDS = ("title", "employer", "place", "other", "school", "degree", "project", "person", "achievement", "duty")
KINDS += tuple(f"heading:{name}" for name in HEADINGS)  # type: ignore[assignment]
BUCKETS = 2**16
_TOKEN = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+|\d+|[^\w\s]")

Chances = dict[str, float]


@lru_cache(4096)
def of(text: str) -> Chances:
    logits = _weights()[features(text)].sum(axis=0)
    return dict(zip(KINDS, np.exp(logits - np.logaddexp.reduce(logits)).tolist(), strict=True))


def chance(text: str, *kinds: str) -> float:
    return sum(of(text)[kind] for kind in kinds)


@cache
def _weights() -> NDArray[np.float32]:
    with np.load(WEIGHTS) as stored:
        return np.asarray(stored["rounded"] * stored["scale"], np.float32)


def features(text: str) -> list[int]:
    return sorted({crc32(feature.encode(errors="replace")) % BUCKETS for feature in _features(folded(text).strip())})


def _features(text: str) -> Iterator[str]:
    script = "zh" if han_count(text) else "en"
    tokens = ["0" if token.isdigit() else token for token in _TOKEN.findall(text.casefold())][:60]
    edged = ["^", *tokens, "$"]
    yield f"{script} size {int(np.log2(1 + len(tokens)) * 2)}"
    for size in (1, 2, 3) if script == "zh" else (1, 2):
        yield from (" ".join(edged[at : at + size]) for at in range(len(edged) - size + 1))
    latin = [token for token in tokens if token.isascii() and len(token) > 3]
    for size in (2, 3, 4):
        yield from (f"-{word[-size:]}" for word in latin)
        yield from (f"{end} -{word[-size:]}" for end, word in zip("^$", latin[:1] + latin[-1:], strict=False))
    yield from (f"{word[:5]}-" for word in latin)
    # Capitals say nothing where every letter is one.
    cased = [word[0].isupper() for word in re.findall(r"[A-Za-z]{4,}", text)]
    yield f"{script} capitals {round(3 * sum(cased) / len(cased)) if cased else None} {text[:1].islower()}"
    yield from (f"{script} is {kind}" for kind in names.KINDS if names.is_a(text, kind))
    if names.PLACE.fullmatch(text):
        yield "is place"
