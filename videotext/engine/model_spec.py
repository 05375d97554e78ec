"""A model as a structure and a flat dictionary of weights, which is what is sharded and stored."""

import copy
import logging
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from videotext.engine import cpu
from videotext.engine.devices import Devices, place_weight, shared
from videotext.engine.task import Task
from videotext.layers.attention import Attention, fused_attention
from videotext.layers.lstm import LSTM, SequenceLSTM
from videotext.layers.norm import LayerNorm
from videotext.layers.precision import rounded_weights, set_precision
from videotext.layers.transformer import Rematerialisable
from videotext.pretrained import hub
from videotext.pretrained.weights import check_weights, dotted, weights_of

Weights = dict[str, Array]

_log = logging.getLogger(__name__)
# An accelerator spends longer on each turn of a loop than on a small step in it.
_UNROLL, _SEQUENCE_UNROLL = 30, 6


def has_cudnn_attention(devices: Devices, precision: str) -> bool:
    """Tried as the steps use it, since it depends on the GPU, on cuDNN and on the mesh."""
    if precision == "float32":
        return False

    def total(x: Array, mask: Array) -> Array:
        mixed = jax.vmap(lambda x, mask: fused_attention(x, x, x, mask, "cudnn"))(x[0], mask[0])
        return mixed.astype(jnp.float32).sum()

    pack = (np.zeros((2, 4, 17, 64), jnp.dtype(precision)), np.ones((2, 17, 17), bool))
    try:
        jax.jit(jax.grad(total)).lower(*devices.describe(pack, 1)).compile()
    except (RuntimeError, ValueError) as error:
        _log.info("Attention is not fused here: %s", str(error).partition("\n")[0])
        return False
    return True


class _OneKey(nnx.RngStream):
    """For shapes alone. Counting keys under a trace takes time that grows with their square."""

    def __call__(self) -> Array:
        return self.key.get_value()

    def fork(self, **options: Any) -> nnx.RngStream:
        return nnx.RngStream(self(), tag=self.tag).fork(**options)


def _without_weights(task: Task) -> nnx.Module:
    def build() -> nnx.Module:
        rngs: Any = nnx.Rngs()
        rngs.default = _OneKey(0, tag="default")
        return task.build_model(rngs)

    return nnx.eval_shape(build)


class ModelSpec:
    """A task's model without its weights: their names, shapes and shardings, and which train."""

    def __init__(
        self, task: Task, devices: Devices, precision: str = "float32", remat: bool = False
    ) -> None:
        self._task, self._on_cpu = task, devices.first.platform == "cpu"
        self.precision = precision
        model = _without_weights(task)
        on_gpu = devices.first.platform == "gpu"
        fuses = on_gpu and task.config.train.get("fused_attention", True)
        self.fused_attention = (
            "cudnn" if fuses and has_cudnn_attention(devices, precision) else None
        )
        set_precision(model, "float32" if precision == "int8" else precision, self._on_cpu)
        self._rounded = rounded_weights(model)
        for _, module in nnx.iter_modules(model):
            if isinstance(module, Attention):
                module.fused = self.fused_attention
            if isinstance(module, Rematerialisable):
                module.remat = remat
            if isinstance(module, LayerNorm):
                module.own_gradient = on_gpu
                # One kernel fewer. What it loses is far below what half precision does.
                module.use_fast_variance = on_gpu and precision != "float32"
            if isinstance(module, LSTM | SequenceLSTM) and not self._on_cpu:
                module.unroll = _UNROLL if isinstance(module, LSTM) else _SEQUENCE_UNROLL
        self._structure, state = nnx.split(model)
        self._variables = list(nnx.to_flat_state(state))
        self.shapes = {
            name: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=devices.for_weight(x.shape))
            for name, x in weights_of(model).items()
        }
        parameters = [dotted(path) for path, v in self._variables if isinstance(v, nnx.Param)]
        factors = {name: task.learning_rate_factor(name) for name in parameters}
        self.trained = {name: factor for name, factor in factors.items() if factor}
        self.updated_by_model = sorted(set(self.shapes) - set(parameters))
        self.parameter_count = sum(self.shapes[name].size for name in parameters)

    def bind(self, weights: Weights) -> nnx.Module:
        """The model with these weights."""
        variables = [(path, v.replace(weights[dotted(path)])) for path, v in self._variables]
        return nnx.merge(self._structure, nnx.from_flat_state(variables))

    def rounding_together(self, weights: Weights) -> Weights:
        """The same values, which a GPU will round a dozen at a time and not one by one."""
        one = shared(jnp.ones(()))
        return weights | {name: weights[name] * one for name in self._rounded}

    def rounded(self) -> "ModelSpec":
        """For prediction: the same model, with weights that no step needs to round again."""
        spec = copy.copy(self)
        half = {name: self.shapes[name].update(dtype=kind) for name, kind in self._rounded.items()}
        spec.shapes = self.shapes | half
        return spec

    def in_int8(self, weights: Weights) -> "ModelSpec":
        """For prediction: the same model, whose linear maps hold these weights in int8."""
        from videotext.layers import int8

        spec, model = copy.copy(self), self.bind(weights)
        int8.use_int8(model)
        spec._structure = nnx.graphdef(model)
        return spec

    def initial_weights(self, seed: int, given: hub.Weights) -> Weights:
        """Takes over the `given` weights, and draws the rest straight into their shardings."""
        check_weights(given, self.shapes)
        drawn = {name: like.sharding for name, like in self.shapes.items() if name not in given}

        def draw(seed: Array) -> Weights:
            weights = weights_of(self._task.build_model(nnx.Rngs(jax.random.key(seed))))
            return {name: weights[name] for name in drawn}

        weights = {name: place_weight(given.pop(name), self.shapes[name]) for name in list(given)}
        if not drawn:
            return weights
        small = sum(self.shapes[name].size for name in drawn) < 4_000_000
        options = cpu.UNOPTIMISED if small and self._on_cpu else None
        return weights | jax.jit(draw, out_shardings=drawn, compiler_options=options)(seed)
