"""Dropout whose key is an argument, so that no random state lives in a model or a checkpoint."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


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
        return jax.random.fold_in(self._key, self._draws)

    def __call__(self, x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
        key = self.next_key() if rate else None
        if key is None:
            return x
        # Sixteen bits an element are fine enough, and cost half of jax.random.bernoulli.
        words = jax.random.bits(key, (math.ceil(x.size / 2),), jnp.uint32)
        draws = jnp.concatenate([words >> 16, words & 0xFFFF])[: x.size].reshape(x.shape)
        return jnp.where(draws >= round(rate * 2**16), x / (1 - rate), 0)


NO_DROPOUT = Dropout()
