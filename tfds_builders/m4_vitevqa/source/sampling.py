"""Takes from a video the few frames that are kept: three for the model, and the previews."""

import contextlib
import hashlib
import io
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from etils import epath
from jaxtyping import UInt8
from PIL import Image

from tfds_builders import fingerprints, folders
from tfds_builders.m4_vitevqa.storage.records import SAMPLED_FRAMES
from videotext.errors import InputError
from videotext.io import files, video

PREVIEWS = 3
PREVIEW_SIDE = 480


def preview_frames(tracks_by_frame: Mapping[int, Collection[str]]) -> list[int]:
    """Up to three frames, each showing the most tracks that those before it do not."""
    unseen = {frame: set(tracks) for frame, tracks in tracks_by_frame.items()}
    chosen: list[int] = []
    while len(chosen) < PREVIEWS and any(unseen.values()):
        chosen.append(max(unseen, key=lambda frame: len(unseen[frame])))
        shown = unseen[chosen[-1]]
        unseen = {frame: tracks - shown for frame, tracks in unseen.items()}
    return sorted(chosen)


def sample(
    path: epath.Path, expected: int, side: int, previews: Collection[int]
) -> tuple[int, UInt8[np.ndarray, "3 side side 3"], dict[int, bytes]]:
    """The frame count, the model's frames and the previews. Decoding it all proves it whole."""
    sampled = [(2 * part + 1) * expected // (2 * SAMPLED_FRAMES) for part in range(SAMPLED_FRAMES)]
    previewed = [frame for frame in previews if frame < expected] or [expected // 2]
    frames, jpegs, count = [], {}, 0
    for frame in video.read_frames(path):
        count += 1
        frames += [frame.rgb((side, side)) for index in sampled if index == frame.index]
        if frame.index in previewed:
            jpegs[frame.index] = _jpeg(frame)
    if count != expected:  # Only some containers know their frame count.
        return sample(path, count, side, previews)
    return count, np.stack(frames), jpegs


def digest(path: epath.Path) -> str:
    """Of the file or the frames' files, since decoded pixels differ from one FFmpeg to another."""
    digests = "".join(map(fingerprints.of_file, _files(path)))
    return hashlib.sha256(digests.encode()).hexdigest()


def _files(path: epath.Path) -> list[epath.Path]:
    return [path / name for name in next(folders.walk(path, 0))[2]] if path.is_dir() else [path]


def _jpeg(frame: video.Frame) -> bytes:
    scale = min(1, PREVIEW_SIDE / max(frame.width, frame.height))
    size = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    buffer = io.BytesIO()
    Image.fromarray(frame.rgb(size)).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


@contextlib.contextmanager
def local_copy(path: epath.Path) -> Iterator[epath.Path]:
    """The decoder opens only local files, so a video in a bucket is fetched first."""
    if not files.is_remote(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        local = epath.Path(folder) / path.name
        for file in _files(path):
            target = local if file == path else local / file.name
            target.parent.mkdir(exist_ok=True)
            file.copy(target)
        try:
            yield local
        except InputError as error:
            raise InputError(str(error).replace(os.fspath(local), os.fspath(path))) from None
