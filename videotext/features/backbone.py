"""What every backbone gives: a vector for a clip, and a record of itself."""

import abc
import dataclasses
import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Float32
from numpy.typing import ArrayLike

from videotext.errors import InputError
from videotext.features import windows
from videotext.features.records import Extractor
from videotext.io import files

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Features = Float32[np.ndarray, "steps width"]


class BackboneError(InputError):
    """The fault is no video's, so a batch stops at once."""


class Backbone(abc.ABC):
    """A pretrained network that turns each window of a video into one feature vector."""

    extractor: Extractor
    framing: windows.Framing

    @property
    def clips_at_once(self) -> int:
        """The most that `encode_batch` is given."""
        return 1

    @abc.abstractmethod
    def encode(self, clip: windows.Clip) -> Float[np.ndarray, " width"]: ...

    def encode_batch(self, clips: Sequence[windows.Clip]) -> ArrayLike:
        """A row for each clip. It may be a JAX array that the device is still working on."""
        return [np.array(self.encode(clip), np.float32) for clip in clips]

    def features(self, path: files.PathLike, max_steps: int | None = None) -> Features:
        """A video's features. A step does not depend on the others, or on `max_steps`."""
        steps: list[np.ndarray] = []
        before = None
        for clip in windows.clips(path, self.framing, max_steps):
            is_still = before is not None and np.array_equal(clip, before)
            steps.append(steps[-1] if is_still else np.array(self.encode(clip), np.float32))
            before = clip
        return self.checked(steps, path)

    def checked(self, steps: Sequence[np.ndarray], path: files.PathLike) -> Features:
        """A video's steps as one array, if they are finite."""
        if not np.isfinite(steps).all():
            raise InputError(
                f"{self.extractor.name} gives NaN or infinity for {path}. Check its weights and "
                "its normalisation."
            )
        return np.stack(steps)


def digest_of(weights: Iterable[Path], framing: windows.Framing, *settings: Any) -> str:
    """Changes with anything that changes the features. It is stored, so keep what it covers."""
    parts = [windows.FPS, windows.WINDOW, dataclasses.astuple(framing), *settings]
    for path in weights:
        with path.open("rb") as file:
            parts.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
