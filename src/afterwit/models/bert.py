"""Builds an int8 ONNX graph from a BERT model's safetensors, so that PyTorch is never needed.

The vocabulary table stays out of the graph. It is most of a multilingual model, and as a
memory-mapped file only the rows in use take memory.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

_FUSED = "com.microsoft"


def supported(config: dict[str, Any]) -> bool:
    return config.get("model_type") == "bert" and config.get("hidden_act") == "gelu"


def build(weights_file: Path, config: dict[str, Any], folder: Path) -> None:
    """Write `model.onnx`, `words.npy` and `scales.npy` into `folder`."""
    with safe_open(weights_file, framework="numpy") as weights:
        graph = _Graph(weights, config)
        _write_words(weights.get_slice(graph.names["embeddings.word_embeddings.weight"]), folder)
        onnx.save(graph.model(), folder / "model.onnx")


def _write_words(table: Any, folder: Path) -> None:
    count, width = table.get_shape()
    words, scales = np.empty((count, width), np.int8), np.empty(count, np.float32)
    for start in range(0, count, 8192):
        end = min(count, start + 8192)
        words[start:end], scales[start:end] = _quantize(table[start:end], 127)
    np.save(folder / "words.npy", words)
    np.save(folder / "scales.npy", scales)


def _quantize(rows: NDArray[Any], top: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    rows = rows.astype(np.float32)
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / top
    return np.round(rows / scales[:, None]).astype(np.int8), scales.astype(np.float32)


class _Graph:
    def __init__(self, weights: Any, config: dict[str, Any]) -> None:
        self.weights, self.config = weights, config
        self.names = {name.removeprefix("bert."): name for name in list(weights.keys())}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def model(self) -> onnx.ModelProto:
        places = self.add("Gather", [self.weight("embeddings.position_embeddings.weight"), "positions"])
        types = self.add("Gather", [self.weight("embeddings.token_type_embeddings.weight"), "types"])
        hidden = self.norm("words", self.add("Add", [places, types]), "embeddings")
        layers, scores = self.config["num_hidden_layers"], "classifier.weight" in self.names
        for index in range(layers):
            # A classifier reads only the first token, so the last layer need work out no other.
            wanted = self.first_token(hidden) if scores and index == layers - 1 else hidden
            hidden = self.layer(wanted, hidden, f"encoder.layer.{index}")
        if scores:
            hidden = self.dense(self.add("Tanh", [self.dense(hidden, "pooler.dense")]), "classifier")
        width = self.config["hidden_size"]
        declare = helper.make_tensor_value_info
        inputs = [
            declare("words", TensorProto.FLOAT, ["batch", "length", width]),
            declare("positions", TensorProto.INT32, ["length"]),
            declare("types", TensorProto.INT32, ["batch", "length"]),
            declare("mask", TensorProto.INT32, ["batch", "length"]),
        ]
        output = declare(hidden, TensorProto.FLOAT, None)
        return helper.make_model(
            helper.make_graph(self.nodes, "bert", inputs, [output], self.constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
            ir_version=9,
        )

    def first_token(self, hidden: str) -> str:
        return self.add("Gather", [hidden, self.constant(np.zeros(1, np.int64))], axis=1)

    def layer(self, hidden: str, seen: str, name: str) -> str:
        sources = {"query": hidden, "key": seen, "value": seen}
        heads = [self.dense(source, f"{name}.attention.self.{part}") for part, source in sources.items()]
        mixed = self.add(
            "MultiHeadAttention", [*heads, "", "mask"], _FUSED, num_heads=self.config["num_attention_heads"]
        )
        hidden = self.norm(self.dense(mixed, f"{name}.attention.output.dense"), hidden, f"{name}.attention.output")
        inner = self.add("Gelu", [self.dense(hidden, f"{name}.intermediate.dense")], _FUSED)
        return self.norm(self.dense(inner, f"{name}.output.dense"), hidden, f"{name}.output")

    def dense(self, source: str, name: str) -> str:
        # Seven bits of range: without VNNI, x86 adds pairs of products in 16 bits, and eight overflow.
        matrix, scales = _quantize(self.weights.get_tensor(self.names[f"{name}.weight"]), 64)
        inputs = [source, self.constant(matrix.T), self.constant(scales), "", self.weight(f"{name}.bias")]
        return self.add("DynamicQuantizeMatMul", inputs, _FUSED)

    def norm(self, source: str, skip: str, name: str) -> str:
        scale, bias = (self.weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        epsilon = float(self.config["layer_norm_eps"])
        return self.add("SkipLayerNormalization", [source, skip, scale, bias], _FUSED, epsilon=epsilon)

    def weight(self, name: str) -> str:
        return self.constant(self.weights.get_tensor(self.names[name]).astype(np.float32))

    def constant(self, array: NDArray[Any]) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def add(self, operator: str, inputs: list[str], domain: str = "", **attributes: Any) -> str:
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], domain=domain, **attributes))
        return output
