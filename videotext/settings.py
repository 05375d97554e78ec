"""The config keys that every task shares, and the way from a config to frozen settings."""

import dataclasses
import difflib
import importlib
import math
import pkgutil
import types
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from ml_collections import ConfigDict

from videotext.errors import InputError

Settings = TypeVar("Settings")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a misspelt word: the nearest choice, or all of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}."


def require(holds: bool, key: str, value: object, rule: str) -> None:
    """Refuses the config key's `value` unless `holds`. `rule` completes "it must be"."""
    if not holds:
        raise InputError(f"Config key {key} is {value!r}, but it must be {rule}.")


def require_choice(key: str, value: object, *choices: str) -> None:
    require(value in choices, key, value, f"one of {', '.join(choices)}")


def require_at_least(section: str, settings: object, least: int, *names: str) -> None:
    """Refuses any of the fields `names` of `settings` that is below `least`."""
    for name in names:
        value = getattr(settings, name)
        require(value >= least, f"{section}.{name}", value, f"{least} or more")


@dataclasses.dataclass(frozen=True)
class TrainSettings:
    batch_size: int = 16  # examples in a step, over all devices and accumulation steps
    epochs: int = 1  # passes over the train split; 0: as many as suit the size of the data
    steps: int = 0  # if set, it replaces `epochs` as the length of the run
    accumulation: int = 1  # parts that a batch is computed in, one after another, to save memory
    group_size: int = 1  # examples of one video that share a batch
    log_every: int = 50  # steps between lines of metrics.jsonl
    eval_every: int = 0  # steps between validations; 0: once an epoch
    checkpoint_every: int = 1000  # steps between checkpoints; each new best is saved too
    patience: int = 0  # validations without a new best before the run stops; 0: never
    eval_batch_size: int = 64  # examples that each device scores at a time
    precision: str = "auto"  # float32, bfloat16 or float16; auto: float32 on a CPU, else half
    remat: bool = False  # compute blocks again in the backward pass, to save memory
    dropout: bool = True  # false turns off all dropout in training
    fused_attention: bool = True  # use cuDNN's attention in half precision, where a GPU has it

    def __post_init__(self) -> None:
        counts = ("batch_size", "accumulation", "group_size", "eval_batch_size")
        require_at_least("train", self, 1, *counts, "log_every", "checkpoint_every")
        require_at_least("train", self, 0, "epochs", "steps", "eval_every", "patience")
        require_choice("train.precision", self.precision, "auto", "float32", "bfloat16", "float16")
        divides = self.batch_size % self.group_size == 0
        require(divides, "train.group_size", self.group_size, "a divisor of train.batch_size")


@dataclasses.dataclass(frozen=True)
class OptimizerSettings:
    """AdamW. The rate rises from `warmup_from` of its peak, then falls by `decay`."""

    learning_rate: float = 5e-5  # the peak rate, which the warm-up ends at
    weight_decay: float = 0.0  # AdamW's decoupled decay, of every weight that trains
    clip_norm: float = 0.0  # the largest global norm of the gradients; 0: no clipping
    warmup: float = 0.1  # the share of the run's steps
    warmup_from: float = 0.0  # the share of the peak rate that the warm-up starts at
    decay: str = "linear"  # "linear" to zero; or "steps", to a tenth at each of `drops`
    drops: tuple[float, ...] = ()  # for "steps": the shares of the run at which the rate falls
    epsilon: float = 1e-8  # added to the denominator of Adam's update

    def __post_init__(self) -> None:
        require_at_least("optimizer", self, 0, "learning_rate", "weight_decay", "clip_norm")
        require(self.epsilon > 0, "optimizer.epsilon", self.epsilon, "above 0")
        require(0 <= self.warmup <= 1, "optimizer.warmup", self.warmup, "from 0 to 1")
        require_choice("optimizer.decay", self.decay, "linear", "steps")


@dataclasses.dataclass(frozen=True)
class MeshSettings:
    fsdp: int = 1  # devices that share one copy of the state; -1: all of them
    data: int = -1  # copies of the state; -1: as many as the devices allow

    def __post_init__(self) -> None:
        for name, size in dataclasses.asdict(self).items():
            require(size >= 1 or size == -1, f"mesh.{name}", size, "1 or more, or -1")


def base_config(task: str, model: str, model_settings: Any, dataset: str) -> ConfigDict:
    """A config with every shared key, and a key under `model` for each of `model_settings`.

    It is locked against misspelt keys: add one inside `with config.unlocked():`.
    """
    return ConfigDict(
        {
            "task": task,
            "seed": 0,
            "data": {"name": dataset, "source": ""},
            "model": {"name": model, **dataclasses.asdict(model_settings)},
            "train": dataclasses.asdict(TrainSettings()),
            "optimizer": dataclasses.asdict(OptimizerSettings()),
            "mesh": dataclasses.asdict(MeshSettings()),
        }
    ).lock()


LARGE_BATCH = 256


def scale_batch(config: ConfigDict, batch_size: int = LARGE_BATCH) -> None:
    """The option `large_batch`: the same examples in fewer, larger steps, for many devices.

    The learning rate grows with the square root of the batch, as suits Adam.
    """
    train, optimizer, factor = config.train, config.optimizer, batch_size / config.train.batch_size
    train.batch_size = batch_size
    for key in ("steps", "eval_every", "log_every", "checkpoint_every"):
        train[key] = math.ceil(train[key] / factor)
    optimizer.learning_rate = float(f"{optimizer.learning_rate * math.sqrt(factor):.2g}")
    optimizer.warmup = max(optimizer.warmup, 0.15)
    optimizer.clip_norm = optimizer.clip_norm or 1.0


def parse_options(options: str, *groups: Iterable[str]) -> list[str]:
    """The one chosen from each group of options that exclude each other, or "" for none."""
    choices = [list(group) for group in groups]
    words = [word.strip() for word in options.split(",") if word.strip()]
    known = [option for group in choices for option in group]
    for word in words:
        if word not in known:
            raise InputError(f"This config has no option {word!r}. {suggestion(word, known)}")
    chosen = [[option for option in group if option in words] for group in choices]
    for together in chosen:
        if len(together) > 1:
            raise InputError(f"The options {' and '.join(together)} exclude each other. Keep one.")
    return [group[0] if group else "" for group in chosen]


def settings_from(kind: type[Settings], section: Mapping[str, Any] | ConfigDict) -> Settings:
    """A config section as a dataclass. Keys that an older workdir lacks take their defaults."""
    names = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    for key in set(section) - names - {"name"}:
        raise InputError(f"The config has an unknown key {key}. {suggestion(key, sorted(names))}")
    values = {name: section[name] for name in names if name in section}
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in values.items()})


def model_module(package: types.ModuleType, name: str) -> types.ModuleType:
    """The module that `model.name` means: one in `package`, or else one of the user's."""
    modules = [module.name for module in pkgutil.iter_modules(package.__path__)]
    known = [module for module in modules if module not in getattr(package, "PARTS", ())]
    try:
        module = importlib.import_module(f"{package.__name__}.{name}" if name in known else name)
    except (ModuleNotFoundError, TypeError, ValueError) as error:
        raise InputError(
            f"Config key model.name is {name!r}, which cannot be imported ({error}). If it is a "
            f"model of yours, add its folder to PYTHONPATH. {suggestion(name, known)}"
        ) from None
    if not (hasattr(module, "Model") and hasattr(module, "Settings")):
        raise InputError(
            f"Config key model.name is {name!r}, and that module lacks a class Model or Settings. "
            f"{suggestion(name, known)}"
        )
    return module
