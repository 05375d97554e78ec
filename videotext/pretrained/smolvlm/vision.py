"""SigLIP's vision tower, and the pixel shuffle that makes its patches into a few tokens."""

import einops
import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, UInt8

from videotext.pretrained.smolvlm import programs
from videotext.pretrained.smolvlm.settings import Settings
from videotext.pretrained.vision import siglip

Picture = UInt8[Array, "side side 3"]
Patches = Float[Array, "patches width"]
Tokens = Float[Array, "tokens decoder_width"]


def position_ids(grid: int) -> Int[np.ndarray, " patches"]:
    """Idefics3 finds positions by bucketing float32 fractions, whose rounding can repeat one."""
    boundaries = (np.arange(1, grid) / grid).astype(np.float32)
    fractions = np.arange(grid, dtype=np.float32) * np.float32(1 / grid)
    buckets = np.searchsorted(boundaries, fractions, side="right")
    return np.ravel(buckets[:, None] * grid + buckets)


class VisionTower(siglip.Tower):
    def __init__(self, settings: Settings, *, rngs: nnx.Rngs) -> None:
        assert settings.vision
        super().__init__(settings.vision, rngs=rngs)
        self.side, self.factor = settings.vision.image_side, settings.scale_factor
        shuffled, width = settings.vision.width * self.factor**2, settings.decoder.hidden_size
        self.projection = nnx.Linear(shuffled, width, use_bias=False, rngs=rngs)

    @jax.jit
    def embed(self, picture: Picture) -> Patches:
        positions = self.positions.embedding[...][position_ids(self.grid)]
        return self.embed_patches(picture / 127.5 - 1) + positions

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
            x = siglip.run_block(block, x)
        return self.connect(x)
