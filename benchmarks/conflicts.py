"""The conflicts that a bank asks about, once a made-up help centre has been loaded into it."""

import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import memory
from benchmarks.help_centres import Centre, Quote, centres, holds
from benchmarks.measure import show

_WORD = re.compile(r"[A-Za-z]{4,}|[\u4e00-\u9fff]")
_COMMON = 0.1  # of pages. A word that is on fewer is changed in each copy
_FEW, _MANY = 200, 2000  # pages


def run(data: Path | None, name: str = "score", *, scaling: bool = True) -> None:
    sets = centres(name)
    total: Counter[str] = Counter()
    for centre in sets:
        asked, seconds = _checked(centre.pages)
        counts = _counts(centre, asked)
        total.update(counts)
        _show(centre.name, counts)
        show(f"{centre.name}: processor time for {len(centre.pages)} pages", f"{seconds:.0f} s")
    _show("all", total, "80%", "85%")
    if scaling:
        few, many = (_checked(dict(islice(_copies(sets), size)))[1] for size in (_FEW, _MANY))
        show(f"{_MANY:,} pages against {_FEW}", f"{many / few:.1f} times ({many:.0f} s, {few:.0f} s)", "13")


def _checked(pages: dict[str, str]) -> tuple[list[list[Quote]], float]:
    """What each open conflict quotes, and the processor's seconds for loading and checking."""
    with TemporaryDirectory() as folder, chdir(folder), memory.temporary() as wit:
        for path, text in pages.items():
            Path("help", path).parent.mkdir(parents=True, exist_ok=True)
            Path("help", path).write_text(text, encoding="utf-8")
        bank = wit.bank("help")
        wit._engine.warm(None)
        started = time.process_time()
        bank.retain_files("help")
        wit.drain()
        seconds = time.process_time() - started
        conflicts = [question for question in bank.inbox(everything=True) if question.kind == "conflict"]
        asked = [[(quote.document_id.removeprefix("help/"), quote.quote) for quote in one.quotes] for one in conflicts]
    return asked, seconds


def _counts(centre: Centre, asked: list[list[Quote]]) -> dict[str, int]:
    return {
        "planted": len(centre.conflicts),
        "found": sum(any(holds(quoted, pair) for quoted in asked) for pair in centre.conflicts),
        "listed": len(asked),
        "real": sum(any(holds(quoted, pair) for pair in centre.conflicts) for quoted in asked),
        "lookalikes": len(centre.lookalikes),
        "flagged": sum(any(holds(quoted, pair) for quoted in asked) for pair in centre.lookalikes),
    }


def _show(name: str, counts: dict[str, int], found_target: str = "", real_target: str = "") -> None:
    def of(part: str, whole: str) -> str:
        return f"{counts[part]} of {counts[whole]} ({counts[part] / max(1, counts[whole]):.0%})"

    show(f"{name}: planted conflicts found", of("found", "planted"), found_target)
    show(f"{name}: listed conflicts that are real", of("real", "listed"), real_target)
    show(f"{name}: look-alikes flagged", of("flagged", "lookalikes"))


def _copies(sets: list[Centre]) -> Iterator[tuple[str, str]]:
    """Pages without end. In each copy of a centre the rarer words change places, so no cache has seen its sentences."""
    for seed, centre in enumerate(cycle(sets)):
        holders = Counter(word for text in centre.pages.values() for word in set(_WORD.findall(text)))
        rare = sorted(word for word, count in holders.items() if count < _COMMON * len(centre.pages))
        others = dict(zip(rare, random.Random(seed).sample(rare, len(rare)), strict=True))
        for path, text in centre.pages.items():
            yield f"{seed}/{path}", _reworded(text, others)


def _reworded(text: str, others: dict[str, str]) -> str:
    return _WORD.sub(lambda word: others.get(word[0], word[0]), text)
