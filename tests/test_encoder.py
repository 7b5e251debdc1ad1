"""The real encoder."""

import shutil

import numpy as np
import pytest

from afterwit import settings
from afterwit.models import files
from afterwit.models.encoder import LocalEncoder

TEXTS = [
    "Refunds take two weeks.",
    "You get your money back in 14 days.",
    "The gym is on the second floor, by the lift.",
]


def load(source=None, cache=None):
    defaults = settings.load()
    return LocalEncoder(files.prepare(source or defaults.encoder, cache or defaults.cache))


def test_like_meanings_are_close_in_both_languages():
    first, same, other, chinese = load().encode([*TEXTS, "退款需要两周。"])
    assert min(first @ same, first @ chinese) > first @ other + 0.3


def test_a_batch_gives_what_each_text_gives_alone():
    encoder = load()
    alone = np.concatenate([encoder.encode([text]) for text in TEXTS])
    assert (alone * encoder.encode(TEXTS)).sum(axis=1) == pytest.approx(1, abs=0.01)


def test_our_graph_from_a_local_folder_matches_the_published_one(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        shutil.copy(files.fetch("sentence-transformers/all-MiniLM-L6-v2", name), folder)
    ours, published = load(str(folder), tmp_path).encode(TEXTS), load("Xenova/all-MiniLM-L6-v2").encode(TEXTS)
    assert (ours * published).sum(axis=1).min() > 0.98
