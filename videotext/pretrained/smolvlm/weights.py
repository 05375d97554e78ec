"""Builds a SmolVLM from transformers' checkpoint."""

from flax import nnx

from videotext.layers.precision import sum_in_float32
from videotext.pretrained import hub
from videotext.pretrained.smolvlm.decoder import Decoder
from videotext.pretrained.smolvlm.settings import Settings, read_settings
from videotext.pretrained.smolvlm.vision import VisionTower
from videotext.pretrained.vision import siglip
from videotext.pretrained.weights import Renamer, with_weights

_PROJECTIONS = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "o_proj"}


class SmolVLM(nnx.Module):
    def __init__(self, settings: Settings, *, rngs: nnx.Rngs) -> None:
        self.settings = settings
        self.vision = VisionTower(settings, rngs=rngs)
        self.decoder = Decoder(settings.decoder, rngs=rngs)


def load(model: str, bfloat16: bool = False) -> SmolVLM:
    """The model of this hub name or folder. Its linear maps are in float32 or in `bfloat16`."""
    settings = read_settings(model)
    weights = _renamed(hub.read_checkpoint(model), settings, model)
    loaded = with_weights(lambda rngs: SmolVLM(settings, rngs=rngs), weights, model)
    for _, module in list(nnx.iter_modules(loaded)):
        if bfloat16 and isinstance(module, nnx.Linear):
            module.kernel = nnx.Param(module.kernel[...].astype("bfloat16"))
            sum_in_float32(module)
    return loaded


def _renamed(source: hub.Weights, settings: Settings, origin: str) -> hub.Weights:
    renamer = Renamer(source, origin)

    def matrix(ours: str, theirs: str) -> None:
        renamer.copy(f"{ours}.kernel", f"{theirs}.weight", (1, 0))

    siglip.rename_tower(renamer, "vision.", "model.vision_model.", settings.vision.layers)
    matrix("vision.projection", "model.connector.modality_projection.proj")

    words = "model.text_model.embed_tokens"
    renamer.embedding("decoder.words", words)
    for layer in range(settings.decoder.num_hidden_layers):
        ours, theirs = f"decoder.blocks.{layer}", f"model.text_model.layers.{layer}"
        renamer.copy(f"{ours}.attention_norm.scale", f"{theirs}.input_layernorm.weight")
        for part, name in _PROJECTIONS.items():
            matrix(f"{ours}.{part}", f"{theirs}.self_attn.{name}")
        renamer.copy(f"{ours}.mlp_norm.scale", f"{theirs}.post_attention_layernorm.weight")
        for part, name in {"gate": "gate", "expand": "up", "contract": "down"}.items():
            matrix(f"{ours}.{part}", f"{theirs}.mlp.{name}_proj")
    renamer.copy("decoder.head.norm.scale", "model.text_model.norm.weight")
    matrix("decoder.head.vocabulary", "lm_head" if "lm_head.weight" in source else words)

    weights = renamer.result()
    convolution = weights["vision.patches.kernel"]
    return weights | {"vision.patches.kernel": convolution.reshape(-1, convolution.shape[-1])}
