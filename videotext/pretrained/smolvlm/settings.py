"""A SmolVLM's architecture, read from its config.json."""

import dataclasses
from typing import Any

from videotext.errors import InputError
from videotext.io import files
from videotext.pretrained import hub

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


# The defaults below are transformers', because a config.json leaves out what equals them.
@dataclasses.dataclass(frozen=True)
class VisionSettings:
    hidden_size: int = 1152
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 16
    image_size: int = 224
    patch_size: int = 32
    layer_norm_eps: float = 1e-6

    @property
    def grid(self) -> int:
        """Patches along a side. Pixels that do not fill a patch are dropped."""
        return self.image_size // self.patch_size


@dataclasses.dataclass(frozen=True)
class DecoderSettings:
    num_key_value_heads: int
    head_dim: int
    vocab_size: int = 32000
    hidden_size: int = 4096
    intermediate_size: int = 11008
    num_hidden_layers: int = 32
    num_attention_heads: int = 32
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10_000.0


@dataclasses.dataclass(frozen=True)
class Settings:
    vision: VisionSettings
    decoder: DecoderSettings
    scale_factor: int


def read_settings(model: str) -> Settings:
    path = hub.model_file(model, "config.json")
    config = files.read_json(path)
    family = config.get("model_type") if isinstance(config, dict) else None
    if family not in ("idefics3", "smolvlm"):
        raise InputError(f"{model} is a {family} model. Choose a SmolVLM, such as {DEFAULT_MODEL}.")
    vision, text = config.get("vision_config") or {}, config.get("text_config") or {}
    rope = text.get("rope_parameters") or text.get("rope_scaling") or {}
    supported = {
        "decoder": (text.get("model_type"), "llama"),
        "decoder activation": (text.get("hidden_act"), "silu"),
        "attention_bias": (text.get("attention_bias"), False),
        "mlp_bias": (text.get("mlp_bias"), False),
        "rope_type": (rope.get("rope_type", rope.get("type")), "default"),
        "vision activation": (vision.get("hidden_act"), "gelu_pytorch_tanh"),
    }
    for name, (found, expected) in supported.items():
        if found not in (None, expected):
            raise InputError(
                f"The {name} of {model} is {found}, and only {expected} is implemented. "
                f"Choose a SmolVLM, such as {DEFAULT_MODEL}."
            )
    heads = text.get("num_attention_heads", DecoderSettings.num_attention_heads)
    width = text.get("hidden_size", DecoderSettings.hidden_size)
    derived = {"num_key_value_heads": heads, "head_dim": width // heads}
    return Settings(
        VisionSettings(**_fields(VisionSettings, vision)),
        DecoderSettings(**derived | _fields(DecoderSettings, text | rope)),
        config.get("scale_factor", 2),
    )


def _fields(settings: Any, config: dict[str, Any]) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(settings))
    return {name: config[name] for name in names if config.get(name) is not None}
