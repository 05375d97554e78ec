"""What every model of the task has: its basic settings, a head for each label, and their loss."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from videotext.comment_data import names
from videotext.comment_data.classes import Classes
from videotext.layers.attention import linear
from videotext.layers.transformer import EncoderBlock, TransformerSettings
from videotext.settings import require, require_at_least, require_choice

LABELS = names.LABELS

NORM_EPSILON = 1e-5


def head_of(label: str) -> str:
    """The name of a label's head and logits. A user's label cannot take that of another output."""
    return label if label in LABELS else f"label_{label}"


@dataclasses.dataclass(frozen=True)
class CommentSettings:
    """The `model.*` keys of every model of comments. A model's `Settings` extends it."""

    reads_video: ClassVar[bool] = False
    needs_video: ClassVar[bool] = True  # if it reads one; false: it also predicts without
    reads_context: ClassVar[bool] = False

    text_encoder: str = "roberta-base"  # a BERT or RoBERTa, by hub name or folder; or "scratch"
    text_encoder_rate: float = 1.0  # scales the text encoder's learning rate; 0 freezes it
    max_tokens: int = 512  # the most of a comment that is read at a time
    dropout: float = 0.2  # the rate in the layers after the text encoder
    loss: str = "focal"  # "focal", as in the authors' code, or "cross_entropy", as in the paper
    # True, as in the papers, keeps only the first max_tokens and max_steps. False reads a longer
    # comment in windows, and averages a longer video's steps down to max_steps.
    cuts: bool = dataclasses.field(default=True, kw_only=True)
    # Above 0, the encoder's matrices stay frozen, and adapters of this rank learn.
    adapter_rank: int = dataclasses.field(default=0, kw_only=True)
    # Above 0, the encoder's embeddings and this many of its lowest blocks do not learn.
    frozen_layers: int = dataclasses.field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        require_at_least("model", self, 3, "max_tokens")
        require_at_least("model", self, 0, "text_encoder_rate", "adapter_rank", "frozen_layers")
        require(0 <= self.dropout < 1, "model.dropout", self.dropout, "from 0 to below 1")
        require_choice("model.loss", self.loss, "focal", "cross_entropy")


@dataclasses.dataclass(frozen=True)
class VideoSettings(CommentSettings):
    """The `model.*` keys of a model that also reads video features."""

    reads_video: ClassVar[bool] = True

    max_steps: int = 180  # the most steps that the model takes of a video
    mask_padding: bool = True  # false: padding leaks into the result, as in the authors' code

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 1, "max_steps")


class SizedByClasses(nnx.Module):
    """A module that is built for CSMV's labels. The task tells it of any others."""

    def set_classes(self, classes: Classes, rngs: nnx.Rngs) -> None:
        """Makes anew the layers whose sizes depend on the labels and their classes."""
        raise NotImplementedError


class StartsBySteps(nnx.Module):
    """A module whose first weights suit one length of video. The task tells it of a table's."""

    def start_for(self, steps: float) -> None:
        raise NotImplementedError


class Heads(SizedByClasses):
    """One linear classifier for each label."""

    def __init__(self, width: int, *, init_std: float | None = 0.02, rngs: nnx.Rngs) -> None:
        self.width, self.init_std = width, init_std
        self.names: tuple[str, ...] = ()
        self.set_classes(LABELS, rngs)

    def set_classes(self, classes: Classes, rngs: nnx.Rngs) -> None:
        for head in self.names:
            delattr(self, head)
        self.names = tuple(map(head_of, classes))
        for head, own in zip(self.names, classes.values(), strict=True):
            setattr(self, head, linear(self.width, len(own), init_std=self.init_std, rngs=rngs))

    def __call__(self, x: Float[Array, "comments width"]) -> dict[str, Float[Array, "comments _"]]:
        """The logits, by head."""
        return {head: getattr(self, head)(x).astype(jnp.float32) for head in self.names}


def loss_sum(
    logits: Float[Array, "*comments classes"], labels: Int[Array, "*comments"], kind: str
) -> Float[Array, ""]:
    """Over the comments whose label is known. Focal is the authors': gamma 2, over the classes."""
    classes = logits.shape[-1]
    log_p = (jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, classes)).sum(-1)
    losses = -log_p if kind == "cross_entropy" else -(jnp.expm1(log_p) ** 2) * log_p / classes
    return jnp.where(labels >= 0, losses, 0).sum()


@dataclasses.dataclass(frozen=True)
class BaselineSettings(VideoSettings):
    dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        rule = "true: only VC-CSA can let padding in"
        require(self.mask_padding, "model.mask_padding", self.mask_padding, rule)


def encoder_block(settings: Any, rngs: nnx.Rngs) -> EncoderBlock:
    """A baseline's block, from the `width`, `heads`, `mlp_width` and `dropout` of `settings`."""
    sizes = TransformerSettings(
        width=settings.width,
        heads=settings.heads,
        mlp_width=settings.mlp_width,
        dropout=settings.dropout,
        attention_dropout=settings.dropout,
        norm_epsilon=NORM_EPSILON,
        init_std=None,
    )
    return EncoderBlock(sizes, rngs=rngs)
