"""A stack of BERT blocks with int8 weights and activations, which OpenVINO runs on a CPU."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float32

from videotext import extras
from videotext.layers.transformer import TransformerSettings
from videotext.pretrained.hub import Weights

Tokens = Float32[np.ndarray, "rows length width"]
Node = Any  # of OpenVINO's graph


class Int8Transformer:
    """`Transformer` for prediction. Each column of a weight, and each token, has its own scale.

    So a text's result does not depend on the texts beside it, and no calibration data is needed.
    """

    def __init__(self, settings: TransformerSettings, weights: Weights) -> None:
        openvino = extras.openvino()
        self._ops, self._settings, self._weights = openvino.opset13, settings, weights
        x = tokens = self._ops.parameter([-1, -1, settings.width], np.float32)
        mask = self._ops.parameter([-1, 1, -1, -1], np.float32)
        for layer in range(settings.layers):
            x = self._block(f"blocks.{layer}", x, mask)
        options = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        self._run = openvino.compile_model(openvino.Model([x], [tokens, mask]), "CPU", options)
        del self._weights

    def __call__(self, x: Tokens, mask: Bool[np.ndarray, "rows length length"]) -> Tokens:
        return self._run([x, np.where(mask[:, None], np.float32(0), np.float32(-1e9))])[0]

    def _block(self, name: str, x: Node, mask: Node) -> Node:
        ops, heads, swap = self._ops, self._settings.heads, [0, 2, 1, 3]
        by_head = [0, 0, heads, self._settings.width // heads]
        parts = self._linear(x, *(f"{name}.attention.{p}" for p in ("query", "key", "value")))
        parts = [ops.transpose(ops.reshape(part, by_head, True), swap) for part in parts]
        mixed = ops.transpose(ops.scaled_dot_product_attention(*parts, mask), swap)
        mixed = ops.reshape(mixed, [0, 0, self._settings.width], True)
        x = self._norm(
            x + self._linear(mixed, f"{name}.attention.output")[0], f"{name}.attention_norm"
        )
        hidden = ops.gelu(self._linear(x, f"{name}.expand")[0], "erf")
        return self._norm(x + self._linear(hidden, f"{name}.contract")[0], f"{name}.mlp_norm")

    def _norm(self, x: Node, name: str) -> Node:
        normed = self._ops.mvn(x, [2], True, self._settings.norm_epsilon, "inside_sqrt")
        return normed * self._weight(f"{name}.scale") + self._weight(f"{name}.bias")

    def _linear(self, x: Node, *names: str) -> list[Node]:
        """Each named linear map of `x`, which is rounded once for all of them."""
        ops = self._ops
        largest = ops.maximum(ops.reduce_max(ops.abs(x), [2], True), np.float32(1e-12))
        limits = [np.float32(-128 / 127), np.float32(1)] * 2
        rounded = ops.fake_quantize(x / largest, *limits, 256)
        results = []
        for name in names:
            kernel = np.asarray(self._weights[f"{name}.kernel"]).T
            step = np.maximum(np.abs(kernel).max(1, keepdims=True), 1e-12) / 127
            whole = ops.constant(np.rint(kernel / step).astype(np.int8, order="C"))
            product = ops.matmul(rounded, ops.convert(whole, "f32") * step, False, True)
            results.append(product * largest + self._weight(f"{name}.bias"))
        return results

    def _weight(self, name: str) -> Node:
        return self._ops.constant(np.array(self._weights[name]))
