"""The real encoder."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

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


def test_the_same_weights_in_robertas_layout_give_the_same_vectors(tmp_path):
    source, folder = "sentence-transformers/all-MiniLM-L6-v2", tmp_path / "model"
    folder.mkdir()
    shutil.copy(files.fetch(source, "tokenizer.json"), folder)
    shape = json.loads(files.fetch(source, "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(shape | {"model_type": "xlm-roberta", "pad_token_id": 1}))
    weights = load_file(files.fetch(source, "model.safetensors"))
    places, types = "embeddings.position_embeddings.weight", "embeddings.token_type_embeddings.weight"
    weights[places] = np.pad(weights[places], [(2, 0), (0, 0)], constant_values=1)
    weights[types] = weights[types][:1]
    save_file({f"roberta.{name}": tensor for name, tensor in weights.items()}, folder / "model.safetensors")
    ours, published = load(str(folder), tmp_path).encode(TEXTS), load("Xenova/all-MiniLM-L6-v2").encode(TEXTS)
    assert (ours * published).sum(axis=1).min() > 0.98
