"""The Vision Transformer (Dosovitskiy et al., 2021), with the weights of transformers' ViT."""

import dataclasses
from typing import Any

import einops
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, UInt8

from videotext.errors import InputError
from videotext.layers.attention import Attention, Mask, linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.transformer import (
    Rematerialisable,
    Tokens,
    TransformerSettings,
    gelu,
    layer_norm,
)
from videotext.pretrained import hub
from videotext.pretrained.weights import Renamer

EMBEDDINGS = (
    "embeddings.patch_embeddings.projection",
    "embeddings.cls_token",
    "embeddings.position_embeddings",
)


@dataclasses.dataclass(frozen=True)
class ViTSettings(TransformerSettings):
    dropout: float = 0.0
    attention_dropout: float = 0.0
    image_side: int = 224
    patch_side: int = 16
    pixel_mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    pixel_std: tuple[float, ...] = (0.5, 0.5, 0.5)

    @property
    def tokens(self) -> int:
        """The class token and the patches."""
        return 1 + (self.image_side // self.patch_side) ** 2


class PreNormBlock(nnx.Module):
    def __init__(self, settings: TransformerSettings, *, rngs: nnx.Rngs) -> None:
        width, std = settings.width, settings.init_std
        self.dropout_rate = settings.dropout
        self.attention_norm = layer_norm(width, settings.norm_epsilon, rngs=rngs)
        self.attention = Attention(
            width, settings.heads, dropout_rate=settings.attention_dropout, init_std=std, rngs=rngs
        )
        self.mlp_norm = layer_norm(width, settings.norm_epsilon, rngs=rngs)
        self.expand = linear(width, settings.mlp_width, init_std=std, rngs=rngs)
        self.contract = linear(settings.mlp_width, width, init_std=std, rngs=rngs)

    def __call__(
        self, x: Tokens, mask: Mask | None = None, dropout: Dropout = NO_DROPOUT
    ) -> Tokens:
        x = x + dropout(self.attention(self.attention_norm(x), mask, dropout), self.dropout_rate)
        return x + dropout(self.contract(gelu(self.expand(self.mlp_norm(x)))), self.dropout_rate)


class ViT(Rematerialisable):
    def __init__(self, settings: ViTSettings, *, rngs: nnx.Rngs) -> None:
        width, init = settings.width, nnx.initializers.normal(0.02)
        self.settings = settings
        self.patches = linear(3 * settings.patch_side**2, width, rngs=rngs)
        self.class_token = nnx.Param(init(rngs.params(), (width,)))
        self.positions = nnx.Param(init(rngs.params(), (settings.tokens, width)))
        self.blocks = nnx.List([PreNormBlock(settings, rngs=rngs) for _ in range(settings.layers)])
        self.norm = layer_norm(width, settings.norm_epsilon, rngs=rngs)

    def embed(
        self, images: UInt8[Array, "*batch height breadth 3"], dropout: Dropout = NO_DROPOUT
    ) -> Float[Array, "*batch tokens width"]:
        """RGB images, resized if they are not the model's size, as the first block's input."""
        settings, batch = self.settings, images.shape[:-3]
        side, patch = settings.image_side, settings.patch_side
        pixels = jax.image.resize(images / 255, (*batch, side, side, 3), "linear")
        pixels = (pixels - jnp.array(settings.pixel_mean)) / jnp.array(settings.pixel_std)
        patches = einops.rearrange(
            pixels, "... (h y) (w x) c -> ... (h w) (y x c)", y=patch, x=patch
        )
        first = jnp.broadcast_to(self.class_token[...], (*batch, 1, settings.width))
        x = jnp.concatenate([first, self.patches(patches)], axis=-2) + self.positions[...]
        return dropout(x, settings.dropout)

    def __call__(
        self, images: UInt8[Array, "*batch height breadth 3"], dropout: Dropout = NO_DROPOUT
    ) -> Float[Array, "*batch tokens width"]:
        x = self.embed(images, dropout)
        for block in self.blocks:
            x = self.run_block(block, x, None, dropout=dropout)
        return self.norm(x)


def read_settings(model: str) -> ViTSettings:
    """The architecture and pixel scaling of a model on the hub or in a folder."""
    config = hub.read_config(model)
    family, activation = config.get("model_type"), config.get("hidden_act", "gelu")
    if family != "vit" or activation != "gelu":
        raise InputError(
            f"{model} is a {family} model with {activation}. "
            "Choose a ViT with gelu, such as google/vit-base-patch16-224."
        )
    scaling = hub.read_image_processor(model)  # Without one, that class's defaults hold.
    return ViTSettings(
        **sizes_in(config),
        dropout=config.get("hidden_dropout_prob", 0.0),
        attention_dropout=config.get("attention_probs_dropout_prob", 0.0),
        pixel_mean=tuple(scaling.get("image_mean", ViTSettings.pixel_mean)),
        pixel_std=tuple(scaling.get("image_std", ViTSettings.pixel_std)),
    )


def sizes_in(config: dict[str, Any], mlp_width: int = 0, epsilon: float = 1e-12) -> dict[str, Any]:
    """The settings that every kind of ViT has in its config.json."""
    return {
        "width": config["hidden_size"],
        "layers": config["num_hidden_layers"],
        "heads": config["num_attention_heads"],
        "mlp_width": mlp_width or config["intermediate_size"],
        "norm_epsilon": config.get("layer_norm_eps", epsilon),
        "image_side": config["image_size"],
        "patch_side": config["patch_size"],
    }


def read_weights(model: str, layers: int) -> hub.Weights:
    path = hub.model_file(model, "model.safetensors")
    source = {name.removeprefix("vit."): x for name, x in hub.read_safetensors(path).items()}
    renamer = Renamer(source, str(path))
    rename_embeddings(renamer, *EMBEDDINGS)
    for layer in range(layers):
        rename_block(renamer, f"blocks.{layer}", f"encoder.layer.{layer}")
    renamer.norm("norm", "layernorm")
    return flatten_embeddings(renamer.result())


def rename_block(
    renamer: Renamer,
    ours: str,
    theirs: str,
    norms: tuple[str, str] = ("layernorm_before", "layernorm_after"),
    feed_forward: tuple[str, str] = ("intermediate.dense", "output.dense"),
) -> None:
    for part in ("query", "key", "value"):
        renamer.linear(f"{ours}.attention.{part}", f"{theirs}.attention.attention.{part}")
    renamer.linear(f"{ours}.attention.output", f"{theirs}.attention.output.dense")
    renamer.norm(f"{ours}.attention_norm", f"{theirs}.{norms[0]}")
    renamer.norm(f"{ours}.mlp_norm", f"{theirs}.{norms[1]}")
    renamer.linear(f"{ours}.expand", f"{theirs}.{feed_forward[0]}")
    renamer.linear(f"{ours}.contract", f"{theirs}.{feed_forward[1]}")


def rename_embeddings(renamer: Renamer, convolution: str, class_token: str, positions: str) -> None:
    """Collects the embeddings in PyTorch's shapes; `flatten_embeddings` finishes the job."""
    renamer.copy("patches.kernel", f"{convolution}.weight", (2, 3, 1, 0))
    renamer.copy("patches.bias", f"{convolution}.bias")
    renamer.copy("class_token", class_token)
    renamer.copy("positions", positions)


def flatten_embeddings(weights: hub.Weights) -> hub.Weights:
    """The patch convolution as a linear map, and the tables without their batch axes."""
    kernel, positions = weights["patches.kernel"], weights["positions"]
    return weights | {
        "patches.kernel": kernel.reshape(-1, kernel.shape[-1]),
        "class_token": np.ravel(weights["class_token"]),
        "positions": positions.reshape(-1, positions.shape[-1]),
    }
