"""The FFmpeg side of videotext.io.video: opening a file safely, noticing damage, display tags."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from jaxtyping import UInt8

from videotext.errors import InputError

# FFmpeg gets an open file, never a name. With no playlist format and no protocol allowed, nothing
# inside that file can make it open another.
_OPTIONS = {"format_whitelist": "mov,matroska,gif,avi", "protocol_whitelist": "none"}
# Before version 19, which has no such option, PyAV fails on tags that are not UTF-8.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_GIF_TRAILER = b";"


@dataclasses.dataclass(frozen=True)
class Orientation:
    """What a display matrix asks for: any of the four rotations, mirrored or not."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, picture: av.VideoFrame) -> "Orientation":
        matrix = picture.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # The stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Turns a stored size into the upright one, or back."""
        return (size[1], size[0]) if self.transpose else size

    def upright(self, pixels: UInt8[np.ndarray, "y x 3"]) -> UInt8[np.ndarray, "height width 3"]:
        if self.transpose:
            pixels = pixels.swapaxes(0, 1)
        return np.ascontiguousarray(
            pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
        )


@contextlib.contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Opens a local file's first real video stream. FFmpeg's errors become InputError."""
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Copy it again.")
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options=_OPTIONS, **_LENIENT_TAGS) as container,
        ):
            yield container, _video_stream(container, path)
    except PermissionError:
        raise InputError(f"{path} may not be read. Change its permissions.") from None
    except (av.FFmpegError, OSError):
        raise InputError(
            f"{path} is damaged, cut short, or not an mp4, mov, webm, mkv, avi or gif video. "
            "Copy it again, or convert it."
        ) from None


def _video_stream(container: InputContainer, path: Path) -> av.VideoStream:
    for stream in container.streams.video:
        if stream.disposition & av.stream.Disposition.attached_pic:  # A song's cover.
            continue
        if stream.codec_context is None:
            raise InputError(
                f"{path} is cut short or uses an unknown codec. Copy it again, or convert it."
            )
        return stream
    if container.streams.audio:
        raise InputError(f"{path} has only sound, no pictures. Give a video file.")
    raise InputError(f"{path} has no video in it. If it was cut short, copy it again.")


def stored_size(stream: av.VideoStream) -> tuple[int, int]:
    return stream.codec_context.width, stream.codec_context.height


def convert(
    picture: av.VideoFrame, orientation: Orientation, size: tuple[int, int]
) -> UInt8[np.ndarray, "height width 3"]:
    """The picture upright, in RGB, at the upright `size`."""
    width, height = orientation.size(size)
    converted = picture.reformat(width, height, "rgb24", interpolation="AREA")
    return orientation.upright(converted.to_ndarray())


def duration(container: InputContainer) -> float:
    """The header's length in seconds, or 0."""
    seconds = (container.duration or 0) / av.time_base
    if "matroska" in container.format.name:  # It gives the time of the end, not the length.
        seconds -= (container.start_time or 0) / av.time_base
    return max(seconds, 0.0)


def decode(
    container: InputContainer, stream: av.VideoStream, path: Path
) -> Iterator[av.VideoFrame]:
    """Yields a stream's pictures, and raises if the file stops before its header says."""
    cut_short = InputError(f"{path} is cut short or damaged. Copy it again.")
    end = longest_gap = 0.0
    decoded = False
    # Every stream counts towards the end, since the sound may outlast the pictures.
    for packet in container.demux():
        is_video = packet.stream.index == stream.index
        if packet.pts is not None or packet.dts is not None:
            ticks = max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)
            packet_end = float(ticks * packet.time_base)
            if is_video and end:
                longest_gap = max(longest_gap, packet_end - end)
            end = max(end, packet_end)
        if is_video:
            if packet.is_corrupt:
                raise cut_short
            for picture in stream.decode(packet):
                decoded = True
                yield picture
    promised_end = (container.start_time or 0) / av.time_base + duration(container)
    if container.format.name == "avi" and stream.time_base:  # FFmpeg shortens a cut one's duration
        promised_end = max(promised_end, float(stream.frames * stream.time_base))
    # Some files do not say how long their last frame shows, hence the allowance.
    if not decoded or end + longest_gap + 0.1 < promised_end:
        raise cut_short
    if container.format.name == "gif" and not _ends_with_trailer(path):
        raise cut_short


def _ends_with_trailer(gif: Path) -> bool:
    """A GIF promises no length; only its last byte shows that it is whole."""
    with gif.open("rb") as file:
        file.seek(-min(64, gif.stat().st_size), os.SEEK_END)
        return file.read().rstrip(b"\0\r\n").endswith(_GIF_TRAILER)
