"""Which model and encoder suit a user's table, for the configs that have `data.few_rows`."""

import copy
import dataclasses
import logging

from ml_collections import ConfigDict

from csmv_jax import warm_start
from csmv_jax.data import languages
from csmv_jax.inputs import Inputs
from csmv_jax.models import linear
from videotext import loading
from videotext.engine.workdir import Workdir
from videotext.pretrained.text import MULTILINGUAL, SCRATCH

_log = logging.getLogger(__name__)
_ENGLISH_DEFAULTS = ("all-MiniLM-L6-v2", "distilroberta-base", "roberta-base")
_MOST_FOREIGN = 0.1  # the share of rows in other languages that an English encoder is kept for


def task_for(config: ConfigDict) -> Inputs:
    """The task of a new run."""
    config = _without_linear_start(config)
    sets_length = config.train.steps or config.train.epochs
    if not (sets_length or config.init_from or config.model.text_encoder == SCRATCH):
        task = _task(_as_linear(config))
        if (rows := len(task.data.comments("train"))) < config.data.few_rows:
            message = "With %s rows, a linear head on the frozen %s takes the place of fine-tuning."
            _log.info(message, f"{rows:,}", task.settings.text_encoder)
            return task
    task = _task(config)
    if config.init_from:  # whose encoder the run takes
        name = warm_start.earlier_run(task).config().model.text_encoder
        return _task(_multilingual(config)) if name.startswith(MULTILINGUAL) else task
    if config.model.text_encoder not in _ENGLISH_DEFAULTS:
        return task
    texts = task.data.comments("train").texts[:2000]  # which are shuffled
    if sum(bool(languages.other_than(["en"], x)) for x in texts) <= _MOST_FOREIGN * len(texts):
        return task
    _log.info("Many comments are not in English, so the text encoder is %s.", MULTILINGUAL)
    return _task(_multilingual(config))


def as_chosen(config: ConfigDict, stored: ConfigDict) -> ConfigDict:
    """`config` with the choices that `task_for` made for the `stored` run."""
    config = config if stored.init_from else _without_linear_start(config)
    if stored.model.name == "linear":
        return _as_linear(config)
    return _multilingual(config) if stored.model.text_encoder == MULTILINGUAL else config


def _task(config: ConfigDict) -> Inputs:
    return loading.make_task(config)  # type: ignore[return-value]


def _without_linear_start(config: ConfigDict) -> ConfigDict:
    """A linear run has only a head to hand on, and that has seen the rows to be held out."""
    config, start = copy.deepcopy(config), Workdir(config.init_from)
    is_run = config.init_from and (start.path / "manifest.json").exists()
    if is_run and start.config().model.name == "linear":
        _log.info("%s is a linear head, so this run learns anew from all of its rows.", start.path)
        config.init_from = ""
    return config


def _multilingual(config: ConfigDict) -> ConfigDict:
    """Its table of words is most of its weights, and stays frozen with the lowest blocks."""
    config = copy.deepcopy(config)
    if config.model.text_encoder in _ENGLISH_DEFAULTS:
        config.model.update(text_encoder=MULTILINGUAL, frozen_layers=4)
    return config


def _as_linear(config: ConfigDict) -> ConfigDict:
    model = _multilingual(config).model
    kept = ("text_encoder", "max_tokens", "cuts", "use_video", "max_steps")
    settings = linear.Settings(text_encoder_rate=0.0, **{x: model[x] for x in kept if x in model})
    changes = {"task": "csmv_jax.few_labels", "model": {"name": "linear"}}
    changes["model"] |= dataclasses.asdict(settings)  # type: ignore[operator]
    return ConfigDict(config.to_dict() | changes)
