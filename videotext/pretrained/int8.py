"""A stack of BERT blocks with int8 weights and activations, which OpenVINO runs on a CPU."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Float32

from videotext import extras
from videotext.io import cpu
from videotext.layers.dropout import NO_DROPOUT
from videotext.layers.transformer import EncoderBlock, gelu
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import Tokenizer
from videotext.pretrained.text_encoder import TextEncoder

Tokens = Float32[np.ndarray, "rows length width"]
Node = Any  # of OpenVINO's graph


@jax.jit
def _made_up_inputs(
    block: EncoderBlock, x: Float[Array, "rows length width"]
) -> tuple[Float[Array, "rows length width"], dict[str, Float[Array, "rows length _"]]]:
    """The block's output, and the inputs of its linear maps."""
    attention = block.attention
    mixed = attention.mix(attention.query(x), *attention.keys_values(x))
    attended = block.attention_norm(x + attention.output(mixed))
    hidden = gelu(block.expand(attended))
    inputs = {"attention.query": x, "attention.output": mixed, "expand": attended}
    return block.mlp_norm(attended + block.contract(hidden)), inputs | {"contract": hidden}


class Int8Transformer:
    """An encoder's `transformer`, for prediction. `weights` are its own, with no adapters.

    Each token has its own scale, so a text's result does not depend on the texts beside it.
    """

    def __init__(self, encoder: TextEncoder, weights: Weights, tokenizer: Tokenizer) -> None:
        openvino, settings = extras.openvino(), encoder.settings
        self._ops, self._settings, self._weights = openvino.opset13, settings, weights
        self._levels = 127 if cpu.sums_int8_safely() else 64
        # An encoder's few huge channels are the same for any text, so random words find them.
        ids = np.random.default_rng(0).integers(min(3000, tokenizer.size), size=(8, 16))
        ids[:, [0, -1]] = tokenizer.encode([""], 2)[0]
        sample = encoder.embed(ids, np.arange(16), NO_DROPOUT)  # type: ignore[arg-type]
        x = tokens = self._ops.parameter([-1, -1, settings.width], np.float32)
        mask = self._ops.parameter([-1, 1, -1, -1], np.float32)
        for layer, block in enumerate(encoder.transformer.blocks):
            sample, inputs = _made_up_inputs(block, sample)
            self._inputs = {
                f"blocks.{layer}.{name}": np.concatenate(np.asarray(seen))
                for name, seen in inputs.items()
            }
            x = self._block(f"blocks.{layer}", x, mask)
        options = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        self._compiled = openvino.compile_model(openvino.Model([x], [tokens, mask]), "CPU", options)
        del self._weights, self._inputs

    def __call__(self, x: Tokens, mask: Bool[np.ndarray, "rows length length"]) -> Tokens:
        used, found = mask.any((1, 2)), np.zeros_like(x)  # Rows of padding alone are left out.
        if used.any():
            added = np.where(mask[used, None], np.float32(0), np.float32(-1e9))
            # Each call has its own request, so that threads can share the model.
            found[used] = self._compiled.create_infer_request().infer([x[used], added])[0]
        return found

    def _block(self, name: str, x: Node, mask: Node) -> Node:
        ops, heads, swap = self._ops, self._settings.heads, [0, 2, 1, 3]
        by_head = [0, 0, heads, self._settings.width // heads]
        parts = self._linear(x, *(f"{name}.attention.{p}" for p in ("query", "key", "value")))
        parts = [ops.transpose(ops.reshape(part, by_head, True), swap) for part in parts]
        mixed = ops.transpose(ops.scaled_dot_product_attention(*parts, mask), swap)
        mixed = ops.reshape(mixed, [0, 0, self._settings.width], True)
        (attended,) = self._linear(mixed, f"{name}.attention.output")
        x = self._norm(x + attended, f"{name}.attention_norm")
        hidden = ops.gelu(self._linear(x, f"{name}.expand")[0], "erf")
        return self._norm(x + self._linear(hidden, f"{name}.contract")[0], f"{name}.mlp_norm")

    def _norm(self, x: Node, name: str) -> Node:
        normed = self._ops.mvn(x, [2], True, self._settings.norm_epsilon, "inside_sqrt")
        return normed * self._weight(f"{name}.scale") + self._weight(f"{name}.bias")

    def _linear(self, x: Node, *names: str) -> list[Node]:
        """Each named linear map of `x`, which is rounded once for all of them.

        As in SmoothQuant (Xiao et al., 2023), the weights take over part of each large channel.
        """
        ops, seen = self._ops, self._inputs[names[0]]
        centre = seen.mean(0)
        reach = np.abs(seen - centre).max(0)
        smoothing = np.sqrt(np.maximum(reach, np.median(reach) + 1e-6))
        x = x * (1 / smoothing) + (-centre / smoothing)
        largest = ops.maximum(ops.reduce_max(ops.abs(x), [2], True), np.float32(1e-12))
        limits = [np.float32(-128 / 127), np.float32(1)] * 2
        rounded, results = ops.fake_quantize(x / largest, *limits, 256), []
        for name in names:
            kernel = self._weight(f"{name}.kernel")
            bias, kernel = self._weight(f"{name}.bias") + centre @ kernel, kernel.T * smoothing
            step = np.maximum(np.abs(kernel).max(1, keepdims=True), 1e-12) / self._levels
            whole = ops.constant(np.rint(kernel / step).astype(np.int8, order="C"))
            product = ops.matmul(rounded, ops.convert(whole, "f32") * step, False, True)
            results.append(product * largest + bias)
        return results

    def _weight(self, name: str) -> Float32[np.ndarray, "..."]:
        return np.array(self._weights[name])
