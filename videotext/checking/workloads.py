"""A model at three sizes, with made-up examples and random weights, in the real engine."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from videotext.engine import optimizer, steps
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.prediction import Inference
from videotext.engine.sampling import TrainingPlan
from videotext.engine.task import Examples, Task
from videotext.layers.transformer import TransformerSettings
from videotext.pretrained.text import SCRATCH, TextModel
from videotext.pretrained.text_encoder import TextEncoderSettings
from videotext.settings import TrainSettings, settings_from

# Tiny is for comparing, and small for timing a CPU. Their heads are as wide as the papers'.
ENCODERS = {
    "tiny": TransformerSettings(width=128, layers=1, heads=2, mlp_width=256),
    "small": TransformerSettings(width=384, layers=1, heads=6, mlp_width=1536),
    "paper": TransformerSettings(),  # that of RoBERTa-base, BERT-base and ViT-B/16
}
EXAMPLES = {"tiny": 32, "small": 1024, "paper": 20_000}
_TINY_VOCABULARY = 512


@dataclasses.dataclass(frozen=True)
class Workload:
    task: Task
    examples: Examples


@dataclasses.dataclass(frozen=True)
class CheckedModel:
    """What a task gives `check`."""

    name: str
    workload: Callable[[str, Mapping[str, Any]], Workload]  # from a size and config keys
    papers_batch: int
    example_gib: float  # an example's scratch memory, at the paper's size in half precision


def text_model(size: str, **changes: int) -> TextModel:
    """A text encoder of that size, which downloads nothing."""
    settings = TextEncoderSettings(**vars(ENCODERS[size]) | changes)
    if size != "paper":
        settings = dataclasses.replace(settings, vocabulary=_TINY_VOCABULARY)
    return dataclasses.replace(TextModel.load(SCRATCH), settings=settings)


class Run:
    """A workload on some devices in one precision: its plan, its steps and its first state."""

    def __init__(self, workload: Workload, devices: Devices, precision: str) -> None:
        task, self.examples, self.devices = workload.task, workload.examples, devices
        settings = settings_from(TrainSettings, task.config.train)
        self.plan = TrainingPlan(self.examples, settings, 0, devices.count)
        self.spec = ModelSpec(task, devices, precision)
        self.shapes = optimizer.abstract_state(self.spec, devices)
        self.step = steps.make_train_step(task, self.spec, devices, self.plan.steps)
        self.inference = Inference(task, self.spec, devices)

    def first_state(self, seed: int = 0) -> optimizer.TrainState:
        """Drawn by NumPy, which compiles nothing, and with no bias of zero to hide a fault."""
        rng = np.random.default_rng(seed)

        def draw(name: str, shape: tuple[int, ...]) -> np.ndarray:
            deviation = shape[0] ** -0.5 if name.endswith("kernel") else 0.1
            return name.endswith("scale") + deviation * rng.standard_normal(shape, np.float32)

        drawn = {name: draw(name, like.shape) for name, like in self.spec.shapes.items()}
        return optimizer.first_state(self.spec.initial_weights(seed, drawn), self.shapes)
