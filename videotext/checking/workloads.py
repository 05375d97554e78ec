"""Both models at three sizes, with made-up examples and random weights, in the real engine."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from csmv_jax import task as sentiment
from csmv_jax.data import synthetic
from csmv_jax.data.examples import CommentExamples
from ml_collections_configs import t5_vitevqa, vc_csa
from tfds_builders import csmv
from tfds_builders.m4_vitevqa import Question
from videotext.configs import override
from videotext.engine import optimizer, steps
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.prediction import Inference
from videotext.engine.sampling import TrainingPlan
from videotext.engine.task import Examples, Task
from videotext.layers.transformer import TransformerSettings
from videotext.pretrained.text import SCRATCH, TextModel
from videotext.pretrained.text_encoder import TextEncoderSettings
from videotext.pretrained.vision.vit import ViTSettings
from videotext.settings import TrainSettings, settings_from
from vitevqa_jax import task as answering
from vitevqa_jax.data.synthetic import SyntheticData
from vitevqa_jax.models.video_encoder import AllInOneSettings

# Tiny is for comparing, and small for timing a CPU. Their heads are as wide as the papers'.
ENCODERS = {
    "tiny": TransformerSettings(width=128, layers=1, heads=2, mlp_width=256),
    "small": TransformerSettings(width=384, layers=1, heads=6, mlp_width=1536),
    "paper": TransformerSettings(),  # that of RoBERTa-base, BERT-base and ViT-B/16
}
_EXAMPLES = {"tiny": 32, "small": 1024, "paper": 20_000}
_TINY_VOCABULARY, _ROBERTA_VOCABULARY = 512, 50_265


@dataclasses.dataclass(frozen=True)
class Workload:
    task: Task
    examples: Examples


def _configured(config: ConfigDict, keys: dict[str, Any]) -> ConfigDict:
    for key, value in {"model.text_encoder": SCRATCH, **keys}.items():
        override(config, key, value)
    return config


def _text_model(size: str, **changes: int) -> TextModel:
    settings = TextEncoderSettings(**vars(ENCODERS[size]) | changes)
    if size != "paper":
        settings = dataclasses.replace(settings, vocabulary=_TINY_VOCABULARY)
    return dataclasses.replace(TextModel.load(SCRATCH), settings=settings)


def _comments(size: str, keys: dict[str, Any]) -> Workload:
    config = vc_csa.get_config("identity" if size == "paper" else "identity,small")
    if size != "paper":
        config.model.update(max_tokens=32, max_steps=16, conv_layers=2, fusion_heads=2)
    text, features = _text_model(size, vocabulary=_ROBERTA_VOCABULARY), csmv.IdentityFeatures()
    task = sentiment.Task(_configured(config, keys), sentiment.assets_for(text, features.width))
    # The synthetic comments have CSMV's lengths. Their words and labels, all zero, are drawn anew.
    rng, numbers = np.random.default_rng(0), np.arange(_EXAMPLES[size])
    lengths = synthetic.examples(task.limits, None).sizes(numbers[:, None])[:, 0]
    tokens = [rng.integers(1, text.settings.vocabulary, n, np.int32) for n in lengths]
    labels = {name: rng.integers(len(x), size=len(numbers)) for name, x in task.classes.items()}
    videos = [str(number // 4) for number in numbers]
    return Workload(task, CommentExamples(tokens, videos, features, task.limits, labels))


class _Videos(SyntheticData):
    def __init__(self, size: str) -> None:
        super().__init__()
        self._count = _EXAMPLES[size]
        if size != "paper":
            self.frame_side = 64

    def questions(self, split: str) -> list[Question]:
        """Every other one is answered by a word of its video, so that copying is trained too."""
        made = super().questions(split)[: self._count]
        made[::2] = [
            dataclasses.replace(one, answers=self.track_texts(one.video_id)[:1] or one.answers)
            for one in made[::2]
        ]
        return made


def _questions(size: str, keys: dict[str, Any]) -> Workload:
    config, encoder = t5_vitevqa.get_config("task1split1"), ENCODERS[size]
    config.model.update(video_encoder=SCRATCH, width=encoder.width, heads=encoder.heads)
    if size != "paper":
        config.model.update(fusion_layers=1, context_layers=1, ngram_buckets=1024)
        config.model.update(ocr_tokens=24, answer_steps=3)
    task = answering.Task(_configured(config, keys))
    task.data = data = _Videos(size)
    text = _text_model(size).first_layers(task.settings.question_layers)
    vit = ViTSettings(encoder.width, encoder.layers, encoder.heads, encoder.mlp_width)
    vit = dataclasses.replace(vit, image_side=data.frame_side)
    video = dataclasses.asdict(AllInOneSettings(vit, text.first_layers(0).settings))
    task.model_assets = dataclasses.replace(task.model_assets, text=text, encoders={"video": video})
    return Workload(task, task.examples("train"))


MODELS: dict[str, Callable[[str, dict[str, Any]], Workload]] = {
    "VC-CSA": _comments,
    "T5-ViteVQA": _questions,
}
"""Each takes a size and config keys."""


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
