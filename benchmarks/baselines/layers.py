"""BERT's and ViT's layers in PyTorch, over padded rows, with the weight names of ours."""

import torch
from jaxtyping import Bool, Float, Int, UInt8
from torch import Tensor, nn
from torch.nn import functional

from videotext.layers.transformer import TransformerSettings
from videotext.pretrained.text_encoder import TextEncoderSettings
from videotext.pretrained.vision.vit import ViTSettings

Tokens = Float[Tensor, "rows length width"]
Mask = Bool[Tensor, "rows #length length"]


class Attention(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.heads, self.dropout_rate = settings.heads, settings.attention_dropout
        self.query, self.key, self.value, self.output = (
            nn.Linear(settings.width, settings.width) for _ in range(4)
        )

    def forward(self, x: Tokens, mask: Mask) -> Tokens:
        parts = (self.query, self.key, self.value)
        q, k, v = (part(x).unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        rate = self.dropout_rate if self.training else 0.0
        mixed = functional.scaled_dot_product_attention(q, k, v, mask[:, None], rate)
        return self.output(mixed.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, settings: TransformerSettings, norm_first: bool) -> None:
        super().__init__()
        self.norm_first = norm_first
        self.attention = Attention(settings)
        self.attention_norm = nn.LayerNorm(settings.width, settings.norm_epsilon)
        self.expand = nn.Linear(settings.width, settings.mlp_width)
        self.contract = nn.Linear(settings.mlp_width, settings.width)
        self.mlp_norm = nn.LayerNorm(settings.width, settings.norm_epsilon)
        self.dropout = nn.Dropout(settings.dropout)

    def _mlp(self, x: Tokens) -> Tokens:
        return self.dropout(self.contract(functional.gelu(self.expand(x))))

    def forward(self, x: Tokens, mask: Mask) -> Tokens:
        if self.norm_first:
            x = x + self.dropout(self.attention(self.attention_norm(x), mask))
            return x + self._mlp(self.mlp_norm(x))
        x = self.attention_norm(x + self.dropout(self.attention(x, mask)))
        return self.mlp_norm(x + self._mlp(x))


class Transformer(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(settings, False) for _ in range(settings.layers))

    def forward(self, x: Tokens, mask: Mask) -> Tokens:
        for block in self.blocks:
            x = block(x, mask)
        return x


class Bert(nn.Module):
    def __init__(self, settings: TextEncoderSettings) -> None:
        super().__init__()
        self.words = nn.Embedding(settings.vocabulary, settings.width, settings.padding_id)
        self.positions = nn.Embedding(settings.positions, settings.width)
        self.token_types = nn.Embedding(settings.token_types, settings.width)
        self.norm = nn.LayerNorm(settings.width, settings.norm_epsilon)
        self.dropout = nn.Dropout(settings.dropout)
        self.transformer = Transformer(settings)

    def forward(
        self, ids: Int[Tensor, "rows length"], is_word: Bool[Tensor, "rows length"]
    ) -> Tokens:
        x = self.words(ids) + self.positions.weight[: ids.shape[1]] + self.token_types.weight[0]
        return self.transformer(self.dropout(self.norm(x)), is_word[:, None])


class ViT(nn.Module):
    def __init__(self, settings: ViTSettings) -> None:
        super().__init__()
        self.settings = settings
        self.patches = nn.Linear(3 * settings.patch_side**2, settings.width)
        self.class_token = nn.Parameter(torch.zeros(settings.width))
        self.positions = nn.Parameter(torch.zeros(settings.tokens, settings.width))
        self.blocks = nn.ModuleList(Block(settings, True) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.width, settings.norm_epsilon)
        self.dropout = nn.Dropout(settings.dropout)

    def embed(self, images: UInt8[Tensor, "rows side side 3"]) -> Tokens:
        settings, pixels = self.settings, images / 255
        mean, deviation = (pixels.new_tensor(x) for x in (settings.pixel_mean, settings.pixel_std))
        side = settings.patch_side
        grid = ((pixels - mean) / deviation).unflatten(2, (-1, side)).unflatten(1, (-1, side))
        patches = self.patches(grid.transpose(2, 3).flatten(3).flatten(1, 2))
        x = torch.cat([self.class_token.expand(len(images), 1, -1), patches], 1)
        return self.dropout(x + self.positions)
