"""Builds a SmolVLM, or a SmolLM, which lacks the vision tower, from transformers' checkpoint."""

import jax.numpy as jnp
import numpy as np
from flax import nnx

from videotext.layers import int8
from videotext.layers.precision import sum_in_float32
from videotext.pretrained import hub
from videotext.pretrained.smolvlm.decoder import Decoder
from videotext.pretrained.smolvlm.settings import Settings, read_settings
from videotext.pretrained.smolvlm.vision import VisionTower
from videotext.pretrained.vision import siglip
from videotext.pretrained.weights import Renamer, with_weights

_MAPS = {part: f"self_attn.{part[0]}_proj" for part in ("query", "key", "value", "output")}
_MAPS |= {"gate": "mlp.gate_proj", "expand": "mlp.up_proj", "contract": "mlp.down_proj"}


class SmolVLM(nnx.Module):
    def __init__(self, settings: Settings, *, rngs: nnx.Rngs) -> None:
        self.settings = settings
        if settings.vision:
            self.vision = VisionTower(settings, rngs=rngs)
        self.decoder = Decoder(settings.decoder, rngs=rngs)


def load(model: str, precision: str = "float32", sees: bool = True) -> SmolVLM:
    """The model of this hub name or folder, with its linear maps in float32, bfloat16 or int8."""
    settings, products = read_settings(model, sees), int8.Products()

    def convert(name: str, weight: np.ndarray) -> np.ndarray:
        weight = np.asarray(weight)
        if not name.endswith(".kernel"):
            return weight.astype(np.float32)
        return (
            products.taken(weight) if precision == "int8" else weight.astype(jnp.dtype(precision))
        )

    weights = _renamed(hub.read_checkpoint(model, lazily=True), settings, model)
    loaded = with_weights(lambda rngs: SmolVLM(settings, rngs=rngs), weights, model, convert)
    for _, module in nnx.iter_modules(loaded):
        if isinstance(module, nnx.Linear) and precision == "int8":
            module.dot_general = products
        elif isinstance(module, nnx.Linear) and precision == "bfloat16":
            sum_in_float32(module)
    return loaded


def _renamed(source: hub.Weights, settings: Settings, origin: str) -> hub.Weights:
    renamer, text = Renamer(source, origin), "model.text_model" if settings.vision else "model"

    def matrix(ours: str, theirs: str) -> None:
        renamer.copy(f"{ours}.kernel", f"{theirs}.weight", (1, 0))

    if settings.vision:
        siglip.rename_tower(renamer, "vision.", "model.vision_model.", settings.vision.layers)
        matrix("vision.projection", "model.connector.modality_projection.proj")
    renamer.embedding("decoder.words", words := f"{text}.embed_tokens")
    for layer in range(settings.decoder.num_hidden_layers):
        ours, theirs = f"decoder.blocks.{layer}", f"{text}.layers.{layer}"
        renamer.copy(f"{ours}.attention_norm.scale", f"{theirs}.input_layernorm.weight")
        renamer.copy(f"{ours}.mlp_norm.scale", f"{theirs}.post_attention_layernorm.weight")
        for part, name in _MAPS.items():
            matrix(f"{ours}.{part}", f"{theirs}.{name}")
    renamer.copy("decoder.head.norm.scale", f"{text}.norm.weight")
    matrix("decoder.head.vocabulary", "lm_head" if "lm_head.weight" in source else words)

    weights = renamer.result()
    if (convolution := weights.get("vision.patches.kernel")) is not None:
        weights["vision.patches.kernel"] = np.asarray(convolution).reshape(
            -1, convolution.shape[-1]
        )
    return weights
