"""A whole model in one file: the mean of a comment's tokens beside the mean of its video's steps.

Train it with `videotext --config=examples/my_config.py`.
"""

import dataclasses

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array

from csmv_jax.data.packs import Pack
from csmv_jax.models.base import Heads, VideoSettings
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings


@dataclasses.dataclass(frozen=True)
class Settings(VideoSettings):  # or CommentSettings, for a model that reads no video
    video_width: int = 32  # Each field is a key in the config's `model` section.


class Model(nnx.Module):
    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        self.text_encoder = TextEncoder(text, rngs=rngs)  # This name gets the pretrained weights.
        self.video = nnx.Linear(feature_width, settings.video_width, rngs=rngs)
        self.heads = Heads(text.width + settings.video_width, rngs=rngs)

    def __call__(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        text, video = pack.text, pack.video
        assert video is not None
        tokens = self.text_encoder(text.ids, text.positions, text.attention_mask(), dropout)
        steps, present = video.by_comment(self.video(video.features))
        seen = steps.sum(1) / jnp.maximum(present.sum(1, keepdims=True), 1)
        pooled = jnp.concatenate([text.mean_pool(tokens), seen], axis=-1)
        return self.heads(pooled) | {"pooled": pooled}  # `embed` returns "pooled".
