"""What every backbone gives: a vector for a clip, and a record of itself."""

import abc
import collections
import contextlib
import dataclasses
import hashlib
import json
import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tqdm
from etils import epath
from jaxtyping import Float, Float32
from numpy.typing import ArrayLike

from videotext.errors import InputError
from videotext.features import batching, windows
from videotext.features.records import Extractor
from videotext.io import files

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Features = Float32[np.ndarray, "steps width"]
Extracted = tuple[str, Features | InputError]

_log = logging.getLogger(__name__)
_LOG_EVERY_S = 30
_CODEC_NOISE = 8  # of a pixel's 255 levels: how much a still picture flickers in a video


class Backbone(abc.ABC):
    """A pretrained network that turns each window of a video into one feature vector."""

    extractor: Extractor
    framing: windows.Framing
    assumption: str = ""  # the refusal to give, if its files leave open how it is to be run
    precision: str = "float32"

    @property
    def digest(self) -> str:
        """Of the features to the last digit. Those of one `extractor` serve the same models."""
        return self.extractor.digest + ("" if self.precision == "float32" else f"-{self.precision}")

    def in_precision(self, precision: str) -> "Backbone":
        """The same backbone in a lower precision, if it has one."""
        _log.info("%s runs in float32 only.", self.extractor.name)
        return self

    @property
    def clips_at_once(self) -> int:
        """The most that `encode_batch` is given."""
        return 1

    @abc.abstractmethod
    def encode(self, clip: windows.Clip) -> Float[np.ndarray, " width"]: ...

    def encode_batch(self, clips: Sequence[windows.Clip]) -> ArrayLike:
        """A row for each clip."""
        return [np.array(self.encode(clip), np.float32) for clip in clips]

    def features(self, path: files.PathLike, max_steps: int | None = None) -> Features:
        """A video's features. A step does not depend on `max_steps`."""
        [(_, made)] = self._batched({"": Path(path)}, max_steps)
        if isinstance(made, InputError):
            raise made
        return made

    def features_of(
        self, videos: Mapping[str, Path], max_steps: int | None = None
    ) -> Iterator[Extracted]:
        """Each key with its video's features, or with why it cannot be read, as each is done."""
        if type(self).features is not Backbone.features:  # A subclass reads videos its own way.
            return ((key, self.features(path, max_steps)) for key, path in videos.items())
        return _with_progress(self._batched(videos, max_steps), len(videos))

    def _batched(self, videos: Mapping[str, Path], max_steps: int | None) -> Iterator[Extracted]:
        steps: dict[str, list[np.ndarray]] = collections.defaultdict(list)
        noise = 0 if self.precision == "float32" else _CODEC_NOISE
        pieces = batching.pieces_of(videos, self.framing, max_steps, 2 * self.clips_at_once, noise)
        with contextlib.closing(pieces):
            for batch in batching.batches(pieces, self.clips_at_once):
                clips = [piece for _, piece in batch if isinstance(piece, np.ndarray)]
                vectors = iter(np.asarray(self.encode_batch(clips) if clips else (), np.float32))
                for key, piece in batch:
                    if isinstance(piece, InputError):
                        yield key, piece
                    elif piece is batching.Mark.END:
                        yield key, self.checked(steps.pop(key), videos[key])
                    else:
                        is_same = piece is batching.Mark.SAME
                        steps[key].append(steps[key][-1] if is_same else next(vectors))

    def checked(self, steps: Sequence[np.ndarray], path: files.PathLike) -> Features:
        """A video's steps as one array, if they are finite."""
        if not np.isfinite(steps).all():
            raise InputError(
                f"{self.extractor.name} gives NaN or infinity for {path}. Check its weights and "
                "its normalisation."
            )
        return np.stack(steps)


def _with_progress(videos: Iterator[Extracted], total: int) -> Iterator[Extracted]:
    bar, due = tqdm.tqdm(videos, "Features", total, unit="video", delay=2, disable=None), 0.0
    for done, video in enumerate(bar, 1):
        yield video
        if bar.disable and done < total and time.monotonic() >= due:  # A log has no bar.
            _log.info("Extracted the features of %d of %d videos.", done, total)
            due = time.monotonic() + _LOG_EVERY_S


def digest_of(weights: Iterable[Path], framing: windows.Framing, *settings: Any) -> str:
    """Changes with anything that changes the features. It is stored, so keep what it covers."""
    parts = [windows.FPS, windows.WINDOW, dataclasses.astuple(framing), *settings]
    return hashlib.sha256(json.dumps([*parts, *map(digest_of_file, weights)]).encode()).hexdigest()


def digest_of_file(path: Path | epath.Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[arg-type]
