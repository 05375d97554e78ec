"""Lines a video up with its OCR, and takes three frames for the model and some previews."""

import contextlib
import hashlib
import io
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
from etils import epath
from jaxtyping import Float32, UInt8
from PIL import Image

from tfds_builders import fingerprints, folders
from tfds_builders.m4_vitevqa.source import alignment, layout, ocr
from tfds_builders.m4_vitevqa.storage.records import SAMPLED_FRAMES
from videotext.errors import InputError
from videotext.io import files, video

PREVIEWS = 3
PREVIEW_SIDE = 480


class Footage:
    """A video as its OCR sees it. Until `read` has decoded it, the OCR's frames stand for its."""

    def __init__(self, ocr_frames: Mapping[int, Sequence[ocr.Reading]]) -> None:
        self.ocr_frames = ocr_frames
        self.first = 0 if 0 in self.ocr_frames else 1  # the OCR's number for the first frame
        self.listed = max(self.ocr_frames, default=self.first) - self.first + 1
        self.count, self.step = self.listed, 1.0  # see `alignment.step`
        self.size = self.size_of_boxes = (0, 0)
        self.pictures, self.jpegs = np.zeros((0, 0, 0, 3), np.uint8), dict[int, bytes]()
        self.digest = ""  # of the files, since decoded pixels differ from one FFmpeg to another

    def read(self, found: layout.VideoFiles, side: int) -> None:
        if "video" in found.lacks:
            if not found.sizes:
                raise InputError(
                    f"{layout.USUAL_PATHS['video'].format(found.video_id)} is missing. Add it, or "
                    "give its questions video_width and video_height."
                )
            self.size = found.sizes[0]
            self.size_of_boxes = alignment.size_of_boxes(found.video_id, found.sizes, self.size)
            return
        path = found.path("frames" if "frames" in found.paths else "video")
        with _local_copy(path) as local:
            info = video.probe(local)
            self.size = info.width, info.height
            self.step = alignment.step(found.ocr_fps, self.listed, info, found.frames_fps)
            previews = _preview_frames(self.shown())
            self.count, self.pictures, self.jpegs = _sample(local, info.frame_count, side, previews)
            digests = "".join(map(fingerprints.of_file, _files(local)))
        self.digest = hashlib.sha256(digests.encode()).hexdigest()
        if self.listed * self.step > self.count + alignment.SPARE_FRAMES * self.step:
            rate = f" at {found.ocr_fps} a second" if found.ocr_fps > 0 else ""
            raise InputError(
                f"{found.path('ocr')} goes on to frame {max(self.ocr_frames)}{rate}, but {path} "
                f"has only {self.count} frames. Use the video that the OCR was made from."
            )
        self.size_of_boxes = alignment.size_of_boxes(path, found.sizes, self.size)

    def shown(self) -> dict[int, list[ocr.Reading]]:
        """By the video's frame, the boxes of the tracks that are ever read as text."""
        read = {one.track_id for frame in self.ocr_frames.values() for one in frame if one.text}
        return {
            round((number - self.first) * self.step): [x for x in frame if x.track_id in read]
            for number, frame in self.ocr_frames.items()
        }

    def frames_of(self, numbers: Sequence[int]) -> list[int]:
        """The video's frames at these frames of the OCR."""
        return [min(round((one - self.first) * self.step), self.count - 1) for one in numbers]

    def fractions(
        self, boxes: Sequence[Sequence[float]] | np.ndarray
    ) -> Float32[np.ndarray, "boxes 4"]:
        return (np.reshape(boxes, (-1, 4)) / (self.size_of_boxes * 2)).clip(0, 1).astype(np.float32)

    def signs(self, ocr_fps: int) -> list[str]:
        """That the OCR may not fit the video, for `alignment.check`."""
        frames, size = self.ocr_frames.values(), self.size_of_boxes
        boxes = [one.box for frame in frames for one in frame]
        signs = {"outside": alignment.lie_outside(boxes, size), "resized": size != self.size}
        if not ocr_fps or round(self.step, 1) != 1:  # else the folder's name says that it fits
            lists_all = len(frames) == self.listed and not all(frames)
            signs |= alignment.signs_of_rate(
                self.listed * self.step, self.count, lists_all, bool(ocr_fps)
            )
        return [sign for sign, is_seen in signs.items() if is_seen]


def _preview_frames(by_frame: Mapping[int, Sequence[ocr.Reading]]) -> list[int]:
    """Up to three frames, each showing the most tracks that those before it do not."""
    unseen = {frame: {one.track_id for one in by_frame[frame]} for frame in by_frame}
    chosen: list[int] = []
    while len(chosen) < PREVIEWS and any(unseen.values()):
        chosen.append(max(unseen, key=lambda frame: len(unseen[frame])))
        shown = unseen[chosen[-1]]
        unseen = {frame: tracks - shown for frame, tracks in unseen.items()}
    return sorted(chosen)


def _sample(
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
        return _sample(path, count, side, previews)
    return count, np.stack(frames), jpegs


def _files(path: epath.Path) -> list[epath.Path]:
    return [path / name for name in next(folders.walk(path, 0))[2]] if path.is_dir() else [path]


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
        for file in _files(path):
            target = local if file == path else local / file.name
            target.parent.mkdir(exist_ok=True)
            file.copy(target)
        try:
            yield local
        except InputError as error:
            raise InputError(str(error).replace(os.fspath(local), os.fspath(path))) from None
