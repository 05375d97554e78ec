"""MMIM: MultiModal InfoMax (Han et al., EMNLP 2021).

It maximises mutual information at two levels: between text and video, and between their fusion
and each of them.
"""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from csmv_jax.data.packs import Pack
from csmv_jax.models.auxiliary import Batch, Terms, WithAuxiliaryLosses, norm
from csmv_jax.models.base import BaselineSettings, Heads
from videotext.layers.attention import MASKED, linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.lstm import SequenceLSTM, Vectors
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.settings import require, require_at_least


@dataclasses.dataclass(frozen=True)
class Settings(BaselineSettings):
    lstm_width: int = 16  # of the video's LSTM
    video_width: int = 16  # of the vector that sums up the video
    fusion_width: int = 128  # of the fused vector
    cpc_weight: float = 0.1  # of the contrastive loss; the paper's alpha
    bound_weight: float = 0.1  # of the bound on mutual information; the paper's beta
    history: int = 1  # earlier batches that join in the entropy's estimate
    ridge: float = 0.01  # added to the covariances, which few examples leave singular

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 1, "lstm_width", "video_width", "fusion_width", "history")
        require_at_least("model", self, 0, "cpc_weight", "bound_weight")
        require(self.ridge > 0, "model.ridge", self.ridge, "above 0")


def log_likelihood(y: Vectors, mean: Vectors, log_variance: Vectors) -> Float[Array, " comments"]:
    """log q(y | x), for a Gaussian with a diagonal covariance."""
    squares = (y - mean) ** 2 * jnp.exp(-log_variance)
    return -0.5 * (squares + log_variance + jnp.log(2 * jnp.pi)).sum(-1)


def contrastive_loss(predicted: Vectors, h: Vectors, batch: Batch) -> Float[Array, ""]:
    """CPC: by cosine, each prediction must pick its own row of `h` from those of the batch."""
    cosines = (predicted / norm(predicted)[:, None]) @ (h / norm(h)[:, None]).T
    log_p = jax.nn.log_softmax(jnp.where(batch.known, cosines, MASKED))
    return -batch.mean(jnp.diagonal(log_p))


class MixtureEntropy(nnx.Module):
    """H(y), from one Gaussian for the positive comments and one for the negative, weighed alike."""

    def __init__(self, width: int, history: int, ridge: float) -> None:
        self.ridge = ridge
        # Sums of [1, y] [1, y]^T: a count, sums and products, whatever a batch's shape and order.
        self.history = nnx.Variable(jnp.zeros((history, 2, 1 + width, 1 + width)))

    def __call__(self, y: Vectors, polarity: Float[Array, " comments"]) -> Float[Array, ""]:
        """The estimate from this batch and the history, which then takes this batch in."""
        members = jnp.stack([polarity > 0, polarity < 0]).astype(y.dtype)
        rows = jnp.pad(y, [(0, 0), (1, 0)], constant_values=1)
        # At an accelerator's usual precision, rounding would outweigh the ridge.
        sums = jnp.einsum("kc,ci,cj->kij", members, rows, rows, precision="highest")
        earlier = self.history[...]
        self.history.set_value(jnp.concatenate([jax.lax.stop_gradient(sums)[None], earlier[:-1]]))

        sums += earlier.sum(0)
        moments = sums / jnp.maximum(sums[:, :1, :1], 1)
        covariances = moments[:, 1:, 1:] - moments[:, 1:, :1] * moments[:, :1, 1:]
        covariances += self.ridge * jnp.eye(y.shape[1])
        return 0.5 * jnp.linalg.slogdet(2 * jnp.pi * jnp.e * covariances)[1].mean()


class MLP(nnx.Module):
    def __init__(self, inputs: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.hidden = linear(inputs, width, rngs=rngs)
        self.output = linear(width, width, rngs=rngs)

    def __call__(self, x: Vectors) -> Vectors:
        return self.output(jax.nn.relu(self.hidden(x)))


class Model(WithAuxiliaryLosses):
    loss_terms = ("bound", "cpc")

    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        self.settings, video_width, width = settings, settings.video_width, settings.fusion_width
        self.text_encoder = TextEncoder(text, rngs=rngs)
        self.lstm = SequenceLSTM(feature_width, settings.lstm_width, settings.max_steps, rngs=rngs)
        self.video_output = linear(settings.lstm_width, video_width, rngs=rngs)
        self.video_mean = MLP(text.width, video_width, rngs=rngs)
        self.video_log_variance = MLP(text.width, video_width, rngs=rngs)
        self.entropy = MixtureEntropy(video_width, settings.history, settings.ridge)
        self.fusion_hidden = linear(text.width + video_width, width, rngs=rngs)
        self.fusion_output = linear(width, width, rngs=rngs)
        self.text_from_fusion = linear(width, text.width, rngs=rngs)
        self.video_from_fusion = linear(width, video_width, rngs=rngs)
        self.heads = Heads(width, rngs=rngs)

    def __call__(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        text, video, rate = pack.text, pack.video, self.settings.dropout
        assert video is not None
        tokens = self.text_encoder(text.ids, text.positions, text.attention_mask(), dropout)
        h_t = text.first_token(tokens)
        _, final = self.lstm(*video.by_comment(video.features))
        h_v = self.video_output(dropout(final, rate))
        z = jnp.tanh(self.fusion_hidden(dropout(jnp.concatenate([h_t, h_v], axis=-1), rate)))
        z = jnp.tanh(self.fusion_output(z))
        return self.heads(z) | {
            "pooled": z,
            "text": h_t,
            "video": h_v,
            "video_mean": self.video_mean(h_t),
            # Unbounded, it would let the likelihood grow for ever as h_v shrinks below the ridge.
            "video_log_variance": jnp.tanh(self.video_log_variance(h_t)),
            "text_from_fusion": self.text_from_fusion(z),
            "video_from_fusion": self.video_from_fusion(z),
        }

    def auxiliary_losses(self, batch: Batch) -> Terms:
        found = batch.outputs
        # Barber and Agakov: I(text; video) >= E[log q(video | text)] + H(video).
        log_q = log_likelihood(found["video"], found["video_mean"], found["video_log_variance"])
        bound = batch.mean(log_q) + self.entropy(found["video"], batch.polarity)
        cpc = contrastive_loss(found["text_from_fusion"], found["text"], batch)
        cpc += contrastive_loss(found["video_from_fusion"], found["video"], batch)
        return {"bound": -self.settings.bound_weight * bound, "cpc": self.settings.cpc_weight * cpc}
