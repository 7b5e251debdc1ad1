"""The local encoder: text to unit vectors, on ONNX Runtime."""

import json
import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterwit.models import files
from afterwit.models.native import native
from afterwit.models.tokenizer import Tokenizer
from afterwit.text.unicode import shorten

log = logging.getLogger("afterwit")

Vectors = NDArray[np.float32]

_BATCH_TOKENS = 512  # larger batches are no faster on a CPU, and their buffers stay resident
_RETRY_SECONDS = 300


class Encoder:
    """A loaded model. Thread-safe."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime

        about = json.loads((folder / "about.json").read_bytes())
        self.name: str = about["fingerprint"]  # of the weights, so a mirror or a copy is the same model
        self._first_token = about["first_token"]
        self._tokenizer = Tokenizer(folder, about["max_length"])
        self._words = self._scales = None
        if (folder / "words.npy").exists():
            self._words = np.load(folder / "words.npy", mmap_mode="r")
            self._scales = np.load(folder / "scales.npy")
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Spinning threads would take the processor from the app that we run inside.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One unit vector for each of one or more texts."""
        with native():
            ids = [self._tokenizer.encode(text) for text in texts]
        # Like lengths go together, so that little of a batch is padding.
        batches: list[list[int]] = [[]]
        for index in sorted(range(len(ids)), key=lambda index: len(ids[index])):
            if batches[-1] and (len(batches[-1]) + 1) * len(ids[index]) > _BATCH_TOKENS:
                batches.append([])
            batches[-1].append(index)
        pooled = np.concatenate([self._pool([ids[index] for index in batch]) for batch in batches])
        vectors = np.empty_like(pooled)
        vectors[np.concatenate(batches)] = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
        return vectors

    def _pool(self, rows: list[list[int]]) -> Vectors:
        ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
        mask = np.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)], mask[index, : len(row)] = row, 1
        with native():
            hidden = self._session.run(None, self._inputs(ids, mask))[0]
        pooled = hidden[:, 0] if self._first_token else (hidden * mask[:, :, None].astype(np.float32)).sum(axis=1)
        return np.asarray(pooled, np.float32)

    def _inputs(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> dict[str, Any]:
        if self._words is None or self._scales is None:
            known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            return {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        return {
            "words": self._words[ids] * self._scales[ids][:, :, None],
            "positions": np.arange(ids.shape[1], dtype=np.int32),
            "types": np.zeros(ids.shape, np.int32),
            "mask": mask.astype(np.int32),
        }


class LazyEncoder:
    """Loads an encoder on first use, in a thread, so that a caller with a deadline need not wait."""

    def __init__(self, source: str, cache: Path) -> None:
        self.source, self._cache = source, cache
        self.problem = "The encoder is off (AFTERWIT_ENCODER=off)." if source == "off" else None
        self._encoder: Encoder | None = None
        self._loader: threading.Thread | None = None
        self._next_try = 0.0
        self._lock = threading.Lock()

    def get(self, wait: float | None = None) -> Encoder | None:
        """The encoder, or None with the reason in `problem`."""
        if self._encoder or self.source == "off":
            return self._encoder
        with self._lock:
            if not (self._loader and self._loader.is_alive()) and time.monotonic() >= self._next_try:
                self.problem = self.problem or "The encoder is still loading."
                self._loader = threading.Thread(target=self._load, name="afterwit-encoder", daemon=True)
                self._loader.start()
        # After one failure, later tries hold nobody up.
        if self._loader and not self._next_try:
            self._loader.join(wait)
        return self._encoder

    def _load(self) -> None:
        try:
            folder = files.prepare(self.source, self._cache)
            with native():
                self._encoder = Encoder(folder)
            self.problem = None
        except Exception as error:
            self.problem = (
                f"The encoder {self.source} could not be loaded ({shorten(str(error), 160)}). "
                "Set HF_ENDPOINT to a mirror, or AFTERWIT_ENCODER to a local folder or to 'off'."
            )
            self._next_try = time.monotonic() + _RETRY_SECONDS
            log.warning("%s Going on with keywords only.", self.problem)


_shared: dict[tuple[str, Path], LazyEncoder] = {}


def shared_encoder(source: str, cache: Path) -> LazyEncoder:
    """One copy of a model for the whole process."""
    return _shared.setdefault((source, cache), LazyEncoder(source, cache))
