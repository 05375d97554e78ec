"""It keeps the model's layers and losses, and leaves the model only the video to go by."""

from collections.abc import Sequence
from typing import Any

from csmv_jax.controls.base import Control
from csmv_jax.examples import CommentExamples


class Task(Control):
    description = "Every comment is empty."

    def examples_of(
        self, texts: Sequence[str], video_ids: Sequence[str], features: Any, labels: Any = None
    ) -> CommentExamples:
        return super().examples_of([""] * len(texts), video_ids, features, labels)
