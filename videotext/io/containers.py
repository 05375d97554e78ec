"""The FFmpeg side of videotext.io.video: opening a file safely, noticing damage, display tags."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from jaxtyping import UInt8

from videotext.errors import InputError

_log = logging.getLogger(__name__)

# These state their length. The length of the others has to be measured.
_WITH_LENGTH = ("mov", "matroska", "gif", "avi")
# These have no header, so one may start or stop anywhere, and two may be joined end to end.
_HEADERLESS = ("mpegts", "mpeg", "mpegvideo", "h264", "hevc", "m4v")
_FORMATS = (*_WITH_LENGTH, *_HEADERLESS, "flv", "live_flv", "asf", "ogg", "mxf", "dv", "rm")
# FFmpeg gets an open file, never a name. With no playlist format and no protocol allowed, nothing
# inside that file can make it open another.
_OPTIONS = {"format_whitelist": ",".join(_FORMATS), "protocol_whitelist": "none"}
# Before version 19, which has no such option, PyAV fails on tags that are not UTF-8.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_GIF_TRAILER = b";"
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own drop the alpha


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
            f"{path} is damaged, cut short, or not an mp4, mov, webm, mkv, avi, gif, ts, mpg, flv, "
            "wmv or ogv video. Copy it again, or convert it."
        ) from None


def _video_stream(container: InputContainer, path: Path) -> av.VideoStream:
    # A broadcast may list streams that it does not carry, and those have no size.
    streams = container.streams.video
    for stream in sorted(streams, key=lambda one: not (one.codec_context and stored_size(one)[0])):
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


def states_length(container: InputContainer) -> bool:
    return container.format.name.partition(",")[0] in _WITH_LENGTH


def is_headerless(container: InputContainer) -> bool:
    return container.format.name in _HEADERLESS


def packets(container: InputContainer, *streams: av.VideoStream) -> Iterator[av.Packet]:
    """Those of `streams`, or of all, and then an empty one for each, which flushes its decoder."""
    with contextlib.suppress(IndexError):  # PyAV goes on to flush streams that began midway.
        yield from container.demux(*streams)


def decode(
    container: InputContainer, stream: av.VideoStream, path: Path
) -> Iterator[av.VideoFrame]:
    """Yields a stream's pictures, and raises if the file stops before its header says."""
    if is_headerless(container):
        yield from _decode_recording(container, stream, path)
        return
    decoder = _decoder(stream)
    end = longest_gap = 0.0
    decoded = False
    # Every stream counts towards the end, since the sound may outlast the pictures.
    for packet in packets(container):
        is_video = packet.stream.index == stream.index
        if packet.pts is not None or packet.dts is not None:
            ticks = max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)
            packet_end = float(ticks * packet.time_base)
            if is_video and end:
                longest_gap = max(longest_gap, packet_end - end)
            end = max(end, packet_end)
        if is_video:
            if packet.is_corrupt:
                raise _cut_short(path)
            for picture in decoder.decode(packet):
                decoded = True
                yield picture
    # Some files do not say how long their last frame shows, hence the allowance.
    if not decoded or _lacks_its_end(container, stream, path, end + longest_gap + 0.1):
        raise _cut_short(path)


def _decode_recording(
    container: InputContainer, stream: av.VideoStream, path: Path
) -> Iterator[av.VideoFrame]:
    """Goes on past damage as a player does, since recordings start and stop within a frame."""
    decoded, damaged = False, 0
    for packet in packets(container, stream):
        try:
            pictures = stream.decode(packet)
        except av.InvalidDataError:
            damaged += decoded
            continue
        for picture in pictures:
            decoded, damaged = True, damaged + picture.is_corrupt
            yield picture
    if not decoded:
        raise _cut_short(path)
    if damaged:
        _log.warning("%s has %d damaged frame(s). The rest were read.", path, damaged)


def _decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    usual = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") != "1" or usual.name not in _ALPHA_DECODERS:
        return usual
    decoder = av.CodecContext.create(_ALPHA_DECODERS[usual.name], "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.colorspace, decoder.color_range = usual.colorspace, usual.color_range
    return decoder


def _cut_short(path: Path) -> InputError:
    return InputError(f"{path} is cut short or damaged. Copy it again.")


def _lacks_its_end(
    container: InputContainer, stream: av.VideoStream, path: Path, reached_s: float
) -> bool:
    name, promised_s = container.format.name, duration(container)
    if states_length(container):  # An FLV's length may already include its start.
        promised_s += (container.start_time or 0) / av.time_base
    if name == "avi" and stream.time_base:  # FFmpeg shortens a cut one's duration
        promised_s = max(promised_s, float(stream.frames * stream.time_base))
    if name == "asf":
        return path.stat().st_size < _promised_bytes(path)
    if name == "gif" and not _ends_with_trailer(path):
        return True
    return (states_length(container) or name in ("flv", "mxf")) and reached_s < promised_s


def _promised_bytes(asf: Path) -> int:
    """The size in a WMV's header, or 0 if it is a broadcast's. FFmpeg hides a cut one's length."""
    with asf.open("rb") as file:
        fields = file.read(1 << 16).partition(_ASF_FILE_PROPERTIES)[2]
    return 0 if len(fields) < 73 or fields[72] & 1 else int.from_bytes(fields[24:32], "little")


def _ends_with_trailer(gif: Path) -> bool:
    """A GIF promises no length; only its last byte shows that it is whole."""
    with gif.open("rb") as file:
        file.seek(-min(64, gif.stat().st_size), os.SEEK_END)
        return file.read().rstrip(b"\0\r\n").endswith(_GIF_TRAILER)
