"""MISA: Modality-Invariant and -Specific representations (Hazarika et al., ACM Multimedia 2020)."""

import dataclasses

import einops
import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from csmv_jax.data.packs import Pack, Video
from csmv_jax.models.auxiliary import Batch, Terms, WithAuxiliaryLosses, norm
from csmv_jax.models.base import NORM_EPSILON, BaselineSettings, Heads, encoder_block
from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.lstm import BiLSTM, Vectors
from videotext.layers.transformer import layer_norm
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.settings import require, require_at_least


@dataclasses.dataclass(frozen=True)
class Settings(BaselineSettings):
    lstm_width: int = 0  # of each direction of the video's LSTMs; 0: the features' width
    width: int = 128  # of the shared and the private representations
    heads: int = 2  # of the fusion's attention
    mlp_width: int = 2048  # of the fusion's feed-forward layer
    moments: int = 5  # the highest central moment that the similarity loss compares
    similarity_weight: float = 1.0  # of the loss that aligns the shared representations
    difference_weight: float = 0.3  # of the loss that keeps shared and private ones orthogonal
    reconstruction_weight: float = 1.0  # of the loss of rebuilding each modality's vector

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 1, "width", "heads", "mlp_width", "moments")
        weights = ("similarity_weight", "difference_weight", "reconstruction_weight")
        require_at_least("model", self, 0, "lstm_width", *weights)
        require(self.width % self.heads == 0, "model.heads", self.heads, "a divisor of model.width")


def central_moment_discrepancy(
    x: Vectors, y: Vectors, batch: Batch, moments: int
) -> Float[Array, ""]:
    """CMD of values in [0, 1]: the distance between the means, plus each central moment's."""
    mean_x, mean_y = batch.mean(x), batch.mean(y)
    gaps = [batch.mean((x - mean_x) ** k - (y - mean_y) ** k) for k in range(2, moments + 1)]
    return norm(jnp.stack([mean_x - mean_y, *gaps])).sum()


def overlap(x: Vectors, y: Vectors, batch: Batch) -> Float[Array, ""]:
    """Soft orthogonality: the mean square of X^T Y, with rows centred and of unit length."""

    def unit_rows(h: Vectors) -> Vectors:
        h = jnp.where(batch.known[:, None], h - batch.mean(h), 0)
        return h / jax.lax.stop_gradient(norm(h))[:, None]

    return jnp.mean((unit_rows(x).T @ unit_rows(y)) ** 2)


class StackedLSTM(nnx.Module):
    """Two bidirectional layers, whose four final states stand for the video."""

    def __init__(self, settings: Settings, feature_width: int, *, rngs: nnx.Rngs) -> None:
        width = settings.lstm_width or feature_width
        self.width = 4 * width
        self.lower = BiLSTM(feature_width, width, settings.max_steps, rngs=rngs)
        self.norm = layer_norm(2 * width, NORM_EPSILON, rngs=rngs)
        self.upper = BiLSTM(2 * width, width, settings.max_steps, rngs=rngs)

    def __call__(self, video: Video) -> Vectors:
        steps, present = video.by_comment(video.features)
        states, lower = self.lower(steps, present)
        return jnp.concatenate([lower, self.upper(self.norm(states), present)[1]], axis=-1)


class Modality(nnx.Module):
    """One modality's utterance vector u, private encoder E_p and decoder D."""

    def __init__(self, inputs: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.projection = linear(inputs, width, rngs=rngs)
        self.norm = layer_norm(width, NORM_EPSILON, rngs=rngs)
        self.private = linear(width, width, rngs=rngs)
        self.decoder = linear(width, width, rngs=rngs)

    def __call__(self, x: Vectors, shared: nnx.Linear) -> tuple[Vectors, Vectors, Vectors]:
        """The invariant h^c, the specific h^p, and the error of u's reconstruction from them."""
        u = self.norm(jax.nn.relu(self.projection(x)))
        h_c, h_p = jax.nn.sigmoid(shared(u)), jax.nn.sigmoid(self.private(u))
        # Were the target free to move, the easiest u to reconstruct would be a constant.
        return h_c, h_p, self.decoder(h_c + h_p) - jax.lax.stop_gradient(u)


class Model(WithAuxiliaryLosses):
    loss_terms = ("similarity", "difference", "reconstruction")

    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        self.settings, width = settings, settings.width
        self.text_encoder = TextEncoder(text, rngs=rngs)
        self.video_encoder = StackedLSTM(settings, feature_width, rngs=rngs)
        self.text = Modality(text.width, width, rngs=rngs)
        self.video = Modality(self.video_encoder.width, width, rngs=rngs)
        self.shared = linear(width, width, rngs=rngs)
        self.fusion = encoder_block(settings, rngs)
        self.hidden = linear(4 * width, 2 * width, rngs=rngs)
        # With heads that start small, the other terms make every u alike before the task acts.
        self.heads = Heads(2 * width, init_std=None, rngs=rngs)

    def __call__(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        text, video = pack.text, pack.video
        assert video is not None
        tokens = self.text_encoder(text.ids, text.positions, text.attention_mask(), dropout)
        of_text = self.text(text.mean_pool(tokens), self.shared)
        of_video = self.video(self.video_encoder(video), self.shared)
        h_c, h_p, error = (jnp.stack(pair, axis=1) for pair in zip(of_text, of_video, strict=True))
        fused = self.fusion(jnp.concatenate([h_c, h_p], axis=1), None, dropout)
        h_out = jax.nn.relu(self.hidden(einops.rearrange(fused, "c four d -> c (four d)")))
        logits = self.heads(dropout(h_out, self.settings.dropout))
        return logits | {"pooled": h_out, "invariant": h_c, "specific": h_p, "error": error}

    def auxiliary_losses(self, batch: Batch) -> Terms:
        settings = self.settings
        c_text, c_video = batch.outputs["invariant"].swapaxes(0, 1)
        p_text, p_video = batch.outputs["specific"].swapaxes(0, 1)
        similarity = central_moment_discrepancy(c_text, c_video, batch, settings.moments)
        apart = [(c_text, p_text), (c_video, p_video), (p_text, p_video)]
        difference = jnp.stack([overlap(x, y, batch) for x, y in apart]).sum()
        reconstruction = batch.mean(batch.outputs["error"] ** 2).mean()
        return {
            "similarity": settings.similarity_weight * similarity,
            "difference": settings.difference_weight * difference,
            "reconstruction": settings.reconstruction_weight * reconstruction,
        }
