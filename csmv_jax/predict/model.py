"""A trained model of comments, as `videotext.load` returns it."""

import functools
import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Array, Float32

from csmv_jax.data.packs import Pack
from csmv_jax.evaluation.scoring import INNER
from csmv_jax.inputs import Inputs
from csmv_jax.predict import features as feature_sources
from csmv_jax.predict.features import Features, Videos
from csmv_jax.predict.labelling import POOLED, Labelling
from csmv_jax.predict.report import GROUNDING
from videotext.engine import task as engine
from videotext.engine.prediction import TrainedModel
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.features import backbone_kinds
from videotext.io import tables
from videotext.io.files import PathLike
from videotext.io.tables.table import Columns, Row

_log = logging.getLogger(__name__)


class CommentModel(TrainedModel):
    """Labels comments. The weights are loaded once, and compiled programs are kept between calls.

    Each method takes the same arguments:

    - `rows`: dicts or a pandas frame with the columns `video_id` and `comment`, or plain texts.
    - `features`: each video's array of shape (steps, width) by its id, or a folder of `ID.npy`.
    - `videos`: one video, a folder of videos or pictures, or each video's path by its id.
    - `backbone`: where the run's feature extractor is now, if it has moved.

    Rows need no `video_id` if `videos` is one video, or if the model can do without videos.
    """

    task: Inputs

    def __init__(self, task: engine.Task, workdir: Workdir, precision: str = "float32") -> None:
        if not isinstance(task, Inputs):
            name = task.config.model.name
            raise InputError(f"{workdir.path} holds {name}, which reads no comments.")
        super().__init__(_with_inner_outputs(task), workdir, precision)
        self._open_backbone: Any = functools.cache(backbone_kinds.open_backbone)
        self._shapes: dict[Any, Any] = {}
        for label in task.classes:
            if label in task.assets.get("untrained_heads", ()):
                _log.info("The model was trained on no %s labels, so that column is blank.", label)
            elif not (self.task.calibration or {}).get(label) and not task.settings.reads_context:
                _log.info("%s_confidence is the model's own probability, uncalibrated.", label)

    @property
    def classes(self) -> dict[str, list[str]]:
        """The classes of each label."""
        return {label: list(names) for label, names in self.task.classes.items()}

    def predict(
        self,
        rows: Any,
        features: Features | None = None,
        videos: Videos | None = None,
        backbone: PathLike | None = None,
    ) -> list[Row]:
        """Each row with `LABEL`, `LABEL_confidence` and `LABEL_probs` added for every label.

        A row whose comment is blank, or whose video cannot be read, has an `error` and no labels.
        """
        with tables.spool_rows(rows, self.columns(features, videos)) as table:
            return list(self.labelling(table, features, videos, backbone).rows())

    def embed(
        self,
        rows: Any,
        features: Features | None = None,
        videos: Videos | None = None,
        backbone: PathLike | None = None,
    ) -> Float32[np.ndarray, "rows width"]:
        """For each row, the vector that the model's heads classify."""
        return np.array(self._outputs(POOLED, rows, features, videos, backbone), np.float32)

    def grounding_weights(
        self,
        rows: Any,
        features: Features | None = None,
        videos: Videos | None = None,
        backbone: PathLike | None = None,
    ) -> list[Float32[np.ndarray, "scales steps"]]:
        """For each row, VC-CSA's weight of each step of its video at each scale (Eq. 3).

        A video that is pooled has one for each of `model.max_steps` equal spans of time.
        """
        return self._outputs(GROUNDING, rows, features, videos, backbone)

    def columns(self, features: Features | None, videos: Videos | None) -> Columns:
        """The columns that a table must have, and may have, beside these features or videos."""
        for name, given in (("features", features), ("videos", videos)):
            if not isinstance(given, str | os.PathLike | Mapping | None):
                kind = type(given).__name__
                raise InputError(f"{name} is a {kind}. Give a path, or a dict by video_id.")
        needs_video = self.task.settings.reads_video and self.task.settings.needs_video
        unseen = features is None and videos is None and not needs_video
        if unseen or feature_sources.only_video(videos):
            return Columns(["comment"], ["video_id"])
        return Columns(["video_id", "comment"], [])

    def labelling(
        self,
        table: tables.SpooledTable,
        features: Features | None = None,
        videos: Videos | None = None,
        backbone: PathLike | None = None,
    ) -> Labelling:
        """Checks a table of any length and opens its videos, ready to stream its rows."""
        if features is not None and videos is not None:
            raise InputError("Give --features or --videos, not both.")
        if backbone is not None and videos is None:
            raise InputError("--backbone is for --videos. Leave it out, or give the videos.")

        def open_videos(wanted: Any) -> feature_sources.FeatureSource:
            if videos is None:
                return feature_sources.from_features(self.task, features, wanted)
            return feature_sources.from_videos(
                self.task, videos, backbone, wanted, self._open_backbone
            )

        return Labelling(self.task, self.predictor, table, videos, open_videos, self._shapes)

    def _outputs(
        self,
        name: str,
        rows: Any,
        features: Features | None,
        videos: Videos | None,
        backbone: PathLike | None,
    ) -> list[np.ndarray]:
        with tables.spool_rows(rows, self.columns(features, videos)) as table:
            return list(self.labelling(table, features, videos, backbone).outputs(name))


def _with_inner_outputs(task: Inputs) -> Inputs:
    """One program then serves `predict`, `embed` and `grounding_weights`."""

    def predict(model: Any, pack: Pack) -> dict[str, Array]:
        outputs = model(pack)
        inner = {INNER + name: outputs[name] for name in (POOLED, GROUNDING) if name in outputs}
        return task.predict(lambda _: outputs, pack) | inner

    return task.predicting(predict)
