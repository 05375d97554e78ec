"""Linear heads on a frozen sentence embedding and the video's mean, for a table of few rows."""

import dataclasses

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array

from csmv_jax.data.packs import Pack
from csmv_jax.models.base import Heads, VideoSettings
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings


@dataclasses.dataclass(frozen=True)
class Settings(VideoSettings):
    use_video: bool = False  # whether the video's features are read too

    @property
    def reads_video(self) -> bool:  # type: ignore[override]
        return self.use_video


class Model(nnx.Module):
    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        self.text_encoder = TextEncoder(text, rngs=rngs)
        self.heads = Heads(text.width + settings.use_video * feature_width, rngs=rngs)

    def __call__(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        text = pack.text
        pooled = text.mean_pool(self.text_encoder(text.ids, text.positions, text.attention_mask()))
        pooled /= jnp.sqrt((pooled**2).sum(-1, keepdims=True) + 1e-6)
        if pack.video is not None:
            steps, present = pack.video.by_comment(pack.video.features)
            shares = present / jnp.maximum(present.sum(-1, keepdims=True), 1)
            pooled = jnp.concatenate([pooled, jnp.einsum("cs,csw->cw", shares, steps)], axis=-1)
        return self.heads(pooled) | {"pooled": pooled}
