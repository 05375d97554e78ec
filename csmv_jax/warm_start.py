"""`init_from`: a new run starts from the best weights of another workdir."""

import logging
from typing import Any

import numpy as np

from csmv_jax.inputs import Inputs
from csmv_jax.models.base import head_of
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.workdir import Workdir
from videotext.errors import InputError, listing
from videotext.layers import adapters
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import TextModel

_log = logging.getLogger(__name__)


def earlier_run(task: Inputs) -> Workdir:
    folder = Workdir(task.config.init_from)
    try:
        config = folder.config()
    except InputError as error:
        raise InputError(f"Config key init_from: {error}") from None
    if not config.task.startswith("csmv_jax") or not folder.checkpoints.steps():
        raise InputError(
            f"Config key init_from: {folder.path} holds no weights of a model that reads comments. "
            "Give the folder of a `train`, an `import` or an `export` of one."
        )
    return folder


def text_model(task: Inputs) -> TextModel:
    """The earlier run's, since its weights mean nothing with another tokenizer."""
    model = TextModel.from_json(earlier_run(task).assets()["text_model"])
    _log.info("The text encoder is %s, as in init_from.", model.name)
    return model


def weights(task: Inputs, kind: type[Inputs]) -> Weights:
    """The earlier run's parameters that fit this model. The others start fresh."""
    folder, devices = earlier_run(task), Devices()
    folder.import_model()
    earlier = kind(folder.config(), folder.assets())
    stored, step = folder.checkpoints.best_weights(ModelSpec(earlier, devices).shapes)
    spec = ModelSpec(task, devices)
    # What a model keeps beside its parameters is about the examples that it was trained on.
    wanted = {
        name: like.shape for name, like in spec.shapes.items() if name not in spec.updated_by_model
    }
    found = _for_these_classes(stored, earlier, task)
    if any(".lora." in name and wanted.get(name) != x.shape for name, x in found.items()):
        found = adapters.merged(found)
    fitting = [name for name in wanted if name in found and found[name].shape == wanted[name]]
    _log.info("Starting from step %d of %s.", step, folder.path)
    if fresh := [name for name in wanted if name not in fitting]:
        _log.info(
            "%d of %d weights have another shape there, or are absent, and start fresh:\n%s",
            len(fresh),
            len(wanted),
            listing(fresh, limit=5),
        )
    ours, theirs = task.config.model, earlier.config.model
    others = [key for key in sorted(theirs) if key in ours and ours[key] != theirs[key]]
    if changed := [f"model.{key}={theirs[key]}" for key in others if key != "text_encoder"]:
        _log.info("Unlike this run, that one had %s.", ", ".join(changed))
    return {name: np.asarray(found.pop(name)) for name in fitting}


def _for_these_classes(weights: dict[str, Any], earlier: Inputs, task: Inputs) -> dict[str, Any]:
    """A head keeps what it knew of each class, wherever that now stands. New ones start at 0."""
    before, now = (
        {label: [name.casefold() for name in names] for label, names in each.classes.items()}
        for each in (earlier, task)
    )
    if list(before.items()) == list(now.items()):
        return weights
    by_class = getattr(task.model_class, "weights_by_class", ())
    weights = {name: x for name, x in weights.items() if not name.startswith(by_class)}
    for label in before.keys() & now.keys():
        places = [before[label].index(c) if c in before[label] else -1 for c in now[label]]
        parts = (f".{head_of(label)}.kernel", f".{head_of(label)}.bias")
        for name in [name for name in weights if name.endswith(parts)]:
            weights[name] = np.where(np.less(places, 0), 0, np.asarray(weights[name])[..., places])
    return weights
