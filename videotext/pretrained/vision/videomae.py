"""VideoMAE's encoder (Tong et al., 2022), with the weights of transformers' VideoMAE."""

import dataclasses
from typing import Any

import einops
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, UInt8

from videotext.errors import InputError
from videotext.layers.attention import linear
from videotext.layers.transformer import layer_norm, sinusoids
from videotext.pretrained import hub
from videotext.pretrained.vision import vit
from videotext.pretrained.weights import Renamer

_POOLED_EPSILON = 1e-5  # transformers leaves that norm at PyTorch's default


@dataclasses.dataclass(frozen=True)
class VideoMAESettings(vit.ViTSettings):
    frames: int = 16
    tube_frames: int = 2
    norms_tokens: bool = False  # before the mean, as a model that is only pretrained does
    norms_mean: bool = False  # as a classifier does


class Model(nnx.Module):
    def __init__(self, settings: VideoMAESettings, *, rngs: nnx.Rngs) -> None:
        width = settings.width
        self.settings = settings
        self.tubes = linear(3 * settings.tube_frames * settings.patch_side**2, width, rngs=rngs)
        self.blocks = nnx.List(
            [vit.PreNormBlock(settings, rngs=rngs) for _ in range(settings.layers)]
        )
        epsilon = settings.norm_epsilon
        self.norm = layer_norm(width, epsilon, rngs=rngs) if settings.norms_tokens else None
        self.mean_norm = (
            layer_norm(width, _POOLED_EPSILON, rngs=rngs) if settings.norms_mean else None
        )

    def __call__(
        self, clips: UInt8[Array, "*batch frames side side 3"]
    ) -> Float[Array, "*batch width"]:
        """The mean over all of a clip's tubes, none of them masked."""
        settings = self.settings
        pixels = (clips / 255 - jnp.array(settings.pixel_mean)) / jnp.array(settings.pixel_std)
        tubes = einops.rearrange(
            pixels,
            "... (n t) (h y) (w x) c -> ... (n h w) (t y x c)",
            t=settings.tube_frames,
            y=settings.patch_side,
            x=settings.patch_side,
        )
        x = self.tubes(tubes) + sinusoids(tubes.shape[-2], settings.width)
        for block in self.blocks:
            x = block(x)
        mean = (x if self.norm is None else self.norm(x)).mean(-2)
        return mean if self.mean_norm is None else self.mean_norm(mean)


def settings_from(config: dict[str, Any], model: str) -> VideoMAESettings:
    if config.get("hidden_act", "gelu") != "gelu":
        raise InputError(f"{model} has no GELU feed-forward. Export it as an ONNX file instead.")
    pools = config.get("use_mean_pooling", True)
    classifies = "VideoMAEForVideoClassification" in (config.get("architectures") or ())
    return VideoMAESettings(
        **vit.sizes_in(config),
        frames=config["num_frames"],
        tube_frames=config["tubelet_size"],
        norms_tokens=not pools,
        norms_mean=pools and classifies,
    )


def rename_weights(source: hub.Weights, settings: VideoMAESettings, origin: str) -> hub.Weights:
    renamer = Renamer(source, origin)
    renamer.copy("tubes.kernel", "embeddings.patch_embeddings.projection.weight", (2, 3, 4, 1, 0))
    renamer.copy("tubes.bias", "embeddings.patch_embeddings.projection.bias")
    for layer in range(settings.layers):
        theirs = f"encoder.layer.{layer}"
        for part in ("query", "key", "value"):  # keys have no bias, and the others' stand apart
            attention = f"{theirs}.attention.attention"
            bias = source.get(f"{attention}.{part[0]}_bias", np.zeros(settings.width, np.float32))
            source.setdefault(f"{attention}.{part}.bias", bias)
        vit.rename_block(renamer, f"blocks.{layer}", theirs)
    if settings.norms_tokens:
        renamer.norm("norm", "layernorm")
    if settings.norms_mean:
        renamer.norm("mean_norm", "fc_norm")
    weights = renamer.result()
    kernel = weights["tubes.kernel"]
    return weights | {"tubes.kernel": kernel.reshape(-1, kernel.shape[-1])}
