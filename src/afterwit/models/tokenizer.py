"""A local model's own tokenizer."""

import json
import shutil
from pathlib import Path

import numpy as np


def prepare(description: Path, pieces: Path | None, folder: Path) -> None:
    """Copy a tokenizer into the model's folder.

    `tokenizers` takes 340 MB and over a second to load a multilingual vocabulary. SentencePiece
    does the same work in a fraction of each, so it is used where the model ships its file.
    """
    model = json.loads(description.read_bytes())["model"]
    if not pieces or model.get("type") != "Unigram":
        shutil.copyfile(description, folder / "tokenizer.json")
        return
    from sentencepiece import SentencePieceProcessor

    shutil.copyfile(pieces, folder / "pieces.model")
    splitter = SentencePieceProcessor(model_proto=pieces.read_bytes())
    # The two files number the same pieces differently, and the weights follow `description`.
    ids = {piece: index for index, (piece, _) in enumerate(model["vocab"])}
    order = [ids[splitter.id_to_piece(index)] for index in range(len(splitter))]
    np.save(folder / "pieces.npy", np.array(order, np.int32))


class Tokenizer:
    def __init__(self, folder: Path, max_length: int) -> None:
        self._max_length = max_length
        self._ids = None
        if (folder / "pieces.model").exists():
            from sentencepiece import SentencePieceProcessor

            self._splitter = SentencePieceProcessor(model_proto=(folder / "pieces.model").read_bytes())
            self._ids = np.load(folder / "pieces.npy")
        else:
            import tokenizers

            described = tokenizers.Tokenizer.from_file(folder / "tokenizer.json")
            described.padding, described.truncation = None, tokenizers.Truncation(max_length)
            self._compiled = described.compile()

    def pair(self, first: list[int], second: list[int]) -> tuple[list[int], int]:
        """Two encoded texts as one input, and where the second starts. The first gets half of the room at most."""
        first = [*first[:-1][: self._max_length // 2], first[-1]]
        joint = [] if self._ids is None else [first[-1]]  # RoBERTa's kind doubles the separator
        return [*first, *joint, *second[1:-1][: self._max_length - len(first) - 2], second[-1]], len(first)

    def encode(self, text: str) -> list[int]:
        text = text[: self._max_length * 20]
        if self._ids is None:
            return self._compiled.encode(text).ids
        pieces = self._splitter.encode(text)[: self._max_length - 2]
        return list(self._ids[[self._splitter.bos_id(), *pieces, self._splitter.eos_id()]])
