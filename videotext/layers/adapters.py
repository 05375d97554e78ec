"""Low-rank adapters (LoRA; Hu et al., 2022): a few weights that learn beside frozen ones."""

from typing import Any

from flax import nnx


def add_adapters(module: nnx.Module, rank: int, rngs: nnx.Rngs) -> None:
    """Gives every linear map in `module` an adapter, which starts out adding nothing."""
    for _, parent in list(nnx.iter_modules(module)):
        for name, child in list(vars(parent).items()):
            if type(child) is nnx.Linear:
                adapted = nnx.LoRALinear(*child.kernel.shape, lora_rank=rank, rngs=rngs)
                adapted.kernel, adapted.bias = child.kernel, child.bias
                setattr(parent, name, adapted)


def is_frozen(path: str) -> bool:
    """Whether a weight of an adapted module keeps its value. The few biases and norms learn."""
    return path.endswith((".kernel", ".embedding"))


def merged(weights: dict[str, Any]) -> dict[str, Any]:
    """The weights, by dotted path, of the same model with its adapters added into its matrices."""
    plain = {name: weight for name, weight in weights.items() if ".lora." not in name}
    for name in weights:
        if (owner := name.removesuffix(".lora.lora_a")) != name:
            change = weights[name] @ weights[f"{owner}.lora.lora_b"]
            plain[f"{owner}.kernel"] = weights[f"{owner}.kernel"] + change
    return plain
