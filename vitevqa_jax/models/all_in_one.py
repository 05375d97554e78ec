"""All-in-one-B (Wang et al., CVPR 2023) on its own: it classifies from the pooled vector.

The encoder is T5-ViteVQA's T_vl, in `video_encoder.py`. It gets three frames and no OCR.
"""

import dataclasses
from typing import Any

from flax import nnx
from jaxtyping import Array, Float

from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.transformer import gelu, layer_norm
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import SCRATCH
from videotext.pretrained.weights import under
from videotext.settings import require, require_at_least
from vitevqa_jax.data.packs import Pack, Reads
from vitevqa_jax.models import video_encoder
from vitevqa_jax.models.base import Assets, Classifier, ClassifierSettings, Scores
from vitevqa_jax.models.video_encoder import AllInOne


@dataclasses.dataclass(frozen=True)
class Settings(ClassifierSettings):
    # A ViT by hub name or folder, the file of an All-in-one checkpoint, or "scratch".
    video_encoder: str = "google/vit-base-patch16-224"
    head_width: int = 384  # of the classifier's hidden layer
    dropout: float = 0.5  # of the pooled vector

    question_layers = 0  # of the text encoder, only the tokenizer and the embeddings are used

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 2, "head_width")

    def reads(self) -> Reads:
        return Reads(ocr="none", frames=True)

    def describe_encoders(self, assets: Assets) -> dict[str, Any]:
        found = video_encoder.read_settings(self.video_encoder, assets.text, assets.frame_side)
        tokens, most = self.question_tokens, found.text.max_tokens
        require(tokens <= most, "model.question_tokens", tokens, f"{most} or fewer")
        return {"video": dataclasses.asdict(found)}

    def pretrained_weights(self, assets: Assets) -> Weights:
        found = video_encoder.settings_from_json(assets.encoders["video"])
        return under("video", video_encoder.read_weights(self.video_encoder, found, assets.text))

    def learning_rate_factor(self, path: str) -> float:
        pretrained = path.startswith("video.") and self.video_encoder != SCRATCH
        return self.encoder_rate if pretrained else 1.0


class Head(nnx.Module):
    """The authors' head for open-ended questions: W_2 GELU(LN(W_1 x))."""

    def __init__(self, inputs: int, width: int, answers: int, *, rngs: nnx.Rngs) -> None:
        self.hidden = linear(inputs, width, init_std=0.02, rngs=rngs)
        self.norm = layer_norm(width, 1e-5, rngs=rngs)
        self.output = linear(width, answers, init_std=0.02, rngs=rngs)

    def __call__(self, pooled: Float[Array, "rows inputs"]) -> Scores:
        return self.output(gelu(self.norm(self.hidden(pooled))))


class Model(Classifier):
    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        video = video_encoder.settings_from_json(assets.encoders["video"])
        answers = len(assets.vocabulary.words)
        self.dropout_rate = settings.dropout
        self.video = AllInOne(video, rngs=rngs)
        self.head = Head(video.vit.width, settings.head_width, answers, rngs=rngs)

    def scores(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Scores:
        assert pack.frames is not None
        frames: Any = pack.frames
        pooled = self.video(frames, pack.question, dropout)[:, 0]
        return self.head(dropout(pooled, self.dropout_rate))
