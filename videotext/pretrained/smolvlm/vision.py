"""SigLIP's vision tower, and the pixel shuffle that makes its patches into a few tokens."""

import einops
import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, UInt8

from videotext.layers.attention import Attention, linear
from videotext.layers.transformer import layer_norm
from videotext.pretrained.smolvlm import programs
from videotext.pretrained.smolvlm.settings import Settings, VisionSettings

Patches = Float[Array, "patches width"]


def position_ids(grid: int) -> Int[np.ndarray, " patches"]:
    """Idefics3 finds positions by bucketing float32 fractions, whose rounding can repeat one."""
    boundaries = (np.arange(1, grid) / grid).astype(np.float32)
    fractions = np.arange(grid, dtype=np.float32) * np.float32(1 / grid)
    buckets = np.searchsorted(boundaries, fractions, side="right")
    return np.ravel(buckets[:, None] * grid + buckets)


class PatchEmbedding(nnx.Module):
    def __init__(self, settings: VisionSettings, *, rngs: nnx.Rngs) -> None:
        self.settings = settings
        self.patches = linear(3 * settings.patch_size**2, settings.hidden_size, rngs=rngs)
        self.positions = nnx.Embed(settings.grid**2, settings.hidden_size, rngs=rngs)

    @jax.jit
    def __call__(self, picture: UInt8[Array, "side side 3"]) -> Patches:
        grid, patch = self.settings.grid, self.settings.patch_size
        pixels = picture[: grid * patch, : grid * patch] / 127.5 - 1
        patches = einops.rearrange(pixels, "(h y) (w x) c -> (h w) (y x c)", y=patch, x=patch)
        return self.patches(patches) + self.positions.embedding[...][position_ids(grid)]


class VisionBlock(nnx.Module):
    def __init__(self, settings: VisionSettings, *, rngs: nnx.Rngs) -> None:
        width = settings.hidden_size
        self.attention_norm = layer_norm(width, settings.layer_norm_eps, rngs=rngs)
        self.attention = Attention(width, settings.num_attention_heads, rngs=rngs)
        self.mlp_norm = layer_norm(width, settings.layer_norm_eps, rngs=rngs)
        self.expand = linear(width, settings.intermediate_size, rngs=rngs)
        self.contract = linear(settings.intermediate_size, width, rngs=rngs)

    @jax.jit  # so that one program or trace serves every layer
    def __call__(self, x: Patches) -> Patches:
        x = x + self.attention(self.attention_norm(x))
        return x + self.contract(jax.nn.gelu(self.expand(self.mlp_norm(x)), approximate=True))


class Connector(nnx.Module):
    def __init__(self, settings: Settings, *, rngs: nnx.Rngs) -> None:
        width = settings.vision.hidden_size
        self.settings = settings
        self.norm = layer_norm(width, settings.vision.layer_norm_eps, rngs=rngs)
        self.projection = nnx.Linear(
            width * settings.scale_factor**2,
            settings.decoder.hidden_size,
            use_bias=False,
            rngs=rngs,
        )

    @jax.jit
    def __call__(self, x: Patches) -> Float[Array, "tokens decoder_width"]:
        """The pixel shuffle: each square of neighbouring patches becomes one token."""
        factor = self.settings.scale_factor
        sizes = {"h": self.settings.vision.grid // factor, "y": factor, "x": factor}
        shuffled = einops.rearrange(self.norm(x), "(h y w x) d -> (h w) (y x d)", **sizes)
        return self.projection(shuffled)


class VisionTower(nnx.Module):
    def __init__(self, settings: Settings, *, rngs: nnx.Rngs) -> None:
        vision = settings.vision
        self.embedding = PatchEmbedding(vision, rngs=rngs)
        self.blocks = nnx.List(
            [VisionBlock(vision, rngs=rngs) for _ in range(vision.num_hidden_layers)]
        )
        self.connector = Connector(settings, rngs=rngs)

    @programs.whole
    def __call__(
        self, picture: UInt8[Array, "side side 3"]
    ) -> Float[Array, "tokens decoder_width"]:
        x = self.embedding(picture)
        for block in self.blocks:
            x = block(x)
        return self.connector(x)
