"""M4C (Hu et al., CVPR 2020) on a video's middle frame: its OCR tokens and objects, and no time."""

import dataclasses

from flax import nnx

from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.ragged import Ragged
from videotext.layers.transformer import layer_norm
from videotext.settings import require_at_least
from vitevqa_jax.data.packs import Objects, OcrTokens, Pack, Reads
from vitevqa_jax.models.base import Assets, ModelSettings, PointerModel, word_embedding
from vitevqa_jax.models.decoder import Encoded
from vitevqa_jax.models.embeddings import NormedProjection, unit_length


@dataclasses.dataclass(frozen=True)
class Settings(ModelSettings):
    objects: int = 100  # the most detected objects that are read of the frame; 0: none
    use_appearance: bool = True  # the OCR tokens' visual features

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 0, "objects")

    def reads(self) -> Reads:
        return Reads(ocr="frame", objects=self.objects)


class ObjectEmbedding(nnx.Module):
    """M4C's equation 1: x^obj = LN(W_1 x^fr) + LN(W_2 x^b)."""

    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        self.dropout_rate = settings.dropout
        self.appearance = NormedProjection(assets.object_width, settings.width, rngs=rngs)
        self.boxes = NormedProjection(4, settings.width, rngs=rngs)

    def __call__(self, objects: Objects, dropout: Dropout) -> Ragged:
        x = self.appearance(unit_length(objects.features)) + self.boxes(objects.boxes)
        return Ragged.from_rows(dropout(x, self.dropout_rate), objects.mask)


class OcrEmbedding(nnx.Module):
    """M4C's equation 2: x^ocr = LN(W_3 x^ft + W_4 x^fr + W_5 x^p) + LN(W_6 x^b)."""

    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        self.dropout_rate = settings.dropout
        self.words = word_embedding(settings, assets, rngs=rngs)
        self.appearance = (
            linear(assets.appearance_width, settings.width, init_std=0.02, rngs=rngs)
            if settings.use_appearance
            else None
        )
        self.norm = layer_norm(settings.width, 1e-5, rngs=rngs)
        self.boxes = NormedProjection(4, settings.width, rngs=rngs)

    def __call__(self, ocr: OcrTokens, dropout: Dropout) -> Ragged:
        features = ocr.features
        x = self.words(features)
        if self.appearance is not None:
            x += self.appearance(unit_length(features.appearance))
        x = self.norm(x) + self.boxes(features.boxes)
        return Ragged(dropout(x, self.dropout_rate), ocr.slots)


class Model(PointerModel):
    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        super().__init__(settings, assets, rngs=rngs)
        self.ocr = OcrEmbedding(settings, assets, rngs=rngs)
        self.objects = ObjectEmbedding(settings, assets, rngs=rngs) if settings.objects else None

    def encode(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Encoded:
        context = self.question(pack.question, dropout)
        if self.objects is not None:
            assert pack.objects is not None
            context = Ragged.concatenate(context, self.objects(pack.objects, dropout))
        return Encoded(context, self.ocr(pack.ocr, dropout))
