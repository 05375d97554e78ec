"""Random comments and videos of chosen lengths, and modules with random weights."""

import types

import jax
import numpy as np

from csmv_jax.data.examples import CommentExamples, Limits
from tests.support import random_weights
from tfds_builders import csmv
from videotext.configs import load_config
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec

TINY = {
    "model.text_encoder": "scratch",
    "model.video_width": 16,
    "model.consensus_width": 16,
    "model.conv_layers": 2,
    "model.max_tokens": 64,
    "model.max_steps": 4,
    "model.dropout": 0.0,
    "optimizer.learning_rate": 3e-3,
    "train.dropout": False,
    "train.steps": 60,
    "train.eval_every": 60,
}


def tiny_config(**changes):
    return load_config("configs/vc_csa.py:custom,small", TINY | changes)


def chances(rows):
    return np.array([list(row["opinion_probs"].values()) for row in rows])


class Features(csmv.VideoFeatures):
    width = 6

    def __init__(self, lengths, rng):
        self.arrays = [rng.normal(size=(n, self.width)).astype(np.float32) for n in lengths]
        self.reads = 0

    def steps(self, video_id):
        return len(self.arrays[int(video_id)])

    def read(self, video_id):
        self.reads += 1
        return self.arrays[int(video_id)]


def examples(token_counts, video_of, step_counts, max_steps=12, seed=0):
    rng = np.random.default_rng(seed)
    tokens = [rng.integers(4, 50, n).astype(np.int32) for n in token_counts]
    features = Features(step_counts, rng)
    labels = {
        "opinion": rng.integers(3, size=len(tokens)),
        "emotion": rng.integers(8, size=len(tokens)),
    }
    made = CommentExamples(
        tokens, list(map(str, video_of)), features, Limits(512, max_steps), labels
    )
    return made, tokens, features


def with_random_weights(build):
    """The module that `build(rngs)` gives, with random parameters and its other variables zero."""
    task = types.SimpleNamespace(build_model=build, learning_rate_factor=lambda path: 1)
    spec = ModelSpec(task, Devices())
    weights = random_weights(spec)
    weights |= {name: np.zeros_like(weights[name]) for name in spec.updated_by_model}
    return spec.bind(jax.device_put(weights))
