"""Dropout whose key is an argument, so that no random state lives in a model or a checkpoint."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

_KEYS_AT_ONCE = 32
_fold_in_each = jax.jit(jax.vmap(jax.random.fold_in, (None, 0)))


class Dropout:
    """Draws a fresh mask at each call. Without a key it changes nothing."""

    def __init__(self, key: PRNGKeyArray | None = None) -> None:
        self._key = key
        self._draws = 0

    @property
    def is_on(self) -> bool:
        return self._key is not None

    def next_key(self) -> PRNGKeyArray | None:
        """A key to carry into a JAX transform, where a new `Dropout` wraps it."""
        if self._key is None:
            return None
        self._draws += 1
        # This is `fold_in(key, draws)`. Alone, each would take a GPU kernel of its own.
        group, place = divmod(self._draws, _KEYS_AT_ONCE)
        numbers = group * _KEYS_AT_ONCE + np.arange(_KEYS_AT_ONCE, dtype=np.uint32)
        return _fold_in_each(self._key, numbers)[place]

    def __call__(self, x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
        key = self.next_key() if rate else None
        if key is None:
            return x
        # Sixteen bits an element are fine enough, and cost half of jax.random.bernoulli.
        words = jax.random.bits(key, (math.ceil(x.size / 2),), jnp.uint32)
        halves = (words >> np.array([[16], [0]], np.uint32)) & 0xFFFF
        draws = halves.ravel()[: x.size].reshape(x.shape)
        return jnp.where(draws >= round(rate * 2**16), x / (1 - rate), 0)


NO_DROPOUT = Dropout()
