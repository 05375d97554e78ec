"""The text encoder with two heads: the BERT and RoBERTa rows of the paper's Table 3."""

import dataclasses

from flax import nnx
from jaxtyping import Array

from csmv_jax.data.packs import Pack
from csmv_jax.models.base import CommentSettings, Heads
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.settings import require_choice


@dataclasses.dataclass(frozen=True)
class Settings(CommentSettings):
    pooling: str = "first"  # "first" classifies the start token, and "mean" the mean of all tokens

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("model.pooling", self.pooling, "first", "mean")


class Model(nnx.Module):
    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        self.settings = settings
        self.text_encoder = TextEncoder(text, rngs=rngs)
        self.heads = Heads(text.width, rngs=rngs)

    def __call__(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        text = pack.text
        tokens = self.text_encoder(text.ids, text.positions, text.attention_mask(), dropout)
        pooled = (text.mean_pool if self.settings.pooling == "mean" else text.first_token)(tokens)
        return self.heads(dropout(pooled, self.settings.dropout)) | {"pooled": pooled}
