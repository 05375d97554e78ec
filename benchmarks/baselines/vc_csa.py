"""VC-CSA in PyTorch, with the structure and the weight names of the authors' model.

As published, attention is unfused and padding leaks into the result.
"""

import torch
import transformers
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional

from csmv_jax.models.base import LABELS
from csmv_jax.models.vc_csa import Settings
from videotext.pretrained.text_encoder import TextEncoderSettings


def _named(**modules: nn.Module) -> nn.ModuleDict:
    return nn.ModuleDict(modules)


def _roberta(text: TextEncoderSettings, fused: bool) -> nn.Module:
    config = transformers.RobertaConfig(
        vocab_size=text.vocabulary,
        hidden_size=text.width,
        num_hidden_layers=text.layers,
        num_attention_heads=text.heads,
        intermediate_size=text.mlp_width,
        hidden_dropout_prob=text.dropout,
        attention_probs_dropout_prob=text.attention_dropout,
        max_position_embeddings=text.positions,
        type_vocab_size=text.token_types,
        layer_norm_eps=text.norm_epsilon,
        pad_token_id=text.padding_id,
        attn_implementation="sdpa" if fused else "eager",
    )
    return transformers.RobertaModel(config, add_pooling_layer=False)


class VcCsa(nn.Module):
    fused = False

    def __init__(self, settings: Settings, text: TextEncoderSettings, feature_width: int) -> None:
        super().__init__()
        video, consensus = settings.video_width, settings.consensus_width
        view, fused = settings.view_width or video, settings.fusion_width or text.width

        def attention(width: int, heads: int, **sizes: int) -> nn.MultiheadAttention:
            return nn.MultiheadAttention(width, heads, settings.dropout, batch_first=True, **sizes)

        self.text_encoder = _named(text_encoder=_roberta(text, self.fused))
        self.visual_encoder = _named(linear=_named(conv1d=nn.Conv1d(feature_width, video, 1)))
        self.stack_cnn = nn.ModuleList(
            _named(conv=nn.Conv1d(video, video, 3, padding=1)) for _ in range(settings.conv_layers)
        )
        self.consensus_token = nn.Parameter(torch.rand(1, consensus))
        self.stack_Consensus_Transformer_inview = nn.ModuleList(
            _named(
                visualLinear=nn.Linear(video, consensus),
                textLinear=nn.Linear(text.width, consensus),
                transformer=attention(consensus, settings.consensus_heads),
            )
            for _ in range(settings.conv_layers)
        )
        heads = settings.grounding_heads
        self.grounding_Attention = attention(consensus, heads, kdim=video, vdim=video)
        self.ground_lstm = nn.LSTM(heads, settings.max_steps, batch_first=True)
        self.multiview_attention_fusion = _named(
            ffn_text=nn.Linear(text.width, view), ffn_visual=nn.Linear(video, view)
        )
        self.fusion_linear = nn.Linear(text.width + video, fused)
        self.text_transformer = attention(fused, settings.fusion_heads)
        self.dropout = nn.Dropout(settings.dropout)
        for head, labels in LABELS.items():
            classifier = _named(classLinear=nn.Linear(fused, len(labels)))
            self.add_module(f"{head}_classifier_head", classifier)

    def encode_text(
        self, ids: Int[Tensor, "comments tokens"], is_word: Bool[Tensor, "comments tokens"]
    ) -> Float[Tensor, "comments tokens width"]:
        return self.text_encoder.text_encoder(ids, attention_mask=is_word).last_hidden_state

    def forward(
        self,
        ids: Int[Tensor, "comments tokens"],
        is_word: Bool[Tensor, "comments tokens"],
        features: Float[Tensor, "comments steps feature_width"],
        is_step: Bool[Tensor, "comments steps"],
    ) -> dict[str, Float[Tensor, "comments _"]]:
        """The logits, by head."""
        text = self.encode_text(ids, is_word)
        x = self.visual_encoder.linear.conv1d(features.mT)
        golden = []
        for cnn, layer in zip(self.stack_cnn, self.stack_Consensus_Transformer_inview, strict=True):
            x = cnn.conv(x).relu()
            scale = x.mT.contiguous()
            consensus = self._consensus(layer, scale, text, is_step, is_word)
            golden.append(self._grounding_weights(consensus, scale)[:, None] @ scale)
        pooled = self.dropout(self._fuse(text, torch.cat(golden, 1), is_word).amax(1))
        return {h: self.get_submodule(f"{h}_classifier_head").classLinear(pooled) for h in LABELS}

    def _attend(self, attention: nn.MultiheadAttention, x: Tensor, present: Tensor) -> Tensor:
        # Asking for the weights, which is PyTorch's default, rules the fused kernel out.
        return attention(x, x, x, key_padding_mask=~present, need_weights=not self.fused)[0]

    def _consensus(
        self, layer: nn.ModuleDict, scale: Tensor, text: Tensor, is_step: Tensor, is_word: Tensor
    ) -> Float[Tensor, "comments 1 width"]:
        token = self.consensus_token.expand(len(text), 1, -1)
        x = torch.cat([layer.visualLinear(scale).relu(), token, layer.textLinear(text).relu()], 1)
        present = torch.cat([is_step, is_step.new_ones(len(text), 1), is_word], 1)
        return self._attend(layer.transformer, x, present)[:, scale.shape[1], None]

    def _grounding_weights(
        self, consensus: Tensor, scale: Tensor
    ) -> Float[Tensor, "comments steps"]:
        weights = self.grounding_Attention(consensus, scale, scale, average_attn_weights=False)[1]
        return self.ground_lstm(weights[:, :, 0].mT)[1][1][0].relu()

    def _fuse(
        self, text: Tensor, golden: Tensor, is_word: Tensor
    ) -> Float[Tensor, "comments tokens width"]:
        maps = self.multiview_attention_fusion
        views = (maps.ffn_text(text) @ maps.ffn_visual(golden).mT).softmax(-1) @ golden
        x = self.fusion_linear(torch.cat([text, views * is_word[..., None]], -1)).relu()
        return self._attend(self.text_transformer, x, is_word)


def focal_loss(
    logits: Float[Tensor, "comments classes"], labels: Int[Tensor, " comments"]
) -> Float[Tensor, ""]:
    """With gamma 2, divided by the number of classes. A label of -1 is left out."""
    surprise = functional.cross_entropy(logits, labels, ignore_index=-1, reduction="none")
    losses = torch.expm1(-surprise) ** 2 * surprise / logits.shape[1]
    return losses.sum() / (labels >= 0).sum().clamp(min=1)


def weight_shapes(
    settings: Settings, text: TextEncoderSettings, feature_width: int
) -> dict[str, tuple[int, ...]]:
    with torch.device("meta"):
        model = VcCsa(settings, text, feature_width)
    return {name: tuple(weight.shape) for name, weight in model.named_parameters()}
