"""Takes from a video the few frames that are kept: three for the model, and the previews."""

import contextlib
import dataclasses
import hashlib
import io
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from etils import epath
from jaxtyping import UInt8
from PIL import Image

from tfds_builders import fingerprints
from tfds_builders.m4_vitevqa.source import layout
from tfds_builders.m4_vitevqa.storage import records
from videotext.errors import InputError
from videotext.io import files, video

PREVIEWS = 3
PREVIEW_SIDE = 480


@dataclasses.dataclass(frozen=True)
class Sample:
    """A decoded video's size and length, its frames for the model, and its previews."""

    width: int
    height: int
    frame_count: int
    frames: UInt8[np.ndarray, "3 side side 3"]
    jpegs: dict[int, bytes]
    digest: str
    """Of the file, since decoded pixels differ a little from one FFmpeg to another."""


def preview_frames(tracks_by_frame: Mapping[int, Collection[str]]) -> list[int]:
    """Up to three frames, each showing the most tracks that those before it do not."""
    unseen = {frame: set(tracks) for frame, tracks in tracks_by_frame.items()}
    chosen: list[int] = []
    while len(chosen) < PREVIEWS and any(unseen.values()):
        chosen.append(max(unseen, key=lambda frame: len(unseen[frame])))
        shown = unseen[chosen[-1]]
        unseen = {frame: tracks - shown for frame, tracks in unseen.items()}
    return sorted(chosen)


def probe(path: epath.Path) -> video.VideoInfo:
    with _local_copy(path) as local:
        return video.probe(local)


def no_pictures(size: tuple[int, int], frame_count: int) -> Sample:
    """Stands for a video that the source lacks."""
    return Sample(*size, frame_count, np.zeros((0, 0, 0, 3), np.uint8), {}, "")


def sample(path: epath.Path, side: int, previews: Collection[int]) -> Sample:
    """Decodes the whole video, which also proves it whole."""
    with _local_copy(path) as local:
        info = video.probe(local)
        count, frames, jpegs = _one_pass(local, info.frame_count, side, previews)
        if count != info.frame_count:  # Only some containers know their frame count.
            count, frames, jpegs = _one_pass(local, count, side, previews)
        parts = [local / name for name, _ in layout.entries(local)] if local.is_dir() else [local]
        digests = "".join(fingerprints.of_file(part) for part in parts if not part.is_dir())
    digest = hashlib.sha256(digests.encode()).hexdigest()
    return Sample(info.width, info.height, count, np.stack(frames), jpegs, digest)


def _one_pass(
    path: epath.Path, expected: int, side: int, previews: Collection[int]
) -> tuple[int, list[video.Pixels], dict[int, bytes]]:
    parts = records.SAMPLED_FRAMES
    sampled = [(2 * part + 1) * expected // (2 * parts) for part in range(parts)]
    previews = [frame for frame in previews if frame < expected] or [expected // 2]
    frames, jpegs, count = [], {}, 0
    for frame in video.read_frames(path):
        count += 1
        frames += [frame.rgb((side, side)) for index in sampled if index == frame.index]
        if frame.index in previews:
            jpegs[frame.index] = _jpeg(frame)
    return count, frames, jpegs


def _jpeg(frame: video.Frame) -> bytes:
    scale = min(1, PREVIEW_SIDE / max(frame.width, frame.height))
    size = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    buffer = io.BytesIO()
    Image.fromarray(frame.rgb(size)).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


@contextlib.contextmanager
def _local_copy(path: epath.Path) -> Iterator[epath.Path]:
    """The decoder opens only local files, so a video in a bucket is fetched first."""
    if not files.is_remote(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        local = epath.Path(folder) / path.name
        if path.is_dir():
            local.mkdir()
            for name in (name for name, is_folder in layout.entries(path) if not is_folder):
                (path / name).copy(local / name)
        else:
            path.copy(local)
        try:
            yield local
        except InputError as error:
            raise InputError(str(error).replace(os.fspath(local), os.fspath(path))) from None
