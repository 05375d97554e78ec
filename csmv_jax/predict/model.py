"""A trained model of comments, as `videotext.load` returns it."""

import functools
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Array, Float32

from csmv_jax.data.packs import Pack
from csmv_jax.evaluation.scoring import GROUNDING, INNER, POOLED
from csmv_jax.inputs import Inputs
from csmv_jax.predict.features import Features, Videos, VideoSource
from csmv_jax.predict.labelling import Labelling
from videotext.engine import task as engine
from videotext.engine.prediction import Batch, TrainedModel
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.features import backbone_kinds
from videotext.io import tables
from videotext.io.files import PathLike
from videotext.io.tables.table import Row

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
        self._open_backbone: Any = functools.cache(
            functools.partial(backbone_kinds.open_backbone, precision=self.precision)
        )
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

        A row whose comment is blank, or whose language or video cannot be read, has an `error` and
        no labels.
        """
        return self._each(rows, self.source(features, videos, backbone))

    def embed(
        self,
        rows: Any,
        features: Features | None = None,
        videos: Videos | None = None,
        backbone: PathLike | None = None,
    ) -> Float32[np.ndarray, "rows width"]:
        """For each row, the vector that the model's heads classify."""
        vectors = self._each(rows, self.source(features, videos, backbone), POOLED)
        return np.array(vectors, np.float32)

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
        return self._each(rows, self.source(features, videos, backbone), GROUNDING)

    def batches(
        self,
        rows: Any,
        features: Features | None = None,
        videos: Videos | None = None,
        backbone: PathLike | None = None,
        batch_size: int = 32,
    ) -> Iterator[Batch]:
        """The inputs that `module` takes, about `batch_size` rows at a time."""
        source = self.source(features, videos, backbone)
        with tables.spool_rows(rows, source.columns()) as table:
            yield from self.labelling(table, source).batches(batch_size)

    def source(
        self, features: Features | None, videos: Videos | None, backbone: PathLike | None
    ) -> VideoSource:
        return VideoSource(self.task, self._open_backbone, features, videos, backbone)

    def labelling(self, table: tables.SpooledTable, source: VideoSource) -> Labelling:
        """Checks a table of any length and opens its videos, ready to stream its rows."""
        return Labelling(table, source, self.predictor, self._shapes)

    def _each(self, rows: Any, source: VideoSource, output: str = "") -> list[Any]:
        """Each row's `output`, or else the row with its labels."""
        with tables.spool_rows(rows, source.columns()) as table:
            labelling = self.labelling(table, source)
            return list(labelling.outputs(output) if output else labelling.rows())


def _with_inner_outputs(task: Inputs) -> Inputs:
    """One program then serves `predict`, `embed` and `grounding_weights`."""

    def predict(model: Any, pack: Pack) -> dict[str, Array]:
        outputs = model(pack)
        inner = {INNER + name: outputs[name] for name in (POOLED, GROUNDING) if name in outputs}
        return task.predict(lambda _: outputs, pack) | inner

    return task.predicting(predict)
