"""Where `predict` gets each video's features: from arrays, a folder, or the videos."""

import dataclasses
import logging
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32
from numpy.typing import ArrayLike

from csmv_jax.data import sources
from csmv_jax.inputs import Inputs
from videotext.comment_data.features import (
    ExtractedFeatures,
    FeatureFolder,
    IdentityFeatures,
    VideoFeatures,
    file_names,
)
from videotext.errors import InputError, listing
from videotext.features import ids, records
from videotext.features.backbone import Backbone
from videotext.io import tables
from videotext.io.files import PathLike
from videotext.io.tables.table import Columns

Features = PathLike | Mapping[str, ArrayLike]
Videos = PathLike | Mapping[str, PathLike]

_log = logging.getLogger(__name__)
_TRAIN_ON_YOURS = (
    "train on labelled comments of your own with --config=configs/vc_csa.py:custom, which can "
    "start from this run (--config.init_from)"
)


@dataclasses.dataclass
class Seen(VideoFeatures):
    """The features of a table's videos, by id. One that `lengths` lacks has no steps."""

    width: int
    lengths: Mapping[str, int] = dataclasses.field(default_factory=dict)
    array_of: Callable[[str], Float32[np.ndarray, "steps width"]] | None = None
    files: Mapping[str, Path] = dataclasses.field(default_factory=dict)
    faults: Mapping[str, str] = dataclasses.field(default_factory=dict)  # why one is unreadable

    @classmethod
    def of(cls, features: VideoFeatures, video_ids: Collection[str], **rest: Any) -> "Seen":
        return cls(features.width, {i: features.steps(i) for i in video_ids}, features.read, **rest)

    def steps(self, video_id: str) -> int:
        return self.lengths.get(video_id, 0)

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        if self.array_of and video_id in self.lengths:
            return self.array_of(video_id)
        return np.zeros((0, self.width), np.float32)


@dataclasses.dataclass(frozen=True)
class VideoSource:
    """What the user gave `task`'s model to see. `CommentModel` describes the arguments."""

    task: Inputs
    open_backbone: Callable[[PathLike, bool], Backbone]
    features: Features | None
    videos: Videos | None
    backbone: PathLike | None

    def __post_init__(self) -> None:
        for name, given in (("features", self.features), ("videos", self.videos)):
            if not isinstance(given, str | os.PathLike | Mapping | None):
                kind = type(given).__name__
                raise InputError(f"{name} is a {kind}. Give a path, or a dict by video_id.")
        if self.features is not None and self.videos is not None:
            raise InputError("Give --features or --videos, not both.")
        if self.backbone is not None and self.videos is None:
            raise InputError("--backbone is for --videos. Leave it out, or give the videos.")

    def columns(self) -> Columns:
        """The columns that a table must have, and may have."""
        needs_video = self.task.settings.reads_video and self.task.settings.needs_video
        unseen = self.features is None and self.videos is None and not needs_video
        if unseen or only_video(self.videos):
            return Columns(["comment"], ["video_id"])
        return Columns(["video_id", "comment"], [])

    def open(self, wanted: Collection[str]) -> Seen:
        """Checks or extracts the features of each wanted video."""
        task, features, width = self.task, self.features, self.task.assets["feature_width"]
        if not task.settings.reads_video and (features is not None or self.videos is not None):
            _log.info("This model reads no video, so no label depends on --features or --videos.")
        if not task.settings.reads_video or not wanted:  # A report may still show their frames.
            return Seen(width, files=_files(self.videos, wanted) if self.videos else {})
        if self.videos is not None:
            return self._from_videos(self.videos, wanted)
        if isinstance(features, Mapping):
            return self._from_arrays(_by_id(features, "features", wanted), wanted, width)
        if features is not None:
            return self._from_folder(features, wanted, width)
        if sources.dataset_of(task.config) == "csmv/identity":
            return Seen.of(IdentityFeatures(), wanted)
        if not task.settings.needs_video:
            _log.info("With no --features or --videos, comments are scored without their videos.")
            return Seen(width)
        or_videos = ", or give --videos" if sources.extractor_in(task.assets) else ""
        raise InputError(
            "This model reads video features. Give --features=DIR, with one VIDEO_ID.npy of shape "
            f"(steps, {width}) for each video{or_videos}."
        )

    def _needed(
        self, wanted: Collection[str], present: Collection[str], where: PathLike
    ) -> Collection[str]:
        """The videos that must be there. If all are absent, the folder is likely wrong."""
        absent = [video_id for video_id in wanted if video_id not in present]
        if self.task.settings.needs_video or not absent or not present:
            return wanted
        message = "%s lacks %d video(s), whose comments are scored without them:\n%s"
        _log.info(message, where, len(absent), listing(absent, limit=5))
        return present

    def _check(self, given: records.Extractor) -> None:
        sources.check_features(self.task.config, self.task.assets, given.width, given, warns=True)

    def _from_arrays(self, given: dict[str, Any], wanted: Collection[str], width: int) -> Seen:
        if absent := [i for i in self._needed(wanted, given, "features") if i not in given]:
            raise InputError(f"features has no array for these videos:\n{listing(absent)}")
        arrays = {i: _checked_array(x, f"features[{i!r}]", width) for i, x in given.items()}
        return Seen(width, {i: len(x) for i, x in arrays.items()}, arrays.__getitem__)

    def _from_folder(self, folder: PathLike, wanted: Collection[str], width: int) -> Seen:
        # First, since a wrong extractor would otherwise show as many files of a wrong width.
        opened = FeatureFolder(folder, ())
        if opened.extractor:
            self._check(opened.extractor)
        names = file_names({entry.name for entry in opened.path.iterdir()}, wanted)
        needed = self._needed(wanted, {video_id for video_id in names if names[video_id]}, folder)
        return Seen.of(FeatureFolder(folder, needed, width), needed)

    def _from_videos(self, videos: Videos, wanted: Collection[str]) -> Seen:
        """Decodes each wanted video that the cache lacks, as far as the model reads it."""
        where = "videos" if isinstance(videos, Mapping) else os.fspath(videos)
        files = _files(videos, wanted)
        task, is_recorded = self.task, sources.extractor_in(self.task.assets) is not None
        backbone = self.open_backbone(_backbone_name(task, self.backbone), is_recorded)
        self._check(backbone.extractor)
        most_steps = task.limits.max_steps + 1 if task.limits.cuts else None  # one more shows a cut
        features = ExtractedFeatures(backbone, files, most_steps)
        faults = {
            video_id: f"{where} has no video {video_id!r}. Add it there, or correct the id."
            for video_id in self._needed(wanted, files, where)
            if video_id not in files
        } | features.faults
        return Seen.of(features, files.keys() - faults, files=files, faults=faults)


def only_video(videos: Videos | None, named: Collection[str] = ()) -> Path | None:
    """`videos` if it is a file or a folder of frames, as against a folder of videos or pictures.

    `named` is a table's ids. If they name a folder's pictures, each of those is a video.
    """
    if videos is None or isinstance(videos, Mapping):
        return None
    path, present = Path(videos).expanduser(), ids.videos_in(videos, named)
    if path not in present.values():
        return None
    # Ids that name nothing in a folder of pictures are mistakes, and no reason to join those.
    is_one = not named or path.is_file() or ids.are_frames(path) or any(i in present for i in named)
    return path if is_one else None


def _files(videos: Videos, wanted: Collection[str]) -> dict[str, Path]:
    if isinstance(videos, Mapping):
        found = _by_id(videos, "videos", wanted)
    else:
        found = dict(ids.videos_in(videos, wanted))
    return {i: Path(found[i]).expanduser() for i in wanted if i in found}


def _by_id(given: Mapping[str, Any], name: str, wanted: Collection[str]) -> dict[str, Any]:
    """Keys are read as a table's ids are, so that 7 and "7.mp4" are the video "7"."""
    by_id = {tables.video_id_of(str(key), name): value for key, value in given.items()}
    return {video_id: by_id[video_id] for video_id in wanted if video_id in by_id}


def _checked_array(given: ArrayLike, name: str, width: int) -> Float32[np.ndarray, "steps width"]:
    try:
        array = np.asarray(given, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is no array of numbers: {error}") from None
    if array.shape[1:] != (width,) or not len(array):
        raise InputError(f"{name} has the shape {array.shape}; the model takes (steps, {width}).")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity.")
    return array


def _backbone_name(task: Inputs, name: PathLike | None) -> PathLike:
    """The one that the user names, or else the run's own."""
    dataset, trained_on = sources.dataset_of(task.config), sources.extractor_in(task.assets)
    if dataset == "csmv/identity":
        raise InputError(
            "This model was trained on the identity control, which holds nothing of a video's "
            f"content. Leave --videos out, or {_TRAIN_ON_YOURS}."
        )
    if name is not None:
        return name
    if dataset == "csmv_demo":
        raise InputError(
            "This model was trained on the demo set, whose features come from no video. For real "
            f"videos, {_TRAIN_ON_YOURS}."
        )
    if trained_on is None:
        release = sources.RELEASE_FEATURES.get(dataset)
        features = f"CSMV's {release} features" if release else "features"
        raise InputError(
            f"This model was trained on {features}, {task.assets['feature_width']} wide, whose "
            "extractor is not recorded. Give that model's checkpoint (I3D or R(2+1)D) or an ONNX "
            f"file with --backbone, give --features, or {_TRAIN_ON_YOURS}."
        )
    if trained_on.on_hub:
        return trained_on.name
    if (path := task.config.data.get("backbone")) and Path(path).expanduser().exists():
        return path
    raise InputError(
        f"This model was trained on features from {trained_on}. Say where that is now with "
        "--backbone."
    )
