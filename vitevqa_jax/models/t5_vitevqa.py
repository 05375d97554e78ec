"""T5-ViteVQA (Zhao et al., NeurIPS 2022, section 4).

Of its five transformers, the text tracker T_t and the recogniser T_r have done their work before
the data is prepared. The others are here: T_l for the question, T_vl for the video, T_f to fuse.
"""

import dataclasses
from typing import Any

import einops
import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from videotext.layers import ragged
from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.ragged import Flat, Ragged
from videotext.layers.transformer import Transformer, layer_norm
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import SCRATCH
from videotext.pretrained.weights import under
from videotext.settings import require, require_at_least
from vitevqa_jax.data.packs import TIME_IDS, EncodedFrames, OcrTokens, Pack, Reads, SharedFrames
from vitevqa_jax.models import video_encoder
from vitevqa_jax.models.base import Assets, ModelSettings, PointerModel, word_embedding
from vitevqa_jax.models.cued_words import CuedWords, of_pieces
from vitevqa_jax.models.decoder import Encoded
from vitevqa_jax.models.embeddings import NormedProjection, adapter, unit_length
from vitevqa_jax.models.video_encoder import AllInOne


@dataclasses.dataclass(frozen=True)
class Settings(ModelSettings):
    """The `use_` keys are Table 6's ablations. With the first four off, no OCR token is read."""

    # A ViT by hub name or folder, the file of an All-in-one checkpoint, or "scratch".
    video_encoder: str = "google/vit-base-patch16-224"
    freeze_video_encoder: bool = False  # true keeps its pretrained weights
    context_layers: int = 2  # of the transformer over the OCR tokens' words
    # True departs from the paper: OCR words get the text encoder's vectors, and cues.
    word_cues: bool = dataclasses.field(default=False, kw_only=True)
    use_text: bool = True  # the OCR tokens' word vectors and PHOC features
    use_appearance: bool = True  # the OCR tokens' visual features
    use_boxes: bool = True  # each track's first and last box
    use_time: bool = True  # each track's first and last frame
    use_video: bool = True  # three frames of the video, through `video_encoder`
    # False departs from the paper: a batch's questions on one video then share its encoding.
    video_reads_question: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 0, "context_layers")
        require(self.width % 2 == 0, "model.width", self.width, "even")

    def reads(self) -> Reads:
        any_ocr = self.use_text or self.use_appearance or self.use_boxes or self.use_time
        shares = not self.video_reads_question
        return Reads("tracks" if any_ocr else "none", self.use_video, shares_frames=shares)

    def frozen_video_size(self, assets: Assets) -> tuple[int, int] | None:
        if not (self.use_video and self.freeze_video_encoder):
            return None
        vit = video_encoder.settings_from_json(assets.encoders["video"]).vit
        return 1 + vit.tokens, vit.width

    def describe_encoders(self, assets: Assets) -> dict[str, Any]:
        if not self.use_video:
            return {}
        found = video_encoder.read_settings(self.video_encoder, assets.text, assets.frame_side)
        most = found.text.max_tokens
        fits = self.question_tokens <= most
        require(fits, "model.question_tokens", self.question_tokens, f"{most} or fewer")
        return {"video": dataclasses.asdict(found)}

    def pretrained_weights(self, assets: Assets) -> Weights:
        weights = super().pretrained_weights(assets)
        if not self.use_video:
            return weights
        found = video_encoder.settings_from_json(assets.encoders["video"])
        video = video_encoder.read_weights(self.video_encoder, found, assets.text)
        return weights | under("video", video)

    def learning_rate_factor(self, path: str) -> float:
        if not path.startswith("video."):
            return super().learning_rate_factor(path)
        unused = path.startswith("video.text.") and not self.video_reads_question
        if self.freeze_video_encoder or unused:
            return 0.0
        return 1.0 if self.video_encoder == SCRATCH else self.encoder_rate


def _waves(key: Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> Float[Array, "n width"]:
    """Sinusoids of unit variance to start a table from, so that neighbouring rows start alike."""
    count, width = shape
    column = jnp.arange(width)
    angles = jnp.arange(count)[:, None] / count ** (column // 2 * 2 / width)
    return (2**0.5 * jnp.where(column % 2, jnp.cos(angles), jnp.sin(angles))).astype(dtype)


class TextContext(nnx.Module):
    """The two-layer transformer that relates the OCR tokens' words, in reading order."""

    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        width = settings.width
        self.words = word_embedding(settings, assets, rngs=rngs)
        self.norm = layer_norm(width, 1e-5, rngs=rngs)
        self.order = nnx.Embed(settings.ocr_tokens, width, embedding_init=_waves, rngs=rngs)
        self.transformer = Transformer(settings.transformer(settings.context_layers), rngs=rngs)
        self.cued = CuedWords(width, rngs=rngs) if settings.word_cues else None

    def __call__(self, ocr: OcrTokens, question: Ragged, dropout: Dropout) -> Flat:
        words = self.norm(self.words(ocr.features))
        if self.cued is not None:
            assert ocr.features.cues is not None
            words = self.cued(Ragged(words, ocr.slots), ocr.features.cues, question, dropout)
        x = Ragged(words + self.order(ragged.positions(ocr.slots, len(words))), ocr.slots)
        return ragged.transform(self.transformer, x, dropout).values


class OcrEmbedding(nnx.Module):
    """Equation 1, with the text terms put in context first:

    x^ocr = LN(W_1 x^ft + W_3 x^phoc + W_2 x^frcn + E_1[start, end]) + LN(W_4[first box, last box])
    """

    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        self.width = width = settings.width
        self.dropout_rate = settings.dropout
        self.text = TextContext(settings, assets, rngs=rngs) if settings.use_text else None
        # All three terms start with unit variance, so that none drowns the others.
        self.appearance = (
            linear(assets.appearance_width, width, init_std=1.0, rngs=rngs)
            if settings.use_appearance
            else None
        )
        self.time = (
            nnx.Embed(TIME_IDS, width // 2, embedding_init=_waves, rngs=rngs)
            if settings.use_time
            else None
        )
        self.norm = layer_norm(width, 1e-5, rngs=rngs)
        self.boxes = NormedProjection(8, width, rngs=rngs) if settings.use_boxes else None

    def __call__(self, ocr: OcrTokens, question: Ragged, dropout: Dropout) -> Ragged:
        features = ocr.features
        x = jnp.zeros((len(features.boxes), self.width))
        if self.text is not None:
            x += self.text(ocr, question, dropout)
        if self.appearance is not None:
            x += self.appearance(unit_length(features.appearance))
        if self.time is not None:
            x += einops.rearrange(self.time(features.times), "slots ends d -> slots (ends d)")
        x = self.norm(x)
        if self.boxes is not None:
            x += self.boxes(features.boxes)
        return Ragged(dropout(x, self.dropout_rate), ocr.slots)


class Model(PointerModel):
    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        super().__init__(settings, assets, rngs=rngs)
        self.settings = settings
        self._embeds_pieces = settings.word_cues and not assets.fasttext_width
        self.ocr = OcrEmbedding(settings, assets, rngs=rngs)
        if settings.use_video:
            video = video_encoder.settings_from_json(assets.encoders["video"])
            self.video = AllInOne(video, rngs=rngs)
            self.video_adapter = adapter(video.vit.width, settings.width, rngs=rngs)

    def encode(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Encoded:
        """X^q, X^v and X^ocr (section 4.2)."""
        context = question = self.question(pack.question, dropout)
        ocr = pack.ocr
        if self._embeds_pieces:
            vectors = of_pieces(self.question.bert.words, ocr.features.fasttext)
            ocr = ocr._replace(features=ocr.features._replace(fasttext=vectors))
        if self.settings.use_video:
            context = Ragged.concatenate(context, self._video_features(pack, dropout))
        return Encoded(context, self.ocr(ocr, question, dropout))

    def encode_video(
        self, pack: Pack, dropout: Dropout = NO_DROPOUT
    ) -> Float[Array, "rows features width"]:
        """The video encoder's outputs for each question."""
        assert pack.frames is not None
        if isinstance(pack.frames, EncodedFrames):
            return pack.frames.features
        if isinstance(pack.frames, SharedFrames):
            return self.video(pack.frames.frames, None, dropout)[pack.frames.of_row]
        return self.video(pack.frames, pack.question, dropout)

    def _video_features(self, pack: Pack, dropout: Dropout) -> Ragged:
        if self.settings.freeze_video_encoder:
            x = jax.lax.stop_gradient(self.encode_video(pack))
        else:
            x = self.encode_video(pack, dropout)
        return Ragged.from_rows(x if self.video_adapter is None else self.video_adapter(x))
