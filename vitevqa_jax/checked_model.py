"""T5-ViteVQA on made-up questions, as `check` tests and times it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tfds_builders.m4_vitevqa import Question
from videotext.checking.workloads import ENCODERS, EXAMPLES, CheckedModel, Workload, text_model
from videotext.configs import load_config
from videotext.pretrained.text import SCRATCH
from videotext.pretrained.vision.vit import ViTSettings
from vitevqa_jax.data.synthetic import SyntheticData
from vitevqa_jax.models.video_encoder import AllInOneSettings
from vitevqa_jax.task import Task


class _Videos(SyntheticData):
    def __init__(self, size: str) -> None:
        super().__init__()
        self._count = EXAMPLES[size]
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


def _workload(size: str, keys: Mapping[str, Any]) -> Workload:
    config = load_config(
        "configs/t5_vitevqa.py:task1split1", {"model.text_encoder": SCRATCH, **keys}
    )
    encoder = ENCODERS[size]
    config.model.update(video_encoder=SCRATCH, width=encoder.width, heads=encoder.heads)
    if size != "paper":
        config.model.update(fusion_layers=1, context_layers=1, ngram_buckets=1024)
        config.model.update(ocr_tokens=24, answer_steps=3)
    task = Task(config)
    task.data = data = _Videos(size)
    text = text_model(size).first_layers(task.settings.question_layers)
    vit = ViTSettings(encoder.width, encoder.layers, encoder.heads, encoder.mlp_width)
    vit = dataclasses.replace(vit, image_side=data.frame_side)
    video = dataclasses.asdict(AllInOneSettings(vit, text.first_layers(0).settings))
    task.model_assets = dataclasses.replace(task.model_assets, text=text, encoders={"video": video})
    return Workload(task, task.examples("train"))


T5_VITEVQA = CheckedModel("T5-ViteVQA", _workload, papers_batch=64, example_gib=0.7)
