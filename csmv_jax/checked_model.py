"""VC-CSA on made-up comments, as `check` tests and times it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from csmv_jax.data import synthetic
from csmv_jax.data.examples import CommentExamples
from csmv_jax.task import Task, assets_for
from tfds_builders import csmv
from videotext.checking.workloads import EXAMPLES, CheckedModel, Workload, text_model
from videotext.configs import load_config
from videotext.pretrained.text import SCRATCH

_ROBERTA_VOCABULARY = 50_265


def _workload(size: str, keys: Mapping[str, Any]) -> Workload:
    options = "identity" if size == "paper" else "identity,small"
    config = load_config(f"configs/vc_csa.py:{options}", {"model.text_encoder": SCRATCH, **keys})
    if size != "paper":
        config.model.update(max_tokens=32, max_steps=16, conv_layers=2, fusion_heads=2)
    text, features = text_model(size, vocabulary=_ROBERTA_VOCABULARY), csmv.IdentityFeatures()
    task = Task(config, assets_for(text, features.width))
    # The synthetic comments have CSMV's lengths. Their words and labels, all zero, are drawn anew.
    rng, numbers = np.random.default_rng(0), np.arange(EXAMPLES[size])
    lengths = synthetic.examples(task.limits, None).sizes(numbers[:, None])[:, 0]
    tokens = [rng.integers(1, text.settings.vocabulary, n, np.int32) for n in lengths]
    labels = {name: rng.integers(len(x), size=len(numbers)) for name, x in task.classes.items()}
    videos = [str(number // 4) for number in numbers]
    return Workload(task, CommentExamples(tokens, videos, features, task.limits, labels))


VC_CSA = CheckedModel("VC-CSA", _workload, papers_batch=16, example_gib=0.1)
