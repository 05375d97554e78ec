"""The architecture of a SmolVLM or a SmolLM, read from its config.json."""

import dataclasses

from videotext.errors import InputError
from videotext.pretrained import hub
from videotext.pretrained.vision import vit

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"

# The defaults below are transformers', because a config.json leaves out what equals them.
_VISION = {
    "hidden_size": 1152,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 16,
    "image_size": 224,
    "patch_size": 32,
}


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
    vision: vit.ViTSettings | None
    decoder: DecoderSettings
    scale_factor: int


def read_settings(model: str, sees: bool = True) -> Settings:
    config = hub.read_config(model)
    family = config.get("model_type")
    if sees and family not in ("idefics3", "smolvlm"):
        raise InputError(f"{model} is a {family} model. Choose a SmolVLM, such as {DEFAULT_MODEL}.")
    vision, text = config.get("vision_config") or {}, config.get("text_config") or config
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
    sizes = {"num_key_value_heads": heads, "head_dim": width // heads}
    names = {field.name for field in dataclasses.fields(DecoderSettings)}
    sizes |= {name: x for name, x in (text | rope).items() if name in names and x is not None}
    tower = vit.ViTSettings(**vit.sizes_in(_VISION | vision, epsilon=1e-6)) if sees else None
    return Settings(tower, DecoderSettings(**sizes), config.get("scale_factor", 2))
