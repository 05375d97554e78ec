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
EXTRACTOR = "resnet-50-v1"
"""What data and workdirs record. Another model or another crop needs another name."""
WIDTH = 2048

_CROP_SIZE = (128, 64)
_MARGIN = 0.25  # of the word's height, so that the sign it is on shows too
_BATCH = 8

Features = Float32[np.ndarray, "tracks 2048"]


def features(path: files.PathLike, reading: Reading) -> Features:
    """One row for each track of `reading`, which is from `read_video`. They are cached too."""
    if not reading.tracks:
        return np.zeros((0, WIDTH), np.float32)
    # Another language or region gives other tracks.
    places = json.dumps([(track.best.frame, track.box) for track in reading.tracks])
    digest = hashlib.sha256(places.encode()).hexdigest()[:8]
    stored = reader.cache_path(path, f"-{EXTRACTOR}-{digest}.npy")
    with contextlib.suppress(OSError, ValueError, EOFError):  # absent or damaged
        if (rows := np.load(stored)).shape == (len(reading.tracks), WIDTH):
            return rows
    rows = np.zeros((len(reading.tracks), WIDTH), np.float32)
    waiting = crops(path, reading.tracks)
    while batch := dict(itertools.islice(waiting, _BATCH)):
        pictures = np.resize(np.stack(list(batch.values())), (_BATCH, *_CROP_SIZE[::-1], 3))
        rows[list(batch)] = np.asarray(_network()(pictures))[: len(batch)]
    with contextlib.suppress(OSError), files.atomic_writer(stored) as file:
        np.save(file, rows)
    return rows


def crops(path: files.PathLike, tracks: Sequence[Track]) -> Iterator[tuple[int, video.Pixels]]:
    """Each track's index and picture, in the order in which the video shows them."""
    by_frame = collections.defaultdict(list)
    for index, track in enumerate(tracks):
        by_frame[track.best.frame].append(index)
    with contextlib.closing(video.read_frames(path)) as frames:
        for frame in itertools.islice(frames, max(by_frame) + 1):
            if frame.index in by_frame:
                picture = Image.fromarray(frame.rgb())
                yield from ((at, _crop(picture, tracks[at])) for at in by_frame[frame.index])


def _crop(picture: Image.Image, track: Track) -> video.Pixels:
    left, top, right, bottom = track.box
    margin = max(1.0, _MARGIN * min(right - left, bottom - top))
    start = max(0, left - margin), max(0, top - margin)
    end = min(picture.width, right + margin), min(picture.height, bottom + margin)
    return np.asarray(picture.resize(_CROP_SIZE, Image.Resampling.BICUBIC, (*start, *end)))


def fetch_model() -> None:
    """Downloads the weights if need be, so that a failure comes before any long work."""
    hub.model_file(MODEL, "model.safetensors")


@functools.cache
def _network() -> Callable[[np.ndarray], jax.Array]:
    runtime.keep_compilations()
    graph, state = nnx.split(resnet.load(MODEL))
    return functools.partial(jax.jit(lambda state, x: nnx.merge(graph, state)(x)), state)
