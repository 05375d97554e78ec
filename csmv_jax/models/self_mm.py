"""Self-MM: self-supervised multi-task learning (Yu et al., AAAI 2021).

Beside the fused heads, each modality has a scalar head, and labels for it that the model generates.
"""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from csmv_jax.data.packs import Pack
from csmv_jax.models.auxiliary import Batch, Terms, WithAuxiliaryLosses, norm
from csmv_jax.models.base import BaselineSettings, Heads
from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.lstm import SequenceLSTM, Vectors
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.settings import require_at_least

Scalars = Float[Array, " comments"]
_EPSILON = 1e-8


@dataclasses.dataclass(frozen=True)
class Settings(BaselineSettings):
    lstm_width: int = 32  # of the video's LSTM
    video_width: int = 32  # of the vector that sums up the video
    fusion_width: int = 128  # of the layers before the labels' heads
    text_head_width: int = 32  # of the layers of the text-only task
    video_head_width: int = 16  # of the layers of the video-only task

    def __post_init__(self) -> None:
        super().__post_init__()
        heads = ("fusion_width", "text_head_width", "video_head_width")
        require_at_least("model", self, 1, "lstm_width", "video_width", *heads)


def shifted_label(y_m: Scalars, alpha_m: Scalars, alpha_s: Scalars) -> Scalars:
    """The mean of two guesses: that labels differ by the ratio of the alphas, and by their gap."""
    by_ratio, by_gap = y_m * alpha_s / (alpha_m + _EPSILON), y_m + alpha_s - alpha_m
    return jnp.clip((by_ratio + by_gap) / 2, -1, 1)


def with_momentum(old: Scalars, new: Scalars, epoch: Int[Array, " comments"]) -> Scalars:
    """A running mean that weighs each epoch's label by the epoch's number."""
    return ((epoch - 1) * old + 2 * new) / (epoch + 1)


class Bank(nnx.Module):
    """One task's latest representation F* and label of each training example; zero until seen."""

    def __init__(self, examples: int, width: int) -> None:
        self.features = nnx.Variable(jnp.zeros((examples, width)))
        self.labels = nnx.Variable(jnp.zeros(examples))

    def relative_distance(self, f: Vectors) -> tuple[Scalars, Bool[Array, ""]]:
        """Alpha: how much nearer to the positive centre than the negative; and if both exist."""
        members = jnp.stack([self.labels[...] > 0, self.labels[...] < 0]).astype(f.dtype)
        sizes = members.sum(-1, keepdims=True)
        centres = members @ self.features[...] / jnp.maximum(sizes, 1)
        d_p, d_n = norm(f - centres[:, None])
        return (d_n - d_p) / d_p, sizes.all()

    def store(self, slots: Int[Array, " comments"], f: Vectors, labels: Scalars) -> None:
        """Writes rows at `slots`. A slot past the end is dropped."""
        self.features.set_value(self.features[...].at[slots].set(f, mode="drop"))
        self.labels.set_value(self.labels[...].at[slots].set(labels, mode="drop"))


class LabelGenerator(nnx.Module):
    """The paper's ULGM. An example's epoch is the number of times that it has been trained on."""

    def __init__(self, examples: int, fusion_width: int, unimodal_widths: dict[str, int]) -> None:
        self.visits = nnx.Variable(jnp.zeros(examples, jnp.int32))
        self.fusion = Bank(examples, fusion_width)
        self.unimodal = nnx.Dict({s: Bank(examples, d) for s, d in unimodal_widths.items()})

    def __call__(self, batch: Batch) -> dict[str, Scalars]:
        """Each modality's labels as they stand. It then moves them, for the next epoch."""
        y_m, f = batch.polarity, jax.lax.stop_gradient(batch.outputs)
        epoch = self.visits[...][batch.examples] + 1
        # An example can be in a batch twice. Rows that must not be stored get a slot past the end.
        repeated = jnp.tril(batch.examples[:, None] == batch.examples, -1).any(-1)
        slots = jnp.where(batch.has_opinion & ~repeated, batch.examples, len(self.visits[...]))

        alpha_m, has_centres = self.fusion.relative_distance(f["fusion"])
        labels = {}
        for s, bank in self.unimodal.items():
            labels[s] = y_s = jnp.where(epoch > 1, bank.labels[...][batch.examples], y_m)
            alpha_s, has_own_centres = bank.relative_distance(f[s])
            moved = with_momentum(y_s, shifted_label(y_m, alpha_m, alpha_s), epoch)
            moves = (epoch > 1) & has_centres & has_own_centres
            bank.store(slots, f[s], jnp.where(moves, moved, y_s))
        self.fusion.store(slots, f["fusion"], y_m)
        self.visits.set_value(self.visits[...].at[slots].set(epoch, mode="drop"))
        return labels


class Branch(nnx.Module):
    """One task's two layers. The first gives F*, and the second feeds the task's head."""

    def __init__(self, inputs: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.first = linear(inputs, width, rngs=rngs)
        self.second = linear(width, width, rngs=rngs)

    def __call__(self, x: Vectors) -> tuple[Vectors, Vectors]:
        f = jax.nn.relu(self.first(x))
        return f, jax.nn.relu(self.second(f))


class Model(WithAuxiliaryLosses):
    loss_terms = ("text", "video")

    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        self.settings = settings
        self.text_encoder = TextEncoder(text, rngs=rngs)
        self.lstm = SequenceLSTM(feature_width, settings.lstm_width, settings.max_steps, rngs=rngs)
        self.video_output = linear(settings.lstm_width, settings.video_width, rngs=rngs)
        self.fusion = Branch(text.width + settings.video_width, settings.fusion_width, rngs=rngs)
        self.text = Branch(text.width, settings.text_head_width, rngs=rngs)
        self.video = Branch(settings.video_width, settings.video_head_width, rngs=rngs)
        self.heads = Heads(settings.fusion_width, rngs=rngs)
        self.text_head = linear(settings.text_head_width, 1, rngs=rngs)
        self.video_head = linear(settings.video_head_width, 1, rngs=rngs)

    def make_state(self, train_examples: int) -> None:
        widths = {"text": self.settings.text_head_width, "video": self.settings.video_head_width}
        self.label_generator = LabelGenerator(train_examples, self.settings.fusion_width, widths)

    def __call__(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        text, video, rate = pack.text, pack.video, self.settings.dropout
        assert video is not None
        tokens = self.text_encoder(text.ids, text.positions, text.attention_mask(), dropout)
        f_t = text.first_token(tokens)
        f_v = self.video_output(self.lstm(*video.by_comment(video.features))[1])
        fusion, for_heads = self.fusion(dropout(jnp.concatenate([f_t, f_v], axis=-1), rate))
        of_text, for_text_head = self.text(dropout(f_t, rate))
        of_video, for_video_head = self.video(dropout(f_v, rate))
        return self.heads(for_heads) | {
            "pooled": for_heads,
            "fusion": fusion,
            "text": of_text,
            "video": of_video,
            "text_polarity": self.text_head(for_text_head)[:, 0],
            "video_polarity": self.video_head(for_video_head)[:, 0],
        }

    def auxiliary_losses(self, batch: Batch) -> Terms:
        """L1 to the generated labels, weighted by how far they are from the comment's own."""
        return {
            s: batch.mean(
                jnp.tanh(abs(y_s - batch.polarity)) * abs(batch.outputs[f"{s}_polarity"] - y_s)
            )
            for s, y_s in self.label_generator(batch).items()
        }
