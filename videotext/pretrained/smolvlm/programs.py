"""An accelerator runs all layers and tokens as one program, so that it never waits for the host.

A CPU is the host. It runs block by block, since one small program then serves every layer.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from videotext.pretrained.weights import in_full_float32

State = TypeVar("State")


def whole(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` on an accelerator. Products are in full float32 on any device."""
    jitted = jax.jit(function)

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        chosen = function if jax.default_backend() == "cpu" else jitted
        return in_full_float32(chosen)(*arguments, **named)

    return call


def while_loop(
    goes_on: Callable[[State], Any], advance: Callable[[State], State], state: State
) -> State:
    """`jax.lax.while_loop` on an accelerator, and Python's on a CPU."""
    if jax.default_backend() != "cpu":
        return jax.lax.while_loop(goes_on, advance, state)
    while goes_on(state):
        state = advance(state)
    return state
