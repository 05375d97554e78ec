"""`import`: a workdir from the weights of the authors' PyTorch VC-CSA."""

import logging
import os
import re

import einops
import numpy as np

from csmv_jax.models import vc_csa
from csmv_jax.models.base import LABELS
from csmv_jax.task import FEATURE_WIDTHS, Task, assets_for
from videotext import settings
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.optimizer import TrainState
from videotext.engine.workdir import Workdir
from videotext.engine.workdir.checkpoints import Progress
from videotext.errors import InputError
from videotext.io import locks
from videotext.io.files import PathLike
from videotext.pretrained import text_encoder, torch_checkpoint
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import TextModel
from videotext.pretrained.weights import Renamer, under

_log = logging.getLogger(__name__)
_PARTS = ("query", "key", "value")


def _count(source: Weights, pattern: str) -> int:
    numbers = [int(match[1]) for name in source if (match := re.search(pattern, name))]
    return max(numbers, default=0) + 1


def _as_linear_maps(source: Weights) -> Weights:
    """Adds the convolutions, fused projections and LSTM under names like `nn.Linear`'s."""
    plain = dict(source)
    for name, tensor in source.items():
        module, _, leaf = name.rpartition(".")
        if leaf == "weight" and tensor.ndim == 3:
            plain[name] = einops.rearrange(tensor, "outputs inputs taps -> outputs (taps inputs)")
        elif leaf.startswith("in_proj_"):
            for part, third in zip(_PARTS, np.array_split(tensor, 3), strict=True):
                plain[f"{module}.{part}.{leaf.removeprefix('in_proj_')}"] = third
        elif leaf in ("q_proj_weight", "k_proj_weight"):
            plain[f"{module}.{'query' if leaf[0] == 'q' else 'key'}.weight"] = tensor
        elif match := re.fullmatch(r"(weight|bias)_(ih|hh)_l0", leaf):
            plain[f"{module}.{match[2]}.{match[1]}"] = tensor
    return plain


def rename_weights(source: Weights, origin: str) -> Weights:
    """The authors' weights, or their gradients, under the names of `vc_csa.Model`."""
    renamer = Renamer(_as_linear_maps(source), origin)

    def attention(ours: str, theirs: str) -> None:
        for part in _PARTS:
            renamer.linear(f"{ours}.{part}", f"{theirs}.{part}")
        renamer.linear(f"{ours}.output", f"{theirs}.out_proj")

    renamer.copy("consensus_tokens", "consensus_token")
    renamer.linear("multi_scale.projection", "visual_encoder.linear.conv1d")
    for scale in range(_count(source, r"^stack_cnn\.(\d+)\.")):
        ours, theirs = f"consensus.{scale}", f"stack_Consensus_Transformer_inview.{scale}"
        renamer.linear(f"multi_scale.convolutions.{scale}", f"stack_cnn.{scale}.conv")
        renamer.linear(f"{ours}.video_projection", f"{theirs}.visualLinear")
        renamer.linear(f"{ours}.text_projection", f"{theirs}.textLinear")
        attention(f"{ours}.layers.0", f"{theirs}.transformer")
    renamer.linear("grounding.query", "grounding_Attention.query")
    renamer.linear("grounding.key", "grounding_Attention.key")
    renamer.linear("grounding.memory.from_input", "ground_lstm.ih")
    renamer.linear("grounding.memory.from_hidden", "ground_lstm.hh")
    renamer.linear("fusion.query", "multiview_attention_fusion.ffn_text")
    renamer.linear("fusion.key", "multiview_attention_fusion.ffn_visual")
    renamer.linear("fusion.join", "fusion_linear")
    attention("fusion.attention", "text_transformer")
    for head in LABELS:
        renamer.linear(f"heads.{head}", f"{head}_classifier_head.classLinear")
    weights = renamer.result()
    layers = _count(source, r"\.encoder\.layer\.(\d+)\.")
    return weights | under("text_encoder", text_encoder.rename_weights(source, layers, origin))


def _task_for(weights: Weights, encoder: str, origin: str) -> Task:
    """The task whose sizes are those of the weights."""
    text_model = TextModel.load(encoder)
    layers = _count(weights, r"\.blocks\.(\d+)\.")
    if layers != text_model.settings.layers:
        raise InputError(
            f"{origin} has a text encoder of {layers} layers, and {encoder} has "
            f"{text_model.settings.layers}. Give as --text_encoder the one it was trained with."
        )
    projection = weights["multi_scale.projection.kernel"]
    sizes = vc_csa.Settings(
        text_encoder=encoder,
        mask_padding=False,
        video_width=projection.shape[-1],
        conv_layers=_count(weights, r"\.convolutions\.(\d+)\."),
        consensus_tokens=len(weights["consensus_tokens"]),
        consensus_width=weights["consensus_tokens"].shape[-1],
        max_steps=len(weights["grounding.memory.from_hidden.kernel"]),
        grounding_heads=len(weights["grounding.memory.from_input.kernel"]),
        view_width=weights["fusion.query.kernel"].shape[-1],
        fusion_width=weights["fusion.join.kernel"].shape[-1],
    )
    datasets = {width: name for name, width in FEATURE_WIDTHS.items()}
    config = settings.base_config("csmv_jax", "vc_csa", sizes, datasets.get(len(projection), ""))
    config.train.precision = "float32"
    return Task(config, assets_for(text_model, len(projection)))


def import_checkpoint(state_dict: PathLike, encoder: str, workdir: PathLike) -> None:
    """Makes a workdir from the authors' weights, trained with the text encoder `encoder`."""
    folder, origin = Workdir(workdir), os.fspath(state_dict)
    if folder.has_run():
        raise InputError(f"{folder.path} already holds a model. Choose another --workdir.")
    weights = rename_weights(torch_checkpoint.read_state_dict(state_dict), origin)
    if broken := [name for name, weight in weights.items() if not np.isfinite(weight).all()]:
        raise InputError(f"{origin} has weights that are not finite, in {broken[0]} for one.")
    task = _task_for(weights, encoder, origin)
    placed = ModelSpec(task, Devices()).initial_weights(0, weights)
    folder.path.mkdir(parents=True, exist_ok=True)
    with locks.exclusive(folder.path):
        folder.create(task, None)
        folder.checkpoints.save(TrainState(placed, {}, {}, {}), Progress(best_step=0))
        folder.checkpoints.finish()
    _log.info("Imported %s into %s.", origin, folder.path)
