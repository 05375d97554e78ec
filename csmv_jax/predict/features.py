"""Where `predict` gets each video's features: from arrays, a folder, or the videos."""

import dataclasses
import logging
from collections.abc import Callable, Collection, Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32
from numpy.typing import ArrayLike

from csmv_jax.data import sources
from csmv_jax.inputs import Inputs
from tfds_builders import csmv
from tfds_builders.csmv.storage.features import file_names
from videotext.errors import InputError, listing
from videotext.features import ids
from videotext.features.backbone import Backbone
from videotext.io import tables
from videotext.io.files import PathLike

Features = PathLike | Mapping[str, ArrayLike]
Videos = PathLike | Mapping[str, PathLike]

_log = logging.getLogger(__name__)
_TRAIN_ON_YOURS = (
    "train on labelled comments of your own with --config=configs/vc_csa.py:custom, which can "
    "start from this run (--config.init_from)"
)


@dataclasses.dataclass(frozen=True)
class FeatureSource:
    """The features of a table's videos, the files they came from, and why any are lacking."""

    features: csmv.VideoFeatures | None
    files: Mapping[str, Path] = dataclasses.field(default_factory=dict)
    faults: Mapping[str, str] = dataclasses.field(default_factory=dict)  # by the video's id


class _Arrays(csmv.VideoFeatures):
    def __init__(self, arrays: Mapping[str, ArrayLike], width: int) -> None:
        self.width, self._arrays = width, {}
        for video_id, given in arrays.items():
            try:
                array = self._arrays[video_id] = np.asarray(given, np.float32)
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"features[{video_id!r}] is no array of numbers: {error}"
                ) from None
            if array.shape[1:] != (width,) or not len(array):
                raise InputError(
                    f"features[{video_id!r}] has the shape {array.shape}, and the model takes "
                    f"(steps, {width})."
                )
            if not np.isfinite(array).all():
                raise InputError(f"features[{video_id!r}] holds NaN or infinity.")

    def steps(self, video_id: str) -> int:
        return len(self._arrays[video_id])

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        return self._arrays[video_id]


class _WhereThereAreAny(csmv.VideoFeatures):
    """For a model that can do without: a video that is not among `present` has no steps."""

    def __init__(self, features: csmv.VideoFeatures, present: Collection[str]) -> None:
        self._features, self._present = features, present
        self.width, self.extractor = features.width, features.extractor

    def steps(self, video_id: str) -> int:
        return self._features.steps(video_id) if video_id in self._present else 0

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        if video_id in self._present:
            return self._features.read(video_id)
        return np.zeros((0, self.width), np.float32)


def _does_without(
    task: Inputs, source: PathLike, present: Set[str], wanted: Collection[str]
) -> bool:
    """Whether some videos are scored unseen. If all are absent, the folder is likely wrong."""
    absent = [video_id for video_id in wanted if video_id not in present]
    if task.settings.needs_video or not absent or not present:
        return False
    _log.info(
        "%s lacks %d video(s), whose comments are scored without them:\n%s",
        source,
        len(absent),
        listing(absent, limit=5),
    )
    return True


def is_one_video(videos: PathLike, named: Collection[str] = ()) -> bool:
    """A file or a folder of frames, as against a folder of videos or pictures.

    `named` is a table's ids. If they name a folder's pictures, each of those is a video.
    """
    path, present = Path(videos).expanduser(), ids.videos_in(videos, named)
    if path not in present.values():
        return False
    # Ids that name nothing in a folder of pictures are mistakes, and no reason to join those.
    return not named or path.is_file() or ids.are_frames(path) or any(i in present for i in named)


def only_video(videos: Videos | None, named: Collection[str] = ()) -> Path | None:
    """`videos`, if it is one video."""
    if videos is None or isinstance(videos, Mapping) or not is_one_video(videos, named):
        return None
    return Path(videos).expanduser()


def _wanted_of(given: Mapping[str, Any], name: str, wanted: Collection[str]) -> dict[str, Any]:
    """Keys are read as a table's ids are, so that 7 and "7.mp4" are the video "7"."""
    by_id = {tables.video_id_of(str(key), name): value for key, value in given.items()}
    return {video_id: by_id[video_id] for video_id in wanted if video_id in by_id}


def from_features(task: Inputs, folder: Features | None, wanted: Collection[str]) -> FeatureSource:
    """Checks the features of each wanted video. `folder` may also be the arrays by id."""
    if not task.settings.reads_video:
        if folder is not None:
            _log.info("This model reads no video, so --features is not used.")
        return FeatureSource(None)
    width, trained_on = task.assets["feature_width"], sources.extractor_in(task.assets)
    if isinstance(folder, Mapping):
        arrays = _wanted_of(folder, "features", wanted)
        absent = [video_id for video_id in wanted if video_id not in arrays]
        if absent and not _does_without(task, "features", arrays.keys(), wanted):
            raise InputError(f"features has no array for these videos:\n{listing(absent)}")
        return FeatureSource(_WhereThereAreAny(_Arrays(arrays, width), arrays))
    if folder is not None:
        # First, since a wrong extractor would otherwise show as many files of a wrong width.
        opened = csmv.FeatureFolder(folder, ())
        if given := opened.extractor:
            sources.check_features(task.config, task.assets, given.width, given, warns=True)
        names = file_names({entry.name for entry in opened.path.iterdir()}, wanted)
        present = {video_id for video_id in names if names[video_id]}
        read = present if _does_without(task, folder, present, wanted) else wanted
        return FeatureSource(_WhereThereAreAny(csmv.FeatureFolder(folder, read, width), read))
    if sources.dataset_of(task.config) == "csmv/identity":
        return FeatureSource(csmv.IdentityFeatures())
    if not task.settings.needs_video:
        _log.info("With no --features or --videos, the comments are scored without their videos.")
        return FeatureSource(None)
    raise InputError(
        f"This model reads video features. Give --features=DIR, with one VIDEO_ID.npy of shape "
        f"(steps, {width}) for each video{', or give --videos' if trained_on else ''}."
    )


def from_videos(
    task: Inputs,
    videos: Videos,
    backbone: PathLike | None,
    wanted: Collection[str],
    open_backbone: Callable[[PathLike | None, bool], Backbone],
) -> FeatureSource:
    """Decodes each wanted video that the cache lacks, as far as the model reads it."""
    if not task.settings.reads_video:
        _log.info("%s reads no video, so --videos is not used.", task.config.model.name)
        return FeatureSource(None)
    if isinstance(videos, Mapping):
        present = _wanted_of(videos, "videos", wanted)
        files, videos = {i: Path(path).expanduser() for i, path in present.items()}, "videos"
    else:
        found = ids.videos_in(videos, wanted)
        files = {video_id: found[video_id] for video_id in wanted if video_id in found}
    is_recorded = sources.extractor_in(task.assets) is not None
    opened = open_backbone(_backbone_name(task, backbone), is_recorded)
    given = opened.extractor
    sources.check_features(task.config, task.assets, given.width, given, warns=True)
    most_steps = task.limits.max_steps + 1 if task.limits.cuts else None  # one more shows a cut
    features = csmv.ExtractedFeatures(opened, files, most_steps)
    if _does_without(task, videos, files.keys(), wanted):
        return FeatureSource(_WhereThereAreAny(features, files), files, features.faults)
    missing = {
        video_id: f"{videos} has no video {video_id!r}. Add it there, or correct the id."
        for video_id in wanted
        if video_id not in files
    }
    return FeatureSource(features, files, missing | features.faults)


def _backbone_name(task: Inputs, name: PathLike | None) -> PathLike | None:
    dataset, trained_on = sources.dataset_of(task.config), sources.extractor_in(task.assets)
    if dataset == "csmv/identity":
        raise InputError(
            "This model was trained on the identity control, which holds nothing of a video's "
            f"content. Leave --videos out, or {_TRAIN_ON_YOURS}."
        )
    if name is not None:
        return name
    if trained_on is None:
        raise InputError(_no_extractor(dataset, task.assets["feature_width"]))
    if trained_on.on_hub:
        return trained_on.name
    if (name := task.config.data.get("backbone")) and Path(name).expanduser().exists():
        return name
    raise InputError(
        f"This model was trained on features from {trained_on}. Say where that is now with "
        "--backbone."
    )


def _no_extractor(dataset: str, width: int) -> str:
    if dataset == "csmv_demo":
        return (
            "This model was trained on the demo set, whose features come from no video. For real "
            f"videos, {_TRAIN_ON_YOURS}."
        )
    release = sources.RELEASE_FEATURES.get(dataset)
    features = f"CSMV's {release} features" if release else "features"
    return (
        f"This model was trained on {features}, {width} wide, whose extractor is not recorded. "
        "Give that model's checkpoint (I3D or R(2+1)D) or an ONNX file with --backbone, give "
        f"--features, or {_TRAIN_ON_YOURS}."
    )
