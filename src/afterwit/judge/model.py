"""The entailment model: fetched once, with the adapter merged in, and run on ONNX Runtime."""

import json
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache, partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterwit.errors import Unavailable
from afterwit.judge import tokens
from afterwit.judge.outcomes import EVASION, Outcome
from afterwit.judge.passes import Pass
from afterwit.judge.tokens import TokenRow, Tokens
from afterwit.models import files
from afterwit.models.lazy import Lazy
from afterwit.models.native import native
from afterwit.models.transformer import batches, session
from afterwit.runtime import pace
from afterwit.settings import Settings

ADAPTER = Path(__file__).with_name("adapter.safetensors")
Logits = NDArray[np.float32]

_REMEMBERED = 20_000
_NEVER = -30.0
_LABELS = {"entailment": Outcome.SUPPORTED, "neutral": Outcome.UNSUPPORTED, "contradiction": Outcome.CONTRADICTED}


class Judge:
    """Thread-safe. One that is not `tuned` is a plain entailment model, which judges only a pass as a whole."""

    def __init__(self, folder: Path) -> None:
        self._about = json.loads((folder / "about.json").read_bytes())
        self.name: str = self._about["fingerprint"]
        self.tuned: bool = self._about["outcomes"] is None
        with native():
            self.tokens = Tokens(folder)
            self._session = session(folder, without=["SkipLayerNormFusion"])
        self._words = np.load(folder / "words.npy", mmap_mode="r")
        self._scales = np.load(folder / "scales.npy")
        self._buckets = np.load(folder / "buckets.npy")
        self._known: OrderedDict[bytes, Logits] = OrderedDict()
        self._lock = threading.Lock()
        self._pace = 0.001  # seconds a token, as last seen

    def read(self, passes: Sequence[Pass], deadline: float | None = None) -> list[Logits | None]:
        """For each pass, the logits of the whole and of each sentence. None if there was no time for it."""
        keys = [blake2b(repr(shown).encode(errors="replace"), digest_size=16).digest() for shown in passes]
        with self._lock:
            read = {key: self._known[key] for key in keys if key in self._known}
        new = {key: shown for key, shown in zip(keys, passes, strict=True) if key not in read}
        with native():
            rows = [self.tokens.row(shown) for shown in new.values()]
        new_keys = list(new)
        lengths = [len(row.ids) for row in rows]
        # Those that were given first go first.
        for batch in sorted(batches(lengths), key=min):
            with pace.model_pass():
                size = sum(lengths[at] for at in batch)
                started = time.monotonic()
                if deadline is not None and started + size * self._pace > deadline:
                    self._pace *= 0.9  # or one stall would keep the model from ever being tried again
                    break
                read |= zip((new_keys[at] for at in batch), self._run([rows[at] for at in batch]), strict=True)
            self._pace = (self._pace + (time.monotonic() - started) / size) / 2
        self._remember(read)
        return [read.get(key) for key in keys]

    def _remember(self, read: dict[bytes, Logits]) -> None:
        with self._lock:
            for key, logits in read.items():
                self._known[key] = logits
                self._known.move_to_end(key)
            while len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)

    def _run(self, rows: list[TokenRow]) -> list[Logits]:
        with native():
            logits = self._session.run(None, self._inputs(rows))[0]
        if not self.tuned:
            of_whole = logits[:, :1]
            logits = np.full((*logits.shape[:2], EVASION + 1), _NEVER, np.float32)
            logits[:, :, self._about["outcomes"]] = of_whole
        return [padded[: len(row.pools)].copy() for padded, row in zip(logits, rows, strict=True)]

    def _inputs(self, rows: list[TokenRow]) -> dict[str, Any]:
        length = max(len(row.ids) for row in rows)
        ids, marks, mask = np.zeros((3, len(rows), length), np.int32)
        pools = np.zeros((len(rows), max(len(row.pools) for row in rows), length), np.float32)
        for at, row in enumerate(rows):
            ids[at, : len(row.ids)], marks[at, : len(row.ids)], mask[at, : len(row.ids)] = row.ids, row.marks, 1
            for pool, (start, end) in enumerate(row.pools):
                pools[at, pool, start:end] = 1 / (end - start)
        places = np.arange(length)
        distances = self._buckets[places[:, None] - places + tokens.LONGEST - 1]
        low, high = distances.min(), distances.max()
        distances = (distances - low).astype(np.int32)
        return {
            "words": self._words[ids] * self._scales[ids][:, :, None],
            "marks": marks,
            "mask": mask,
            "pools": pools,
            "rows": np.arange(low, high + 1, dtype=np.int64),
            "distances": distances,
            "reversed": np.ascontiguousarray(distances.T),
            "shape": np.array([len(rows), self._about["heads"], length, length], np.int64),
        }


def shared_judge(settings: Settings) -> Lazy[Judge]:
    """One copy of a model for the whole process."""
    return _shared(settings.judge_source, settings.cache)


@cache
def _shared(source: str, folder: Path) -> Lazy[Judge]:
    make = partial(load, source, folder)
    return Lazy("judge", source, make, remote=False, is_fetched=lambda: place(source, folder, ADAPTER).exists())


def load(source: str, cache: Path, adapter: Path = ADAPTER) -> Judge:
    return Judge(files.filled(place(source, cache, adapter), lambda folder: _fill(folder, source, adapter)))


def place(source: str, cache: Path, adapter: Path) -> Path:
    return files.place(source, cache, f"-{files.fingerprint(adapter)[:8]}")


def _fill(folder: Path, source: str, adapter: Path) -> None:
    from safetensors import safe_open
    from safetensors.numpy import load_file

    from afterwit.models import deberta

    config, vocabulary = files.fetch(source, "config.json"), files.fetch(source, "tokenizer.json")
    if not config or not vocabulary:
        raise Unavailable(f"{source} lacks config.json or tokenizer.json")
    shape = json.loads(config.read_bytes())
    labels = [name.lower() for _, name in sorted(shape.get("id2label", {}).items())]
    if not deberta.supported(shape) or sorted(labels) != sorted(_LABELS):
        raise Unavailable(f"{source} is not a DeBERTa-v3 with the labels entailment, neutral and contradiction")
    if not (weights := files.fetch(source, "model.safetensors")):
        raise Unavailable(f"{source} lacks model.safetensors")
    base = files.fingerprint(weights)
    with safe_open(adapter, framework="numpy") as file:
        fits = file.metadata()["base"] == base
    tokens.prepare(vocabulary, folder)
    with native():
        deberta.build(weights, shape, folder, load_file(adapter) if fits else {}, tokens.LONGEST)
    about = {
        "fingerprint": f"{base}-{files.fingerprint(adapter)}" if fits else base,
        "heads": shape["num_attention_heads"],
        "outcomes": None if fits else [_LABELS[name] for name in labels],
    }
    (folder / "about.json").write_text(json.dumps(about))
