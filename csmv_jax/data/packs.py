"""What a model is given: a pack of comments and their videos, end to end with little padding."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from videotext.layers.ragged import PADDING


class Text(NamedTuple):
    """Rows of tokens. A comment lies within one row, and shares it with others."""

    ids: Int[Array, "rows length"]
    positions: Int[Array, "rows length"]
    owner: Int[Array, "rows length"]  # the comment
    real: Bool[Array, "rows length"]  # false for a comment's own padding: see `mask_padding`
    row: Int[Array, " comments"]
    last: Int[Array, " comments"]  # the column of its last real token
    example: Int[Array, " comments"] | None = None  # its place in its split; -1 on masked rows

    def attention_mask(self) -> Bool[Array, "rows length length"]:
        return (self.owner[:, :, None] == self.owner[:, None, :]) & self.real[:, None, :]

    def real_tokens_of(self) -> Bool[Array, "comments tokens"]:
        """Which of all the rows' tokens are each comment's."""
        return (self.owner.ravel() == jnp.arange(len(self.row))[:, None]) & self.real.ravel()

    def own_columns(self) -> Bool[Array, "comments length"]:
        """Which columns of `x[text.row]` are each comment's."""
        return self.owner[self.row] == jnp.arange(len(self.row))[:, None]

    def max_pool(self, x: Float[Array, "rows length width"]) -> Float[Array, "comments width"]:
        own = self.own_columns()[..., None]
        return jnp.where(own.any(1), jnp.where(own, x[self.row], -jnp.inf).max(1), 0)

    def mean_pool(self, x: Float[Array, "rows length width"]) -> Float[Array, "comments width"]:
        own = self.real_tokens_of()
        return (own / jnp.maximum(own.sum(-1, keepdims=True), 1)) @ x.reshape(-1, x.shape[-1])

    def first_token(self, x: Float[Array, "rows length width"]) -> Float[Array, "comments width"]:
        return x[self.row, self.own_columns().argmax(-1)]


class Video(NamedTuple):
    """The steps of each video once, however many of the comments are about it."""

    features: Float[Array, "steps width"]
    positions: Int[Array, " steps"]
    owner: Int[Array, " steps"]  # the video
    real: Bool[Array, " steps"]  # false for a video's own padding: see `mask_padding`
    of_comment: Int[Array, " comments"]
    timeline: Int[Array, "comments longest"]  # the steps of each comment's video, then PADDING

    def steps_of(self) -> Bool[Array, "comments steps"]:
        """Which of all the steps belong to each comment's video."""
        return (self.owner == self.of_comment[:, None]) & (self.owner != PADDING)

    def by_comment(
        self, x: Float[Array, "steps width"]
    ) -> tuple[Float[Array, "comments longest width"], Bool[Array, "comments longest"]]:
        """Each comment's video in a row of its own, padded with zeros; and where it is present."""
        present = self.timeline != PADDING
        return jnp.where(present[..., None], x[self.timeline], 0), present

    def with_neighbours(self, x: Float[Array, "steps width"]) -> Float[Array, "steps 3*width"]:
        """Each step between the one before and the one after; zeros beyond its video's ends."""
        joined = (self.owner[1:] == self.owner[:-1])[:, None]
        before = jnp.pad(jnp.where(joined, x[:-1], 0), [(1, 0), (0, 0)])
        after = jnp.pad(jnp.where(joined, x[1:], 0), [(0, 1), (0, 0)])
        return jnp.concatenate([before, x, after], axis=-1)


class Context(NamedTuple):
    """What surrounds each comment. Texts are bags of token ids, filled up with PADDING."""

    own: Int[Array, "comments tokens"]
    hashtag: Int[Array, "comments tokens"]
    others: Int[Array, "comments others tokens"]
    labels: dict[str, Int[Array, "comments others"]]  # by head; -1 where unknown or masked
    sees_video: Bool[Array, " comments"]


class Pack(NamedTuple):
    """The comments that one device computes at a time, with their videos and labels."""

    text: Text
    video: Video | None
    labels: dict[str, Int[Array, " comments"]]  # by head; -1 where unknown, and on masked rows


class ContextPack(NamedTuple):
    """A `Pack` for a model that reads context. It is its own type, since programs unpack those."""

    text: Text
    video: Video | None
    labels: dict[str, Int[Array, " comments"]]
    context: Context
