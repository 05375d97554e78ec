"""A tiny task over made-up videos of very different sizes, with weights drawn by NumPy."""

import numpy as np

from tfds_builders.m4_vitevqa import Question
from videotext.configs import load_config
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from vitevqa_jax.data.synthetic import SyntheticData
from vitevqa_jax.task import Task

TRACKS = (0, 1, 3, 9, 5, 14, 2, 7)
SIZE = {
    "model.width": 16,
    "model.heads": 2,
    "model.ocr_tokens": 12,
    "model.answer_steps": 5,
    "model.least_word_videos": 1,
}


class TinyData(SyntheticData):
    name = "tiny"
    appearance_width = 6
    object_width = 5
    clip_width = 7
    frame_side = 12

    def track_texts(self, video_id):
        return tuple(f"W{at % 5}" for at in range(TRACKS[int(video_id)]))

    def questions(self, split):
        rng = np.random.default_rng(0)

        def words(letter, most):
            return " ".join(f"{letter}{n}" for n in rng.integers(8, size=rng.integers(1, most + 1)))

        return [
            Question(str(n), str(n % len(TRACKS)), words("q", 6), (words("w", 7), words("w", 2)))
            for n in range(24)
        ]


def tiny_task(config="t5_vitevqa", data=None, **model):
    overrides = SIZE | {f"model.{key}": value for key, value in model.items()}
    task = Task(load_config(f"configs/{config}.py", overrides))
    task.data = data or TinyData()
    return task


def random_weights(task, seed=0, **options):
    """The model's spec, and weights large enough that every one of them matters."""
    spec, rng = ModelSpec(task, Devices(), **options), np.random.default_rng(seed)

    def draw(name, shape):
        scale = shape[0] ** -0.5 if name.endswith(".kernel") else 0.3
        return (rng.normal(name.endswith(".scale"), scale, shape)).astype(np.float32)

    return spec, {name: draw(name, like.shape) for name, like in spec.shapes.items()}


def training_pack(task, rows, shape=None):
    examples, rows = task.examples("train"), np.array(rows)
    shape = shape or examples.shapes_that_fit(rows[None, None])[-1][0]
    return examples.pack(rows, shape, (0, 0))
