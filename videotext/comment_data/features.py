"""Per-video features: from a folder of .npy files, from videos, or the identity control."""

import abc
import bisect
import collections
import functools
import hashlib
import io
import zipfile
import zlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from videotext.errors import InputError, listing
from videotext.features import ids, records
from videotext.features.backbone import Backbone
from videotext.features.caching import FeatureCache
from videotext.io import files, video

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)

_ADVICE = {
    "missing": "add ID.npy or ID_r21d.npy",
    "not a file name": "an id cannot hold a path",
    "empty": "extract them again",
    "truncated": "copy them again",
    "pickled": "never loaded; save a plain array with numpy.save",
    "unreadable": "save an array of floats with numpy.save",
    "wrongly shaped": "each must be [steps, {width}]",
    "non-finite": "they hold NaN or infinity; extract them again",
}

_WIDTH = 1024
# Quantiles of the real I3D lengths: ranks out of 10,000, and the steps at each.
_RANKS = (0, 200, 1000, 3000, 5000, 6000, 7000, 8000, 9000, 9500, 9900, 9990, 10_000)
_STEPS = (6, 12, 18, 28, 43, 56, 74, 101, 133, 211, 339, 675, 1719)
_NOISE_STARTS = 1024
_NOISE_SCALE = 0.25


class VideoFeatures(abc.ABC):
    """One array per video, at its whole length. Safe to read from several threads."""

    width: int
    extractor: records.Extractor | None = None  # where it is known

    @abc.abstractmethod
    def steps(self, video_id: str) -> int:
        """The length of a video's array, without reading it."""

    @abc.abstractmethod
    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]: ...


class _FaultError(InputError):
    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"{detail}: {kind}")
        self.kind, self.detail = kind, detail


class FeatureFolder(VideoFeatures):
    """A folder of ID.npy or ID_r21d.npy. Checks every named video, one at a time, at the start.

    With no `width`, it is the commonest among the files. `arrays` are the files by name, where
    they are spread over several folders or zips.
    """

    def __init__(
        self,
        path: files.PathLike,
        video_ids: Iterable[str],
        width: int | None = None,
        arrays: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = files.absolute(path)
        if not self.path.is_dir():
            raise InputError(f"There is no folder {self.path}. Name the folder of .npy features.")
        self.extractor = records.of_folder(self.path)
        self._arrays = arrays or {entry.name: entry for entry in self.path.iterdir()}
        wanted = file_names(self._arrays, video_ids)
        faults = collections.defaultdict(list)
        self._files: dict[str, tuple[str, tuple[int, ...]]] = {}
        for video_id, names in wanted.items():
            try:
                self._files[video_id] = self._check(video_id, names, width)
            except _FaultError as fault:
                faults[fault.kind].append(fault.detail)
        widths = collections.Counter(shape[1] for _, shape in self._files.values())
        self.width = width or max(widths, key=widths.__getitem__, default=0)
        for name, shape in self._files.values():
            if shape[1] != self.width:
                faults["wrongly shaped"].append(f"{name} is {list(shape)}")
        if faults:
            raise InputError(self._report(faults, len(wanted)))

    def steps(self, video_id: str) -> int:
        return self._files[video_id][1][0]

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        return _load(self._arrays[self._files[video_id][0]])

    def _check(
        self, video_id: str, names: list[str], width: int | None
    ) -> tuple[str, tuple[int, ...]]:
        if "/" in video_id or "\\" in video_id:
            raise _FaultError("not a file name", video_id)
        if not names:
            raise _FaultError("missing", video_id)
        for name in names:  # one folder may hold both kinds
            shape = _load(self._arrays[name]).shape
            if width in (None, shape[1]):
                break
        return name, shape

    def _report(self, faults: dict[str, list[str]], videos: int) -> str:
        count = sum(map(len, faults.values()))
        lines = [f"{count:,} of {videos:,} videos have no usable features in {self.path}."]
        for kind, advice in _ADVICE.items():
            if kind in faults:
                advice = advice.format(width=self.width or "width")
                lines += [f"{len(faults[kind]):,} {kind} ({advice}):", listing(faults[kind])]
        return "\n".join(lines)


def file_names(present: Collection[str], video_ids: Iterable[str]) -> dict[str, list[str]]:
    """Those of a folder's files that may hold each video's features."""
    titled = ids.bracketed(name.removesuffix(".npy") for name in present if name.endswith(".npy"))
    found = {}
    for video_id in dict.fromkeys(video_ids):
        stem, _, suffix = video_id.rpartition(".")
        bare = stem if f".{suffix.lower()}" in video.SUFFIXES else video_id
        stems = (video_id, f"{video_id}_r21d", bare, titled.get(video_id, video_id))
        found[video_id] = [name for s in dict.fromkeys(stems) if (name := f"{s}.npy") in present]
    return found


def _load(path: Any) -> Float32[np.ndarray, "steps width"]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise _FaultError("unreadable", f"{path.name} ({error.strerror})") from None
    except ZIP_ERRORS as error:
        raise _FaultError("truncated", f"{path} ({error})") from None
    if not content:
        raise _FaultError("empty", path.name)
    if not np.lib.format.MAGIC_PREFIX.startswith(content[:6]):
        raise _FaultError("pickled" if content.startswith(b"\x80") else "unreadable", path.name)
    try:
        array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # NumPy lets several of its parser's errors through
        if "Object arrays" in str(error):
            raise _FaultError("pickled", path.name) from None
        raise _FaultError("truncated" if "EOF" in str(error) else "unreadable", path.name) from None
    if array.dtype.kind != "f":
        raise _FaultError("unreadable", f"{path.name} holds {array.dtype}")
    if not array.size or array.ndim != 2:
        kind = "wrongly shaped" if array.size else "empty"
        raise _FaultError(kind, f"{path.name} is {list(array.shape)}")
    with np.errstate(over="ignore"):  # what float32 cannot hold becomes infinite, and is reported
        array = np.ascontiguousarray(array, np.float32)
    if not np.isfinite(array).all():
        raise _FaultError("non-finite", path.name)
    return array


class ExtractedFeatures(VideoFeatures):
    """Extracts into the cache at the start. `faults` says, by id, why a video could not be read."""

    def __init__(
        self, backbone: Backbone, videos: Mapping[str, Path], max_steps: int | None = None
    ) -> None:
        self.extractor, self.width = backbone.extractor, backbone.extractor.width
        self._cache = FeatureCache(backbone)  # kept, since its files may last only as long as it
        found = dict(self._cache.files_of(videos, max_steps))
        self.faults = {i: str(found[i]) for i in videos if isinstance(found[i], InputError)}
        self._files = {i: kept for i, kept in found.items() if not isinstance(kept, InputError)}

    def steps(self, video_id: str) -> int:
        return self._files[video_id][1]

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        return np.load(self._files[video_id][0], allow_pickle=False)


class IdentityFeatures(VideoFeatures):
    """A fixed vector per video plus smaller noise per step, all a function of the video's id.

    The numbers come from SHAKE-256 and every sum is exact in float32, so they are the same
    on every machine and in every version of NumPy.
    """

    width = _WIDTH
    VERSION = 1  # part of the data's fingerprint

    def steps(self, video_id: str) -> int:
        rank = _integer(f"steps/{video_id}", _RANKS[-1])
        high = bisect.bisect_right(_RANKS, rank)
        low = high - 1
        rise, run = _STEPS[high] - _STEPS[low], _RANKS[high] - _RANKS[low]
        return _STEPS[low] + ((rank - _RANKS[low]) * rise + run // 2) // run

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        start = _integer(f"start/{video_id}", _NOISE_STARTS)
        noise = _noise()[start : start + self.steps(video_id)]
        return noise + _uniform(f"tag/{video_id}", _WIDTH)


@functools.cache
def _noise() -> Float32[np.ndarray, "rows width"]:
    """One table that each video takes a window of: hashing fresh noise is too slow."""
    rows = _NOISE_STARTS + _STEPS[-1]
    return _uniform("noise", rows * _WIDTH).reshape(rows, _WIDTH) * np.float32(_NOISE_SCALE)


def _uniform(key: str, count: int) -> Float32[np.ndarray, " count"]:
    """Numbers between -1 and 1."""
    octets = np.frombuffer(hashlib.shake_256(key.encode()).digest(count), np.uint8)
    return (octets.astype(np.float32) - np.float32(127.5)) / np.float32(128)


def _integer(key: str, limit: int) -> int:
    return int.from_bytes(hashlib.shake_256(key.encode()).digest(8), "little") % limit
