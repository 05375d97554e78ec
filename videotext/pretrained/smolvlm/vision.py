"""SigLIP's vision tower, and the pixel shuffle that makes its patches into a few tokens."""

import einops
import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, UInt8

from videotext.layers.attention import linear
from videotext.layers.transformer import layer_norm
from videotext.pretrained.smolvlm import programs
from videotext.pretrained.smolvlm.settings import Settings
from videotext.pretrained.vision.vit import PreNormBlock

Picture = UInt8[Array, "side side 3"]
Patches = Float[Array, "patches width"]
Tokens = Float[Array, "tokens decoder_width"]


def position_ids(grid: int) -> Int[np.ndarray, " patches"]:
    """Idefics3 finds positions by bucketing float32 fractions, whose rounding can repeat one."""
    boundaries = (np.arange(1, grid) / grid).astype(np.float32)
    fractions = np.arange(grid, dtype=np.float32) * np.float32(1 / grid)
    buckets = np.searchsorted(boundaries, fractions, side="right")
    return np.ravel(buckets[:, None] * grid + buckets)


@jax.jit  # so that one program or trace serves every layer
def _layer(block: PreNormBlock, x: Patches) -> Patches:
    """A ViT's block, but with the approximate GELU."""
    x = x + block.attention(block.attention_norm(x))
    return x + block.contract(jax.nn.gelu(block.expand(block.mlp_norm(x)), approximate=True))


class VisionTower(nnx.Module):
    def __init__(self, settings: Settings, *, rngs: nnx.Rngs) -> None:
        vision, self.factor = settings.vision, settings.scale_factor
        self.patch, self.grid = vision.patch_side, vision.image_side // vision.patch_side
        self.patches = linear(3 * self.patch**2, vision.width, rngs=rngs)
        self.positions = nnx.Embed(self.grid**2, vision.width, rngs=rngs)
        self.blocks = nnx.List([PreNormBlock(vision, rngs=rngs) for _ in range(vision.layers)])
        self.norm = layer_norm(vision.width, vision.norm_epsilon, rngs=rngs)
        shuffled, width = vision.width * self.factor**2, settings.decoder.hidden_size
        self.projection = nnx.Linear(shuffled, width, use_bias=False, rngs=rngs)

    @jax.jit
    def embed(self, picture: Picture) -> Patches:
        """Pixels that do not fill a patch are dropped."""
        grid, patch = self.grid, self.patch
        pixels = picture[: grid * patch, : grid * patch] / 127.5 - 1
        patches = einops.rearrange(pixels, "(h y) (w x) c -> (h w) (y x c)", y=patch, x=patch)
        return self.patches(patches) + self.positions.embedding[...][position_ids(grid)]

    @jax.jit
    def connect(self, x: Patches) -> Tokens:
        """The pixel shuffle: each square of neighbouring patches becomes one token."""
        sizes = {"h": self.grid // self.factor, "y": self.factor, "x": self.factor}
        shuffled = einops.rearrange(self.norm(x), "(h y w x) d -> (h w) (y x d)", **sizes)
        return self.projection(shuffled)

    @programs.whole
    def __call__(self, picture: Picture) -> Tokens:
        x = self.embed(picture)
        for block in self.blocks:
            x = _layer(block, x)
        return self.connect(x)
