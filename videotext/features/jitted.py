"""Runs a Flax model as a backbone, on batches of at most two shapes."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, UInt8
from numpy.typing import ArrayLike

from videotext.errors import InputError
from videotext.features import backbone, windows

# Frames in a batch. A CPU gains little from more, once they no longer fit its cache.
_CPU_FRAMES, _ACCELERATOR_FRAMES = 4, 128

Clips = UInt8[Array, "batch frames height breadth 3"]


class JittedBackbone(backbone.Backbone):
    """The weights are read only when the first clip comes, so a cached video costs little."""

    @abc.abstractmethod
    def _model(self) -> nnx.Module: ...

    @abc.abstractmethod
    def _pooled(self, model: Any, clips: Clips) -> Float[Array, "batch width"]: ...

    @functools.cached_property
    def _compiled(self) -> Callable[[np.ndarray], Array]:
        try:
            structure, state = nnx.split(self._model())
        except InputError as error:
            raise backbone.BackboneError(str(error)) from None

        def encode(state: nnx.State, clips: Clips) -> Array:
            # Else an accelerator would round, and its features would not be a CPU's.
            with jax.default_matmul_precision("highest"):
                return self._pooled(nnx.merge(structure, state), clips)

        return functools.partial(jax.jit(encode), state)

    @property
    def clips_at_once(self) -> int:
        frames = _CPU_FRAMES if jax.default_backend() == "cpu" else _ACCELERATOR_FRAMES
        return max(frames // self.framing.frames, 1)

    def encode(self, clip: windows.Clip) -> Float[np.ndarray, " width"]:
        return np.asarray(self._compiled(clip[None]))[0]

    def encode_batch(self, clips: Sequence[windows.Clip]) -> ArrayLike:
        if len(clips) == 1:
            return self._compiled(clips[0][None])
        spare = max(self.clips_at_once - len(clips), 0)  # padding costs less than compiling again
        features = self._compiled(np.stack([*clips, *[clips[-1]] * spare]))
        return np.asarray(features)[:-spare] if spare else features
