"""A comment read with its section: the hashtag, the other comments, their labels, and the video.

Only the comment goes through the text encoder. The other texts are means of its word embeddings,
so the context adds little to a step. Labelled comments vote for their labels, once equally and once
by their likeness to the comment. Every comment is also scored with all labels hidden, and both
scores are trained, so one model serves sections with labels and without.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterable
from typing import ClassVar

import einops
import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from csmv_jax.data.context import ContextSettings
from csmv_jax.data.packs import ContextPack
from csmv_jax.evaluation import calibration
from csmv_jax.models import auxiliary, base
from csmv_jax.models.base import LABELS, Heads, SizedByClasses, head_of
from videotext.comment_data.classes import Classes
from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.lstm import BiLSTM
from videotext.layers.ragged import PADDING
from videotext.layers.transformer import gelu, layer_norm
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.settings import require, require_at_least

_LIKENESSES = 4  # ways in which another comment can be like this one

Vectors = Float[Array, "comments width"]
Others = Float[Array, "comments others _"]


@dataclasses.dataclass(frozen=True)
class Settings(ContextSettings):
    needs_video: ClassVar[bool] = False
    mask_padding: ClassVar[bool] = True

    text_encoder: str = "distilroberta-base"
    dropout: float = 0.1
    loss: str = "cross_entropy"
    width: int = 256  # of the layers that read the context
    gist_width: int = 128  # of the vector that sums up another comment
    use_video: bool = False  # whether the video's features are read too
    lstm_width: int = 64  # of each direction of the video's LSTM
    max_steps: int = 180  # the most steps that the model takes of a video

    @property
    def reads_video(self) -> bool:  # type: ignore[override]
        return self.use_video

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 1, "width", "gist_width", "lstm_width", "max_steps")
        divides = self.gist_width % _LIKENESSES == 0
        require(divides, "model.gist_width", self.gist_width, f"a multiple of {_LIKENESSES}")


class Likeness(nnx.Module):
    """How much each other comment's vote counts, from 0 to 2."""

    def __init__(self, comment_width: int, gist_width: int, *, rngs: nnx.Rngs) -> None:
        self.query = linear(comment_width, gist_width, init_std=0.02, rngs=rngs)
        self.key = linear(gist_width, gist_width, rngs=rngs)
        self.sharpness = nnx.Param(jnp.linspace(0, 9, _LIKENESSES))

    def __call__(
        self, comment: Vectors, gists: Others, cosines: Float[Array, "comments others"]
    ) -> Float[Array, "comments others likenesses"]:
        products = self.query(comment)[:, None] * self.key(gists)
        products = einops.rearrange(products, "c o (h d) -> c o h d", h=_LIKENESSES)
        learnt = products.sum(-1) / math.sqrt(products.shape[-1])
        return 2 * jax.nn.sigmoid(learnt + self.sharpness[...] * (cosines[..., None] - 0.6))


class Model(auxiliary.WithAuxiliaryLosses, SizedByClasses):
    # `init_from` takes these only from a run with the same classes.
    weights_by_class = ("label.", "from_labels.", "trust")

    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        width, gist_width = settings.width, settings.gist_width
        self.settings = settings
        self.text_encoder = TextEncoder(text, rngs=rngs)
        self.comment_norm = layer_norm(text.width, 1e-6, rngs=rngs)
        self.gist = linear(text.width, gist_width, rngs=rngs)
        self.likeness = Likeness(text.width, gist_width, rngs=rngs)
        self.set_classes(LABELS, rngs)
        self.mix = linear(width, width, rngs=rngs)
        self.heads = Heads(text.width + width, rngs=rngs)
        if settings.use_video:
            video_width = 2 * settings.lstm_width
            self.step = linear(feature_width, video_width, rngs=rngs)
            self.video = BiLSTM(video_width, settings.lstm_width, settings.max_steps, rngs=rngs)
            self.from_video = linear(video_width, width, rngs=rngs)

    def set_classes(self, classes: Classes, rngs: nnx.Rngs) -> None:
        """Makes the layers that read the context."""
        self.class_counts = tuple((label, len(names)) for label, names in classes.items())
        total = sum(map(len, classes.values()))
        width, gist_width = self.settings.width, self.settings.gist_width
        self.label = linear(total, gist_width, init_std=0.5, rngs=rngs)
        self.from_texts = linear(2 * self.gist.in_features + gist_width, width, rngs=rngs)
        self.from_labels = linear((1 + _LIKENESSES) * total + gist_width, width, rngs=rngs)
        self.trust = nnx.Param(jnp.full((1 + _LIKENESSES, total), 0.2))
        # Without and with labelled context. Nothing changes them, but stored runs hold their own.
        self.temperatures = nnx.Variable(jnp.ones((len(classes), 2)))

    @classmethod
    def loss_terms_for(cls, labels: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(calibration.unaided, labels))

    def __call__(self, pack: ContextPack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        text, context, rate = pack.text, pack.context, self.settings.dropout
        counts = dict(self.class_counts)
        tokens = self.text_encoder(text.ids, text.positions, text.attention_mask(), dropout)
        comment = dropout(self.comment_norm(text.mean_pool(tokens)), rate)

        own, hashtag, others = map(self._bag, (context.own, context.hashtag, context.others))
        gists = self.gist(others)
        present = (context.others != PADDING).any(-1)
        section = _shrunk_mean(gelu(gists), present)
        read = self.from_texts(jnp.concatenate([comment, hashtag, section], axis=-1))
        read += self._watch(pack)
        likeness = self.likeness(comment, gists, (own[:, None] * others).mean(-1))
        weights = jnp.concatenate([jnp.ones_like(likeness[..., :1]), likeness], axis=-1)

        def score(labels: Others) -> dict[str, Array]:
            votes = jnp.log1p(jnp.einsum("coh,col->chl", weights, labels))
            # A label says more beside its text: "positive" on a plain remark shows a kind labeller.
            remarks = _shrunk_mean(gelu(gists + self.label(labels)), labels.any(-1))
            evidence = jnp.concatenate([einops.rearrange(votes, "c h l -> c (h l)"), remarks], -1)
            hidden = gelu(read + self.from_labels(evidence))
            hidden = dropout(hidden + gelu(self.mix(hidden)), rate)
            pooled = jnp.concatenate([comment, hidden], axis=-1)
            logits = self.heads(pooled)
            ends = list(itertools.accumulate(counts.values()))
            direct = jnp.split((votes * self.trust[...]).sum(1), ends[:-1], axis=-1)
            heads = zip(map(head_of, counts), direct, strict=True)
            return {head: logits[head] + x for head, x in heads} | {"pooled": pooled}

        one_hots = [jax.nn.one_hot(context.labels[label], n) for label, n in counts.items()]
        labels = jnp.concatenate(one_hots, axis=-1)
        aided, unaided = labels.any((1, 2)), score(jnp.zeros_like(labels))
        outputs = score(labels) | {calibration.unaided(x): unaided[head_of(x)] for x in counts}
        temperatures = einops.repeat(self.temperatures[...], "h two -> c h two", c=len(aided))
        return outputs | {calibration.AIDED: aided, calibration.TEMPERATURES: temperatures}

    def _bag(self, ids: Int[Array, "*texts tokens"]) -> Float[Array, "*texts width"]:
        """The words' summed embeddings, scaled so that a mean of products is a cosine."""
        table = jax.lax.stop_gradient(self.text_encoder.words.embedding[...])
        total = jnp.where(ids[..., None] != PADDING, table[ids], 0).sum(-2)
        return total * jax.lax.rsqrt((total**2).mean(-1, keepdims=True) + 1e-12)

    def _watch(self, pack: ContextPack) -> Vectors | float:
        if pack.video is None:
            return 0.0
        steps, present = pack.video.by_comment(self.step(pack.video.features))
        present &= pack.context.sees_video[:, None]
        watched = self.from_video(self.video(steps, present)[1])
        return jnp.where(present.any(-1, keepdims=True), watched, 0)

    def auxiliary_losses(self, batch: auxiliary.Batch) -> auxiliary.Terms:
        assert batch.labels is not None
        rows, kind = jnp.maximum(batch.known.sum(), 1), self.settings.loss
        terms = self.loss_terms_for(batch.labels)
        return {
            name: base.loss_sum(batch.outputs[name], labels, kind) / rows
            for name, labels in zip(terms, batch.labels.values(), strict=True)
        }


def _shrunk_mean(x: Others, counted: Bool[Array, "comments others"]) -> Vectors:
    """Drawn towards zero where few are counted."""
    return jnp.where(counted[..., None], x, 0).sum(1) / (counted.sum(1, keepdims=True) + 1)
