"""Opens a video file safely with FFmpeg, decodes it, and refuses one that is damaged or cut."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from videotext.errors import InputError

# These state their length. The length of the others has to be measured.
WITH_LENGTH = ("mov", "matroska", "gif", "avi")
# These have no header, so one may start or stop anywhere, and two may be joined end to end.
RECORDINGS = ("mpegts", "mpeg", "mpegvideo", "h264", "hevc", "m4v")
_FORMATS = (*WITH_LENGTH, *RECORDINGS, "flv", "live_flv", "asf", "ogg", "mxf", "dv", "rm")
# FFmpeg gets an open file, never a name. With no playlist format and no protocol allowed, nothing
# inside that file can make it open another.
_OPTIONS: dict[str, Any] = {
    "container_options": {"format_whitelist": ",".join(_FORMATS), "protocol_whitelist": "none"}
}
if int(av.__version__.split(".")[0]) < 19:  # These fail on tags that are not UTF-8.
    _OPTIONS["metadata_errors"] = "ignore"
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own drop the alpha


@contextlib.contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Opens a local file's first real video stream. FFmpeg's errors become InputError."""
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Copy it again.")
    try:
        with path.open("rb") as file, av.open(file, "r", **_OPTIONS) as container:
            yield container, _video_stream(container, path)
    except PermissionError:
        raise InputError(f"{path} may not be read. Change its permissions.") from None
    except (av.FFmpegError, OSError):
        raise InputError(
            f"{path} is damaged, cut short, or not an mp4, mov, webm, mkv, avi, gif, ts, mpg, flv, "
            "wmv or ogv video. Copy it again, or convert it."
        ) from None


def _video_stream(container: InputContainer, path: Path) -> av.VideoStream:
    cover = av.stream.Disposition.attached_pic  # a song's
    streams = [stream for stream in container.streams.video if not stream.disposition & cover]
    if container.streams.audio and not streams:
        raise InputError(f"{path} has only sound, no pictures. Give a video file.")
    if known := [stream for stream in streams if stream.codec_context]:
        # A broadcast may list streams that it does not carry, and those have no size.
        return max(known, key=lambda stream: stream.codec_context.width > 0)
    raise InputError(f"{path} is cut short or uses an unknown codec. Copy it again, or convert it.")


def form(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def duration(container: InputContainer) -> float:
    """The header's length in seconds, or 0."""
    seconds = (container.duration or 0) / av.time_base
    if form(container) == "matroska":  # It gives the time of the end, not the length.
        seconds -= (container.start_time or 0) / av.time_base
    return max(seconds, 0.0)


def packets(container: InputContainer, *streams: av.stream.Stream) -> Iterator[av.Packet]:
    """Those of `streams`, or of all, and then an empty one for each, which flushes its decoder."""
    with contextlib.suppress(IndexError):  # PyAV goes on to flush streams that began midway.
        yield from container.demux(*streams)


def decode(
    container: InputContainer, stream: av.VideoStream, path: Path
) -> Iterator[av.VideoFrame]:
    """Yields a stream's pictures. Only a recording's first and last may be incomplete."""
    decoder, is_recording = _decoder(stream), form(container) in RECORDINGS
    end = longest_gap = 0.0
    has_begun = is_damaged = False
    marks = [False, False]  # whether each of the last two packets was marked as corrupt
    # Every stream counts towards the end, since the sound may outlast the pictures.
    for packet in packets(container):
        is_video = packet.stream.index == stream.index
        if packet.pts is not None or packet.dts is not None:
            ticks = max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)
            packet_end = float(ticks * packet.time_base)
            if is_video and end:
                longest_gap = max(longest_gap, packet_end - end)
            end = max(end, packet_end)
        if not is_video:
            continue
        # In MPEG-TS, FFmpeg marks the packet before one that lost bytes. It marks a join alike,
        # where the next after those is a keyframe.
        has_lost_bytes = marks[0] and not packet.is_keyframe and form(container) == "mpegts"
        marks = [marks[1], packet.is_corrupt and has_begun]
        if packet.size and (is_damaged or has_lost_bytes):
            raise InputError(
                f"{path} has damaged frames. Copy it again, or accept FFmpeg's repair of them by "
                "converting it: ffmpeg -i VIDEO repaired.mp4"
            )
        try:
            for picture in decoder.decode(packet):
                is_damaged |= has_begun and picture.is_corrupt
                has_begun |= not picture.is_corrupt
                yield picture
        except av.InvalidDataError:
            is_damaged |= has_begun or not is_recording
        is_damaged |= packet.is_corrupt and not is_recording
    # Some files do not say how long their last frame shows, hence the allowance.
    is_cut = is_damaged or _lacks_its_end(container, stream, path, end + longest_gap + 0.1)
    if not has_begun or (is_cut and not is_recording):
        raise InputError(f"{path} is cut short or damaged. Copy it again.")


def _decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    usual = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") != "1" or usual.name not in _ALPHA_DECODERS:
        return usual
    decoder = av.CodecContext.create(_ALPHA_DECODERS[usual.name], "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.colorspace, decoder.color_range = usual.colorspace, usual.color_range
    return decoder


def _lacks_its_end(
    container: InputContainer, stream: av.VideoStream, path: Path, reached_s: float
) -> bool:
    """FFmpeg reports nothing of a GIF or a WMV that is cut, so their own bytes have to tell."""
    name, promised_s, size = form(container), duration(container), path.stat().st_size
    with path.open("rb") as file:
        if name == "gif":
            file.seek(-min(64, size), os.SEEK_END)
            return not file.read().rstrip(b"\0\r\n").endswith(b";")  # its trailer
        if name == "asf":  # Its header has its size, unless it is flagged as a broadcast.
            fields = file.read(1 << 16).partition(_ASF_FILE_PROPERTIES)[2]
            has_size = len(fields) > 72 and not fields[72] & 1
            return has_size and size < int.from_bytes(fields[24:32], "little")
    if name in WITH_LENGTH:  # An FLV's length may already include its start.
        promised_s += (container.start_time or 0) / av.time_base
    if name == "avi" and stream.time_base:  # FFmpeg shortens a cut one's duration
        promised_s = max(promised_s, float(stream.frames * stream.time_base))
    return name in (*WITH_LENGTH, "flv", "mxf") and reached_s < promised_s
