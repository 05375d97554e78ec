"""Prediction in a precision that the user chooses."""

import logging
from typing import Any

import einops
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, PyTree

from videotext import extras
from videotext.engine import steps
from videotext.engine.devices import Devices, choose_precision
from videotext.engine.model_spec import ModelSpec, Weights
from videotext.engine.task import Task
from videotext.errors import InputError
from videotext.io.cpu import cpu_features
from videotext.layers import adapters
from videotext.pretrained.int8 import Int8Transformer

PRECISIONS = ("float32", "bfloat16", "float16", "int8", "auto")
_STACK = "text_encoder.transformer."
_log = logging.getLogger(__name__)


def pays(precision: str, device: jax.Device) -> bool:
    """Whether the device is known to multiply faster in this half precision than in float32."""
    if device.platform != "cpu":
        return precision == "float16" or choose_precision("auto", device) == "bfloat16"
    return precision == "bfloat16" and any("bf16" in name for name in cpu_features() or ())


def resolve(requested: str, device: jax.Device) -> str:
    """Checks a precision and resolves "auto". It tells of one that will save no time."""
    if requested not in PRECISIONS:
        raise InputError(f"The precision is {requested!r}. Choose from: {', '.join(PRECISIONS)}.")
    precision = choose_precision(requested, device)
    if precision == "int8":
        if device.platform != "cpu" or jax.process_count() > 1:
            raise InputError("int8 is for one process on a CPU. Choose the precision auto here.")
        extras.openvino()
    elif precision != "float32" and not pays(precision, device):
        message = "This %s has no known fast path for %s, so float32 may well be quicker."
        _log.info(message, device.device_kind, precision)
    return precision


class _Exchange(nnx.Module):
    """Takes the place of a text encoder's blocks: it keeps their inputs, and returns `result`."""

    def __init__(self, inputs: list[tuple[Array, Array]], result: Array | None) -> None:
        self._keep, self._result = inputs.append, nnx.data(result)

    def __call__(self, x: Array, mask: Array, dropout: Any = None) -> Array:
        self._keep((x, jnp.broadcast_to(mask, (*x.shape[:-1], x.shape[-2]))))
        return x if self._result is None else self._result


class Int8Step:
    """The prediction step as two programs, with the text encoder's blocks in int8 between them."""

    def __init__(self, task: Task, spec: ModelSpec, devices: Devices, weights: Weights) -> None:
        self._task, self._devices = task, devices
        stack = {k.removeprefix(_STACK): x for k, x in weights.items() if k.startswith(_STACK)}
        if not stack or not hasattr(task, "text_model"):
            raise _refusal(task)
        model: Any = spec.bind(weights)
        tokenizer = task.text_model.tokenizer
        self._blocks = Int8Transformer(model.text_encoder, adapters.merged(stack), tokenizer)
        before = task.predicting(lambda model, pack: self._around_blocks(model, pack, None)[0])
        after = task.predicting(lambda model, both: self._around_blocks(model, *both)[1])
        self._before = steps.make_predict_step(before, spec, devices)
        self._after = steps.make_predict_step(after, spec, devices)

    def _around_blocks(self, model: Any, pack: PyTree, encoded: Array | None) -> tuple[Any, Any]:
        """The blocks' inputs, and the predictions where their output is `encoded`."""
        inputs: list[tuple[Array, Array]] = []
        model = nnx.clone(model)  # Under `vmap`, only a model made there may be changed.
        model.text_encoder.transformer = _Exchange(inputs, encoded)
        outputs = self._task.predict(model, pack)
        if len(inputs) != 1:
            raise _refusal(self._task)
        return inputs[0], outputs

    def __call__(self, first: Weights, packs: PyTree) -> Any:
        x, mask = map(np.asarray, self._before(first, packs))
        encoded = self._blocks(np.concatenate(x), np.concatenate(mask))
        pattern = "(several devices rows) ... -> several devices rows ..."
        encoded = einops.rearrange(encoded, pattern, devices=self._devices.count, rows=x.shape[1])
        return self._after(first, (packs, jax.device_put(encoded, self._devices.by_pack)))


def _refusal(task: Task) -> InputError:
    return InputError(
        f"int8 is for models that pass each comment once through a `text_encoder`, which "
        f"{task.config.model.name} does not. Choose the precision bfloat16 or float32."
    )
