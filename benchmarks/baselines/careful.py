"""VC-CSA in PyTorch, written for speed. It has the authors' weights, and masks padding.

A video's steps are encoded without padding, and once for all of its comments. The consensus is
computed for its one query alone, and attention and the LSTM use fused kernels.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.fx.experimental import _config as shape_config
from torch.nn import functional

from benchmarks.baselines.vc_csa import VcCsa
from csmv_jax.models.base import LABELS

Steps = Float[Tensor, "#comments steps width"]
Words = Float[Tensor, "comments tokens width"]


class Scale(NamedTuple):
    """All that the model needs of one scale of the videos, whatever the comment."""

    features: Steps
    keys_values: Steps
    grounding_keys: Steps


def _keys_values(attention: nn.MultiheadAttention, x: Tensor) -> Tensor:
    width = attention.embed_dim
    return functional.linear(x, attention.in_proj_weight[width:], attention.in_proj_bias[width:])


class CarefulVcCsa(VcCsa):
    fused = True

    def compile_text_layers(self) -> None:
        """RoBERTa's layer, once for all its copies and shapes. The rest stays eager.

        The whole model takes many minutes to compile, and again for new shapes.
        """
        # Else sizes that happen to be equal in the first batch are taken to be equal in all.
        shape_config.use_duck_shape = False
        for layer in self.text_encoder.text_encoder.encoder.layer:
            layer.compile(dynamic=True)

    def forward(
        self,
        ids: Int[Tensor, "comments tokens"],
        is_word: Bool[Tensor, "comments tokens"],
        features: Steps,
        is_step: Bool[Tensor, "#comments steps"],
    ) -> dict[str, Float[Tensor, "comments _"]]:
        return self.classify(self.encode_text(ids, is_word), is_word, features, is_step)

    def encode_video(
        self, features: Steps, is_step: Bool[Tensor, "#comments steps"]
    ) -> list[Scale]:
        """The videos go end to end, with one step of zeros after each."""
        kept = functional.pad(is_step, (1, 0), value=True)
        real = functional.pad(is_step, (0, 1))[kept]
        places = (kept.flatten().cumsum(0) - 1).view_as(kept)[:, :-1]
        x = self.visual_encoder.linear.conv1d(functional.pad(features, (0, 0, 0, 1))[kept].T)
        grounding, scales = self.grounding_Attention, []
        for cnn, layer in zip(self.stack_cnn, self.stack_Consensus_Transformer_inview, strict=True):
            x = cnn.conv(x * real).relu()
            steps = x.T.contiguous()
            keys_values = _keys_values(layer.transformer, layer.visualLinear(steps).relu())
            key_bias = grounding.in_proj_bias.chunk(3)[1]
            parts = steps, keys_values, functional.linear(steps, grounding.k_proj_weight, key_bias)
            padded = (part.index_select(0, places.flatten()) for part in parts)
            scales.append(Scale(*(part.unflatten(0, places.shape) for part in padded)))
        return scales

    def classify(
        self,
        text: Words,
        is_word: Bool[Tensor, "comments tokens"],
        features: Steps,
        is_step: Bool[Tensor, "#comments steps"],
    ) -> dict[str, Float[Tensor, "comments _"]]:
        """Each comment has its own video, or all share one."""
        scales, layers = (
            self.encode_video(features, is_step),
            self.stack_Consensus_Transformer_inview,
        )
        is_step = is_step.expand(len(text), -1)
        present = torch.cat([is_step, is_step.new_ones(len(text), 1), is_word], 1)
        attended = [
            self._grounding_attention(self._one_query(layer, scale, text, present), scale, is_step)
            for layer, scale in zip(layers, scales, strict=True)
        ]
        steps, lengths = torch.cat(attended).to(features.dtype), is_step.sum(1).repeat(len(scales))
        if len(features) > 1:
            steps = nn.utils.rnn.pack_padded_sequence(steps, lengths.cpu(), True, False)
        # Without AVX-512, PyTorch has no LSTM in bfloat16 for a CPU.
        is_half = torch.is_autocast_enabled("cpu") and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        with torch.autocast("cpu", enabled=is_half):
            cells = self.ground_lstm(steps)[1][1][0].relu()[:, : is_step.shape[1]]
        weights = cells.unflatten(0, (len(scales), -1)) * is_step
        golden = [w[:, None] @ scale.features for w, scale in zip(weights, scales, strict=True)]
        fused = self._fuse(text, torch.cat(golden, 1), is_word)
        pooled = self.dropout(fused.masked_fill(~is_word[..., None], -torch.inf).amax(1))
        return {h: self.get_submodule(f"{h}_classifier_head").classLinear(pooled) for h in LABELS}

    def _one_query(
        self, layer: nn.ModuleDict, scale: Scale, text: Words, present: Tensor
    ) -> Float[Tensor, "comments 1 width"]:
        attention, token, count = layer.transformer, self.consensus_token, len(text)
        query, *own = functional.linear(
            token, attention.in_proj_weight, attention.in_proj_bias
        ).chunk(3, -1)
        sources = (
            scale.keys_values,
            torch.cat(own, -1),
            _keys_values(attention, layer.textLinear(text).relu()),
        )
        keys, values = torch.cat([x.expand(count, -1, -1) for x in sources], 1).chunk(2, -1)
        heads = attention.num_heads, attention.head_dim
        parts = (query.expand(count, -1, -1), keys, values)
        q, k, v = (part.unflatten(-1, heads).transpose(1, 2) for part in parts)
        rate = attention.dropout * self.training
        mixed = functional.scaled_dot_product_attention(q, k, v, present[:, None, None], rate)
        return attention.out_proj(mixed.transpose(1, 2).flatten(2))

    def _grounding_attention(
        self, consensus: Tensor, scale: Scale, is_step: Tensor
    ) -> Float[Tensor, "comments steps heads"]:
        attention = self.grounding_Attention
        heads = attention.num_heads, attention.head_dim
        query = functional.linear(
            consensus, attention.q_proj_weight, attention.in_proj_bias.chunk(3)[0]
        )
        query, keys = query[:, 0].unflatten(-1, heads), scale.grounding_keys.unflatten(-1, heads)
        scores = torch.einsum("chd,cshd->csh", query, keys) * attention.head_dim**-0.5
        return self.dropout(scores.masked_fill(~is_step[..., None], -torch.inf).softmax(1))
