"""Each track's appearance: ResNet-50's features of its clearest sighting."""

import collections
import contextlib
import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float32
from PIL import Image

from videotext.engine import runtime
from videotext.io import files, video
from videotext.pretrained import hub
from videotext.pretrained.vision import resnet
from vitevqa_jax.ocr import reader
from vitevqa_jax.ocr.tracks import Reading, Track

MODEL = "microsoft/resnet-50"
EXTRACTOR = "resnet-50-stage1"
"""Colour, weight and ground show in the first stage, at a small part of the whole's cost."""
EXTRACTORS = {EXTRACTOR: (1, (48, 24)), "resnet-50-v1": (4, (128, 64))}
"""The stages and the crop's size, by the name that data and workdirs record."""

_MARGIN = 0.25  # of the word's height, so that the sign it is on shows too
_BATCH = 8

Features = Float32[np.ndarray, "tracks width"]


def features(path: files.PathLike, reading: Reading, extractor: str = EXTRACTOR) -> Features:
    """One row for each track of `reading`, which is from `read_video`. They are cached too."""
    stages, size = EXTRACTORS[extractor]
    rows = np.zeros((len(reading.tracks), 128 * 2**stages), np.float32)
    if not reading.tracks:
        return rows
    # Another language or region gives other tracks.
    places = json.dumps([(track.best.frame, track.box) for track in reading.tracks])
    digest = hashlib.sha256(places.encode()).hexdigest()[:8]
    stored = reader.cache_path(path, f"-{extractor}-{digest}.npy")
    with contextlib.suppress(OSError, ValueError, EOFError):  # absent or damaged
        if (cached := np.load(stored)).shape == rows.shape:
            return cached
    waiting = _crops(path, reading.tracks, size)
    while batch := dict(itertools.islice(waiting, _BATCH)):
        pictures = np.resize(np.stack(list(batch.values())), (_BATCH, *size[::-1], 3))
        rows[list(batch)] = np.asarray(_network(stages)(pictures))[: len(batch)]
    with contextlib.suppress(OSError), files.atomic_writer(stored) as file:
        np.save(file, rows)
    return rows


def _crops(
    path: files.PathLike, tracks: Sequence[Track], size: video.Size
) -> Iterator[tuple[int, video.Pixels]]:
    """Each track's index and picture, in the order in which the video shows them."""
    by_time = collections.defaultdict(list)
    for index, track in enumerate(tracks):
        by_time[track.best.time_s].append(index)
    for time_s, frame in video.frames_at(path, by_time):
        picture = Image.fromarray(frame.rgb())
        yield from ((at, _crop(picture, tracks[at], size)) for at in by_time[time_s])


def _crop(picture: Image.Image, track: Track, size: video.Size) -> video.Pixels:
    left, top, right, bottom = track.box
    margin = max(1.0, _MARGIN * min(right - left, bottom - top))
    start = max(0, left - margin), max(0, top - margin)
    end = min(picture.width, right + margin), min(picture.height, bottom + margin)
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC, (*start, *end)))


def fetch_model() -> None:
    """Downloads the weights if need be, so that a failure comes before any long work."""
    hub.model_file(MODEL, "model.safetensors")


@functools.cache
def _network(stages: int) -> Callable[[np.ndarray], jax.Array]:
    runtime.keep_compilations()
    network = resnet.load(MODEL)
    network.depths = network.depths[:stages]
    graph, state = nnx.split(network)
    return functools.partial(jax.jit(lambda state, x: nnx.merge(graph, state)(x)), state)
