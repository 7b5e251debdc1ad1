"""Builds an int8 ONNX graph from the safetensors of a BERT model, or of an XLM-RoBERTa, which differs little."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from safetensors import safe_open

from afterwit.models.graph import FUSED, Graph

# By a model's type: what its weights' names may start with, and the two layers of its classifier.
_NAMES = {
    "bert": ("bert.", "pooler.dense", "classifier"),
    "xlm-roberta": ("roberta.", "classifier.dense", "classifier.out_proj"),
}


def supported(config: dict[str, Any]) -> bool:
    return config.get("model_type") in _NAMES and config.get("hidden_act") == "gelu"


def build(weights_file: Path, config: dict[str, Any], folder: Path) -> None:
    with safe_open(weights_file, framework="numpy") as weights:
        prefix, pooler, classifier = _NAMES[config["model_type"]]
        _Bert(weights, config, prefix).write(folder, pooler, classifier)


class _Bert(Graph):
    def write(self, folder: Path, pooler: str, classifier: str) -> None:
        hidden = self.embeddings()
        layers = self.config["num_hidden_layers"]
        classifies = f"{classifier}.weight" in self.names
        for index in range(layers):
            # A classifier reads only the first token, so the last layer need work out no other.
            wanted = self.first_token(hidden) if classifies and index == layers - 1 else hidden
            hidden = self.layer(wanted, hidden, f"encoder.layer.{index}")
        if classifies:
            hidden = self.dense(self.add("Tanh", [self.dense(hidden, pooler)]), classifier)
        width = self.config["hidden_size"]
        declare = helper.make_tensor_value_info
        inputs = [
            declare("words", TensorProto.FLOAT, ["batch", "length", width]),
            declare("positions", TensorProto.INT32, ["length"]),
            declare("types", TensorProto.INT32, ["batch", "length"]),
            declare("mask", TensorProto.INT32, ["batch", "length"]),
        ]
        self.save(folder, inputs, hidden)

    def embeddings(self) -> str:
        by_place = self.tensor("embeddings.position_embeddings.weight")
        by_type = self.tensor("embeddings.token_type_embeddings.weight")
        if self.config["model_type"] == "xlm-roberta":
            by_place = by_place[self.config["pad_token_id"] + 1 :]  # it counts places from after the padding's id
            by_type = by_type[[0, 0]]  # and does not tell the two texts of a pair apart
        places = self.add("Gather", [self.constant(by_place), "positions"])
        types = self.add("Gather", [self.constant(by_type), "types"])
        return self.norm("words", self.add("Add", [places, types]), "embeddings")

    def first_token(self, hidden: str) -> str:
        return self.add("Gather", [hidden, self.constant(np.zeros(1, np.int64))], axis=1)

    def layer(self, hidden: str, seen: str, name: str) -> str:
        sources = {"query": hidden, "key": seen, "value": seen}
        heads = [self.dense(source, f"{name}.attention.self.{part}") for part, source in sources.items()]
        count = self.config["num_attention_heads"]
        mixed = self.add("MultiHeadAttention", [*heads, "", "mask"], FUSED, num_heads=count)
        return self.after_attention(mixed, hidden, name)
