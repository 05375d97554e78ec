"""DINOv2 (Oquab et al., 2023) as a plain ViT: its layer scales fold into the maps before them."""

import math
from typing import Any

import numpy as np
from jaxtyping import Array, Float, UInt8

from videotext.errors import InputError
from videotext.pretrained import hub
from videotext.pretrained.vision import vit
from videotext.pretrained.weights import Renamer

_BICUBIC_A = -0.75  # PyTorch's, where jax.image.resize has -0.5


class Model(vit.ViT):
    def __call__(  # type: ignore[override]
        self, clips: UInt8[Array, "batch 1 side side 3"]
    ) -> Float[Array, "batch width"]:
        """The class token of each clip's one frame."""
        return super().__call__(clips[:, 0])[:, 0]


def settings_from(config: dict[str, Any], model: str) -> vit.ViTSettings:
    if config.get("use_swiglu_ffn") or config.get("hidden_act", "gelu") != "gelu":
        raise InputError(f"{model} has no GELU feed-forward. Choose dinov2-small, -base or -large.")
    mlp_width = int(config["hidden_size"] * config.get("mlp_ratio", 4))
    return vit.ViTSettings(**vit.sizes_in(config, mlp_width, epsilon=1e-6))


def rename_weights(source: hub.Weights, settings: vit.ViTSettings, origin: str) -> hub.Weights:
    renamer = Renamer(source, origin)
    vit.rename_embeddings(renamer, *vit.EMBEDDINGS)
    scaled = []
    for layer in range(settings.layers):
        ours, theirs = f"blocks.{layer}", f"encoder.layer.{layer}"
        vit.rename_block(renamer, ours, theirs, ("norm1", "norm2"), ("mlp.fc1", "mlp.fc2"))
        for number, last in enumerate((f"{ours}.attention.output", f"{ours}.contract"), 1):
            renamer.copy(f"{last}.scale", f"{theirs}.layer_scale{number}.lambda1")
            scaled.append(last)
    renamer.norm("norm", "layernorm")
    weights = vit.flatten_embeddings(renamer.result())
    for last in scaled:
        scale = weights.pop(f"{last}.scale")
        for part in (f"{last}.kernel", f"{last}.bias"):
            weights[part] = weights[part] * scale
    grid = settings.image_side // settings.patch_side
    return weights | {"positions": _resized(weights["positions"], grid)}


def _resized(
    positions: Float[np.ndarray, "tokens width"], grid: int
) -> Float[np.ndarray, "new_tokens width"]:
    """The class token's position, and the patches' interpolated to a grid of another size."""
    trained, width = math.isqrt(len(positions) - 1), positions.shape[1]
    matrix = _bicubic(trained, grid)
    table = positions[1:].reshape(trained, trained, width)
    patches = np.einsum("yi,xj,ijw->yxw", matrix, matrix, table, optimize=True)
    return np.concatenate([positions[:1], patches.reshape(-1, width)]).astype(np.float32)


def _bicubic(old: int, new: int) -> Float[np.ndarray, "new old"]:
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres) + np.arange(-1, 3)
    d, a = np.abs(centres - taps), _BICUBIC_A
    shares = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    return (shares[..., None] * (taps.clip(0, old - 1)[..., None] == np.arange(old))).sum(1)
