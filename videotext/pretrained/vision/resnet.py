"""ResNet with bottleneck blocks (He et al., 2016), for inference, from a hub checkpoint."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt8

from videotext.errors import InputError
from videotext.pretrained import hub
from videotext.pretrained.vision import normed_conv
from videotext.pretrained.vision.normed_conv import Maps, NormedConv
from videotext.pretrained.weights import Renamer, in_full_float32, with_weights

_PIXEL_MEAN, _PIXEL_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


@dataclasses.dataclass(frozen=True)
class ResNetSettings:
    """The defaults are ResNet-50's."""

    stem_width: int = 64
    widths: tuple[int, ...] = (256, 512, 1024, 2048)
    depths: tuple[int, ...] = (3, 4, 6, 3)


class Bottleneck(nnx.Module):
    """Version 1.5: the 3 x 3 convolution takes the stride."""

    def __init__(self, inputs: int, outputs: int, stride: int, *, rngs: nnx.Rngs) -> None:
        narrow = outputs // 4
        self.reduce = NormedConv(inputs, narrow, 1, rngs=rngs)
        self.mix = NormedConv(narrow, narrow, 3, stride, rngs=rngs)
        self.expand = NormedConv(narrow, outputs, 1, rngs=rngs)
        keeps_shape = inputs == outputs and stride == 1
        self.shortcut = None if keeps_shape else NormedConv(inputs, outputs, 1, stride, rngs=rngs)

    def __call__(self, x: Maps) -> Maps:
        residual = self.expand(nnx.relu(self.mix(nnx.relu(self.reduce(x)))))
        return nnx.relu(residual + (x if self.shortcut is None else self.shortcut(x)))


class ResNet(nnx.Module):
    def __init__(self, settings: ResNetSettings, *, rngs: nnx.Rngs) -> None:
        self.stem = NormedConv(3, settings.stem_width, 7, 2, rngs=rngs)
        self.blocks = nnx.List[Bottleneck]()
        inputs = settings.stem_width
        for stage, (width, depth) in enumerate(zip(settings.widths, settings.depths, strict=True)):
            for block in range(depth):
                stride = 2 if stage and not block else 1
                self.blocks.append(Bottleneck(inputs, width, stride, rngs=rngs))
                inputs = width

    @in_full_float32
    def __call__(
        self, images: UInt8[Array, "batch height breadth 3"]
    ) -> Float[Array, "batch width"]:
        """The mean of the last stage's features."""
        x = (images / 255 - jnp.array(_PIXEL_MEAN)) / jnp.array(_PIXEL_STD)
        x = nnx.max_pool(nnx.relu(self.stem(x)), (3, 3), (2, 2), ((1, 1), (1, 1)))
        for block in self.blocks:
            x = block(x)
        return x.mean((1, 2))


def read_settings(model: str) -> ResNetSettings:
    config = hub.read_config(model)
    usual: dict[str, Any] = {
        "layer_type": "bottleneck",
        "hidden_act": "relu",
        "downsample_in_first_stage": False,
        "downsample_in_bottleneck": False,
    }
    if config.get("model_type") != "resnet" or any(config.get(k, v) != v for k, v in usual.items()):
        raise InputError(f"{model} is not a ResNet of microsoft/resnet-50's kind. Use that one.")
    widths, depths = tuple(config["hidden_sizes"]), tuple(config["depths"])
    return ResNetSettings(config["embedding_size"], widths, depths)


def read_weights(model: str, settings: ResNetSettings) -> hub.Weights:
    path = hub.model_file(model, "model.safetensors")
    source = {name.removeprefix("resnet."): x for name, x in hub.read_safetensors(path).items()}
    renamer = Renamer(source, str(path))

    def unit(ours: str, theirs: str) -> None:
        normed_conv.rename(renamer, ours, f"{theirs}.convolution", f"{theirs}.normalization", 2)

    unit("stem", "embedder.embedder")
    places = [(stage, at) for stage, depth in enumerate(settings.depths) for at in range(depth)]
    for block, (stage, at) in enumerate(places):
        ours, theirs = f"blocks.{block}", f"encoder.stages.{stage}.layers.{at}"
        for layer, part in enumerate(("reduce", "mix", "expand")):
            unit(f"{ours}.{part}", f"{theirs}.layer.{layer}")
        if not at and (stage or settings.stem_width != settings.widths[0]):
            unit(f"{ours}.shortcut", f"{theirs}.shortcut")
    return renamer.result()


def load(model: str) -> ResNet:
    """The model of this hub name or folder, with its weights."""
    settings = read_settings(model)
    weights = read_weights(model, settings)
    return with_weights(lambda rngs: ResNet(settings, rngs=rngs), weights, model)
