"""VC-CSA: Video Content-aware Comment Sentiment Analysis (Jia et al., NeurIPS 2024, section 4).

The defaults are those of the authors' code. Comments on a setting give the paper's reading.
"""

import dataclasses

import einops
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from csmv_jax.data.packs import Pack, Text, Video
from csmv_jax.models.base import Heads, StartsBySteps, VideoSettings
from videotext.layers.attention import Attention, key_scores, linear, masked_softmax
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.lstm import LSTM
from videotext.layers.ragged import PADDING
from videotext.layers.transformer import EncoderBlock, Rematerialisable, TransformerSettings
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.settings import require, require_at_least, require_choice


@dataclasses.dataclass(frozen=True)
class Settings(VideoSettings):
    video_width: int = 768  # of the temporal convolutions
    conv_layers: int = 4  # stacked convolutions, each of which gives one scale
    scales: str = "all"  # "all"; or as in Table 4, a "single" layer or only the "last"
    consensus_width: int = 512  # of the consensus transformer; paper: 768
    consensus_heads: int = 8  # of its attention
    consensus_layer: str = "attention"  # "attention" alone; paper: a whole encoder "block"
    consensus_depth: int = 1  # layers of the consensus transformer
    consensus_tokens: int = 1  # learned queries, whose outputs are averaged; paper: several
    consensus_query: str = "token"  # a learned "token", or the comment's "last" (Table 4's LT)
    grounding: str = "lstm"  # what weighs the steps: "lstm", or "attention" (Table 4's AttnS)
    grounding_heads: int = 16  # of the attention from the consensus to the video's steps
    view_width: int = 0  # of Eq. 5's queries and keys; 0: video_width
    fusion_width: int = 0  # of the vector that is classified; 0: the text encoder's width
    fusion_heads: int = 4  # of the last self-attention

    def __post_init__(self) -> None:
        super().__post_init__()
        consensus = ("consensus_width", "consensus_heads", "consensus_depth", "consensus_tokens")
        others = ("video_width", "conv_layers", "grounding_heads", "fusion_heads")
        require_at_least("model", self, 1, *consensus, *others)
        require_at_least("model", self, 0, "view_width", "fusion_width")
        require_choice("model.scales", self.scales, "all", "single", "last")
        require_choice("model.consensus_layer", self.consensus_layer, "attention", "block")
        require_choice("model.consensus_query", self.consensus_query, "token", "last")
        require_choice("model.grounding", self.grounding, "lstm", "attention")
        for heads in ("consensus_heads", "grounding_heads"):
            width, rule = self.consensus_width, f"a multiple of model.{heads}"
            require(width % getattr(self, heads) == 0, "model.consensus_width", width, rule)


class MultiScale(nnx.Module):
    """Section 4.1: stacked convolutions of kernel 3, each of which gives a scale f_v^i."""

    def __init__(self, settings: Settings, feature_width: int, *, rngs: nnx.Rngs) -> None:
        width = settings.video_width
        layers = 1 if settings.scales == "single" else settings.conv_layers
        self.count = layers if settings.scales == "all" else 1
        self.projection = linear(feature_width, width, rngs=rngs)
        self.convolutions = nnx.List([linear(3 * width, width, rngs=rngs) for _ in range(layers)])

    def __call__(self, video: Video) -> list[Float[Array, "steps width"]]:
        scales = [self.projection(video.features)]
        for convolution in self.convolutions:
            scales.append(jax.nn.relu(convolution(video.with_neighbours(scales[-1]))))
        return scales[-self.count :]


def consensus_mask(steps: int, tokens: int, words: int) -> Bool[np.ndarray, "length length"]:
    """Over [video; consensus tokens; text]: video and text never see each other."""
    side = np.repeat([-1, 0, 1], [steps, tokens, words])
    return side[:, None] * side[None, :] >= 0


class ConsensusTransformer(Rematerialisable):
    """Section 4.2: consensus tokens that attend to one scale of the video and to the comment."""

    def __init__(self, settings: Settings, text_width: int, *, rngs: nnx.Rngs) -> None:
        width, heads, rate = settings.consensus_width, settings.consensus_heads, settings.dropout

        def layer() -> Attention | EncoderBlock:
            if settings.consensus_layer == "attention":
                return Attention(width, heads, dropout_rate=rate, rngs=rngs)
            sizes = TransformerSettings(width, 1, heads, 4 * width, rate, rate)
            return EncoderBlock(sizes, rngs=rngs)

        self.video_projection = linear(settings.video_width, width, rngs=rngs)
        self.text_projection = linear(text_width, width, rngs=rngs)
        self.layers = nnx.List([layer() for _ in range(settings.consensus_depth)])

    def __call__(
        self,
        f_v: Float[Array, "steps video_width"],
        f_con: Float[Array, "tokens width"] | None,
        f_t: Float[Array, "rows length text_width"],
        video: Video,
        text: Text,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "comments width"]:
        """F_con. Without consensus tokens, the output at the comment's last token."""
        f_v = jax.nn.relu(self.video_projection(f_v))
        f_t = jax.nn.relu(self.text_projection(f_t))
        form = self.single_query if len(self.layers) == 1 else self.full
        return form(f_v, f_con, f_t, video, text, dropout)

    def encode(
        self,
        f_v: Float[Array, "comments steps width"],
        f_con: Float[Array, "comments tokens width"],
        f_t: Float[Array, "comments words width"],
        present: Bool[Array, "comments length"],
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "comments length width"]:
        """Every position of [f_v; f_con; f_t] after every layer."""
        x, mask = jnp.concatenate([f_v, f_con, f_t], axis=1), present[:, None, :]
        if f_con.shape[1]:
            mask = mask & consensus_mask(f_v.shape[1], f_con.shape[1], f_t.shape[1])
        for layer in self.layers:
            x = self.run_block(layer, x, mask, dropout=dropout)
        return x

    def full(
        self,
        f_v: Float[Array, "steps width"],
        f_con: Float[Array, "tokens width"] | None,
        f_t: Float[Array, "rows length width"],
        video: Video,
        text: Text,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "comments width"]:
        """F_con for any depth, by running every position through every layer."""
        comments, longest = video.timeline.shape
        tokens = jnp.zeros((0, f_v.shape[-1])) if f_con is None else f_con
        present = [
            (video.timeline != PADDING) & video.real[video.timeline],
            jnp.ones((comments, len(tokens)), bool),
            text.own_columns() & text.real[text.row],
        ]
        tokens = einops.repeat(tokens, "tokens width -> comments tokens width", comments=comments)
        x = self.encode(f_v[video.timeline], tokens, f_t[text.row], jnp.hstack(present), dropout)
        if f_con is None:
            return x[jnp.arange(comments), longest + text.last]
        return x[:, longest : longest + len(f_con)].mean(1)

    def single_query(
        self,
        f_v: Float[Array, "steps width"],
        f_con: Float[Array, "tokens width"] | None,
        f_t: Float[Array, "rows length width"],
        video: Video,
        text: Text,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "comments width"]:
        """`full` for one layer, where only the queried positions' outputs are ever used."""
        (layer,) = self.layers
        words = einops.rearrange(f_t, "rows length width -> (rows length) width")
        sources = [(f_v, video.steps_of() & video.real), (words, text.real_tokens_of())]
        if f_con is None:
            queries = f_t[text.row, text.last][:, None]
        else:
            queries = f_con[None]
            sources.append((f_con, jnp.ones((len(text.row), len(f_con)), bool)))
        if isinstance(layer, Attention):
            return layer.attend_with_few_queries(queries, sources, dropout).mean(1)
        attended = layer.attention.attend_with_few_queries(queries, sources, dropout)
        return layer.after_attention(queries, attended, dropout).mean(1)


class GoldenFeatureGrounding(StartsBySteps):
    """Section 4.3: weighs the video's steps for each comment. The scales share its weights."""

    def __init__(self, settings: Settings, *, rngs: nnx.Rngs) -> None:
        self.heads, self.dropout_rate = settings.grounding_heads, settings.dropout
        self.query = linear(settings.consensus_width, settings.consensus_width, rngs=rngs)
        self.key = linear(settings.video_width, settings.consensus_width, rngs=rngs)
        remembers = settings.grounding == "lstm"
        self.memory = LSTM(self.heads, settings.max_steps, rngs=rngs) if remembers else None
        self.start_for(settings.max_steps)

    def start_for(self, steps: float) -> None:
        # A step whose cell starts below zero is shut out by Eq. 3's ReLU, and gets no gradient.
        # The fewer the steps, the larger the attention that the cell's random weights act on.
        if self.memory is not None:
            self.memory.start_cell_at(2 / steps)

    def __call__(
        self,
        f_con: Float[Array, "scales comments consensus_width"],
        f_v: list[Float[Array, "steps width"]],
        video: Video,
        dropout: Dropout,
    ) -> tuple[Float[Array, "comments scales width"], Float[Array, "scales comments longest"]]:
        """The golden features f_g and the grounding weights W_g."""
        present = video.timeline != PADDING
        comments = jnp.arange(len(present))[:, None]

        # Eq. 2. Only the attention's weights are used, so it has no values.
        scores = [
            key_scores(f, self.key, queries, self.heads)
            for f, queries in zip(f_v, self.query(f_con), strict=True)
        ]
        own = jnp.stack([score[video.timeline, comments] for score in scores])
        s_con_att = dropout(masked_softmax(own, present[..., None], axis=-2), self.dropout_rate)

        # Eq. 3. Unit t of the last cell state is the weight of step t.
        if self.memory is None:
            w_g = s_con_att.mean(-1)
        else:
            w_g = jax.nn.relu(self.memory.last_cell(s_con_att, present))[..., : present.shape[1]]
        w_g = jnp.where(present, w_g, 0)

        # Eq. 4.
        by_step = jnp.where(video.steps_of(), w_g[..., video.positions], 0)
        f_g = [w.astype(f.dtype) @ f for w, f in zip(by_step, f_v, strict=True)]
        return jnp.stack(f_g, axis=1), w_g


class MultiViewFusion(nnx.Module):
    """Section 4.4: each token attends to the scales' golden features; then all are pooled."""

    def __init__(self, settings: Settings, text_width: int, *, rngs: nnx.Rngs) -> None:
        view_width = settings.view_width or settings.video_width
        self.width = settings.fusion_width or text_width
        rule = f"a divisor of the fusion's width, {self.width}"
        heads = settings.fusion_heads
        require(self.width % heads == 0, "model.fusion_heads", heads, rule)
        # Eq. 5's product is not scaled, so its queries start small enough for a soft softmax.
        std = (text_width * view_width) ** -0.5
        self.query = linear(text_width, view_width, init_std=std, rngs=rngs)
        self.key = linear(settings.video_width, view_width, rngs=rngs)
        self.join = linear(text_width + settings.video_width, self.width, rngs=rngs)
        self.attention = Attention(self.width, heads, dropout_rate=settings.dropout, rngs=rngs)

    def __call__(
        self,
        f_t: Float[Array, "rows length text_width"],
        f_g: Float[Array, "comments scales video_width"],
        text: Text,
        dropout: Dropout,
    ) -> Float[Array, "comments width"]:
        # Eq. 5 and 6: a token sees its own comment's scales. The product is not scaled.
        about = jnp.repeat(jnp.arange(len(f_g)), f_g.shape[1])
        f_g = einops.rearrange(f_g, "comments scales width -> (comments scales) width")
        scores = jnp.inner(self.query(f_t), self.key(f_g), preferred_element_type=jnp.float32)
        attn_scale = masked_softmax(scores, text.owner[..., None] == about)
        views = jnp.where(text.real[..., None], attn_scale.astype(f_g.dtype) @ f_g, 0)

        # Eq. 7.
        f_s = jax.nn.relu(self.join(jnp.concatenate([f_t, views], axis=-1)))
        f_s = self.attention(f_s, text.attention_mask(), dropout)
        return text.max_pool(f_s)


class Model(nnx.Module):
    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        self.dropout_rate = settings.dropout
        self.text_encoder = TextEncoder(text, rngs=rngs)
        self.multi_scale = MultiScale(settings, feature_width, rngs=rngs)
        tokens = (settings.consensus_tokens, settings.consensus_width)
        uses_tokens = settings.consensus_query == "token"
        self.consensus_tokens = nnx.Param(rngs.params.uniform(tokens)) if uses_tokens else None
        self.consensus = nnx.List(
            ConsensusTransformer(settings, text.width, rngs=rngs)
            for _ in range(self.multi_scale.count)
        )
        self.grounding = GoldenFeatureGrounding(settings, rngs=rngs)
        self.fusion = MultiViewFusion(settings, text.width, rngs=rngs)
        self.heads = Heads(self.fusion.width, rngs=rngs)

    def __call__(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        """The logits by head, and what led to them, each with a row for each comment."""
        text, video = pack.text, pack.video
        assert video is not None
        f_t = self.text_encoder(text.ids, text.positions, text.attention_mask(), dropout)
        f_v = self.multi_scale(video)
        tokens = None if self.consensus_tokens is None else self.consensus_tokens[...]
        f_con = jnp.stack(
            [
                transformer(scale, tokens, f_t, video, text, dropout)  # Eq. 1
                for transformer, scale in zip(self.consensus, f_v, strict=True)
            ]
        )
        f_g, w_g = self.grounding(f_con, f_v, video, dropout)
        f_s = self.fusion(f_t, f_g, text, dropout)
        return self.heads(dropout(f_s, self.dropout_rate)) | {
            "consensus": f_con.swapaxes(0, 1),
            "grounding_weights": w_g.swapaxes(0, 1),
            "pooled": f_s,
        }
