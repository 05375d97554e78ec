"""The vision tower of SigLIP (Zhai et al., 2023) and of SigLIP 2 at a fixed size."""

from typing import Any

import einops
import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, UInt8

from videotext.errors import InputError
from videotext.layers.attention import linear
from videotext.layers.transformer import Tokens, layer_norm
from videotext.pretrained import hub
from videotext.pretrained.vision import vit
from videotext.pretrained.weights import Renamer

_ACTIVATION = "gelu_pytorch_tanh"
# transformers' defaults, because a config.json leaves out what equals them.
_BASE = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "image_size": 224,
    "patch_size": 16,
}


@jax.jit  # so that one program or trace serves every layer
def run_block(block: vit.PreNormBlock, x: Tokens) -> Tokens:
    """A ViT's block, but with the approximate GELU."""
    return _feed_forward(block, x + block.attention(block.attention_norm(x)))


def _feed_forward(block: vit.PreNormBlock, x: Tokens) -> Tokens:
    return x + block.contract(jax.nn.gelu(block.expand(block.mlp_norm(x)), approximate=True))


class Tower(nnx.Module):
    """The weights that SigLIP and SmolVLM have in common."""

    def __init__(self, settings: vit.ViTSettings, *, rngs: nnx.Rngs) -> None:
        width, self.patch = settings.width, settings.patch_side
        self.grid = settings.image_side // self.patch
        self.patches = linear(3 * self.patch**2, width, rngs=rngs)
        self.positions = nnx.Embed(self.grid**2, width, rngs=rngs)
        self.blocks = nnx.List(
            [vit.PreNormBlock(settings, rngs=rngs) for _ in range(settings.layers)]
        )
        self.norm = layer_norm(width, settings.norm_epsilon, rngs=rngs)

    def embed_patches(
        self, pixels: Float[Array, "*batch side side 3"]
    ) -> Float[Array, "*batch patches width"]:
        """Pixels that do not fill a patch are dropped."""
        side, sizes = self.grid * self.patch, {"y": self.patch, "x": self.patch}
        whole = pixels[..., :side, :side, :]
        return self.patches(
            einops.rearrange(whole, "... (h y) (w x) c -> ... (h w) (y x c)", **sizes)
        )


class Model(Tower):
    def __init__(self, settings: vit.ViTSettings, *, rngs: nnx.Rngs) -> None:
        super().__init__(settings, rngs=rngs)
        self.settings = settings
        self.probe = nnx.Embed(1, settings.width, rngs=rngs)
        self.head = vit.PreNormBlock(settings, rngs=rngs)  # in which the probe attends to patches
        del self.head.attention_norm

    def __call__(self, clips: UInt8[Array, "batch 1 side side 3"]) -> Float[Array, "batch width"]:
        """The pooled vector of each clip's one frame, which shares a space with texts."""
        mean, std = np.array([self.settings.pixel_mean, self.settings.pixel_std], np.float32)
        x = self.embed_patches((clips[:, 0] / 255 - mean) / std) + self.positions.embedding[...]
        for block in self.blocks:
            x = run_block(block, x)
        attention = self.head.attention
        pooled = attention.attend(self.probe.embedding[...], *attention.keys_values(self.norm(x)))
        return _feed_forward(self.head, pooled)[:, 0]


def settings_from(config: dict[str, Any], model: str) -> vit.ViTSettings:
    vision = _BASE | (config.get("vision_config") or config)
    if vision.get("hidden_act", _ACTIVATION) != _ACTIVATION or not vision.get("vision_use_head", 1):
        raise InputError(f"{model} lacks SigLIP's {_ACTIVATION} or its pooling head.")
    return vit.ViTSettings(**vit.sizes_in(vision, epsilon=1e-6))


def rename_tower(renamer: Renamer, ours: str, theirs: str, layers: int) -> None:
    """`ours` and `theirs` are prefixes. The patches' kernel stays a convolution's."""
    embeddings = f"{theirs}embeddings"
    renamer.copy(f"{ours}patches.kernel", f"{embeddings}.patch_embedding.weight", (2, 3, 1, 0))
    renamer.copy(f"{ours}patches.bias", f"{embeddings}.patch_embedding.bias")
    renamer.embedding(f"{ours}positions", f"{embeddings}.position_embedding")
    for layer in range(layers):
        block, source = f"{ours}blocks.{layer}", f"{theirs}encoder.layers.{layer}"
        renamer.norm(f"{block}.attention_norm", f"{source}.layer_norm1")
        renamer.attention(f"{block}.attention", f"{source}.self_attn")
        _rename_feed_forward(renamer, block, source, "layer_norm2")
    renamer.norm(f"{ours}norm", f"{theirs}post_layernorm")


def _rename_feed_forward(renamer: Renamer, ours: str, theirs: str, norm: str) -> None:
    renamer.norm(f"{ours}.mlp_norm", f"{theirs}.{norm}")
    renamer.linear(f"{ours}.expand", f"{theirs}.mlp.fc1")
    renamer.linear(f"{ours}.contract", f"{theirs}.mlp.fc2")


def rename_weights(source: hub.Weights, settings: vit.ViTSettings, origin: str) -> hub.Weights:
    renamer = Renamer({name.removeprefix("vision_model."): x for name, x in source.items()}, origin)
    rename_tower(renamer, "", "", settings.layers)
    renamer.copy("probe.embedding", "head.probe")
    renamer.copy("kernel", "head.attention.in_proj_weight", (1, 0))
    renamer.copy("bias", "head.attention.in_proj_bias")
    renamer.linear("head.attention.output", "head.attention.out_proj")
    _rename_feed_forward(renamer, "head", "head", "layernorm")
    weights = renamer.result()
    for kind in ("kernel", "bias"):  # PyTorch keeps the query's, key's and value's as one
        thirds = np.split(weights.pop(kind), 3, -1)
        for part, third in zip(("query", "key", "value"), thirds, strict=True):
            weights[f"head.attention.{part}.{kind}"] = third
    for name in ("patches.kernel", "probe.embedding"):
        weights[name] = weights[name].reshape(-1, weights[name].shape[-1])
    return weights
