"""One pass over a video's packets, for what its header leaves out: sizes, length and keyframes."""

import contextlib
import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Hashable
from fractions import Fraction
from pathlib import Path

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer

from videotext.io.video import containers, display
from videotext.io.video.frames import FOLDER_FPS, Size, check_limits

_log = logging.getLogger(__name__)

_JOIN_S = (-0.5, 10.0)  # As in FFmpeg, a jump outside this range is where recordings were joined.

# Where a keyframe states its size: the type of a unit in it, or a place among its bytes.
_SIZE_UNITS = {"h264": 7, "hevc": 33, "av1": 1, "mpeg2video": 0xB3}
_SIZE_BYTES = {"vp8": slice(6, 10), "vp9": slice(4, 9), "gif": slice(0)}
# In these, a packet is one picture, so pictures can be counted without being decoded.
_SEEKABLE_FORMS, _SEEKABLE_CODECS = ("mov", "matroska"), ("h264", "hevc", "vp9", "av1")


@dataclasses.dataclass
class PacketIndex:
    seconds: float = 0.0
    frames: int = 0
    later_sizes: set[Size] = dataclasses.field(default_factory=set)  # square pixels, not rotated
    # Timestamps in rising order. There are no keyframes where seeking cannot be trusted.
    pictures: list[int] = dataclasses.field(default_factory=list)
    keyframes: list[int] = dataclasses.field(default_factory=list)


class Clock:
    """Turns timestamps into seconds since the first, which always increase."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        form, rate = containers.form(container), stream.average_rate
        if form not in containers.WITH_LENGTH:  # The average may then be of fields, or none.
            rate = stream.guessed_rate or rate
        self.step_s, self.now_s, self.joins = 1 / float(rate or FOLDER_FPS), 0.0, 0
        self._has_joins = form in containers.RECORDINGS
        self._start: float | None = None

    def tick(self, stamp_s: float | None) -> float:
        if self._start is None:
            self._start = stamp_s or 0.0
            return self.now_s
        gap_s = 0.0 if stamp_s is None else stamp_s - self._start - self.now_s
        if self._has_joins and not _JOIN_S[0] < gap_s <= _JOIN_S[1]:
            self._start, gap_s = self._start + gap_s - self.step_s, 0.0
            self.joins += 1
        if stamp_s is not None and gap_s > 0:
            self.now_s = stamp_s - self._start
            if self._has_joins:  # These start late, and 1.88 - 1.48 is not quite 0.4.
                self.now_s = round(self.now_s, 9)
        else:
            self.now_s += self.step_s
        return self.now_s


def pixel_aspect(stream: av.VideoStream) -> Callable[[], Fraction | None]:
    """The shape of a stream's pixels. The container's overrules the codec's, which may change."""
    decoder, stated = stream.codec_context, stream.sample_aspect_ratio
    is_fixed = (stated or 1) != (decoder.sample_aspect_ratio or 1)
    return lambda: stated if is_fixed else decoder.sample_aspect_ratio


def index_of(path: Path) -> PacketIndex:
    """It is remembered while the file stays the same, since a file is often opened twice."""
    status = path.stat()
    return _index_of(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(16)
def _index_of(path: Path, version: Hashable) -> PacketIndex:
    with containers.open_video(path) as (container, stream):
        form, codec = containers.form(container), stream.codec_context
        stored, is_stated = (codec.width, codec.height), form in containers.WITH_LENGTH
        index = PacketIndex(containers.duration(container) if is_stated else 0.0)
        check_limits(path, stored, index.seconds)
        clock, aspect, header_of = Clock(container, stream), pixel_aspect(stream), _headers(stream)
        can_seek = form in _SEEKABLE_FORMS and codec.codec.canonical_name in _SEEKABLE_CODECS
        headers: set[Hashable] = set()
        with contextlib.suppress(av.FFmpegError):  # Damage is reported when a reader reaches it.
            for packet in filter(lambda one: one.size, containers.packets(container, stream)):
                if packet.is_keyframe and not headers:  # What comes before it cannot be shown.
                    clock = Clock(container, stream)
                if not is_stated:
                    time_s = None if packet.dts is None else float(packet.dts * packet.time_base)
                    check_limits(path, stored, clock.tick(time_s))
                can_seek &= packet.pts is not None and not packet.is_corrupt
                if not packet.is_discard:  # as what a trimmed clip holds before its start is
                    index.pictures.append(packet.pts or 0)
                if packet.is_keyframe:
                    index.keyframes.append(packet.pts or 0)
                    header = header_of(packet, index.frames)
                    if header not in headers and index.frames:
                        for size in _sizes_in(stream, packet):
                            index.later_sizes.add(display.with_square_pixels(size, aspect()))
                    headers.add(header)
                index.frames += 1
        if is_stated:
            index.frames = stream.frames or round(index.seconds * (stream.average_rate or 0))
        else:
            index.seconds = clock.now_s + clock.step_s
    if clock.joins:
        _log.info(
            "%s is %d recordings joined. Its times run on through them.", path, clock.joins + 1
        )
    can_seek &= 0 < len(set(index.pictures)) == len(index.pictures)
    index.pictures.sort()
    index.keyframes = sorted(index.keyframes) if can_seek else []
    return index


def _headers(stream: av.VideoStream) -> Callable[[av.Packet, int], Hashable]:
    """A function of a keyframe and its number. Only one with a new value needs to be decoded."""
    codec = stream.codec_context.codec.canonical_name
    units = None
    if codec in _SIZE_UNITS:
        with contextlib.suppress(av.FFmpegError):
            units = BitStreamFilterContext(f"filter_units=pass_types={_SIZE_UNITS[codec]}", stream)

    def header_of(packet: av.Packet, number: int) -> Hashable:
        if packet.has_sidedata("new_extradata"):
            return bytes(packet.get_sidedata("new_extradata"))
        if codec in _SIZE_BYTES:
            return bytes(memoryview(packet)[_SIZE_BYTES[codec]])
        if units is not None:
            with contextlib.suppress(av.FFmpegError):  # The filter empties what it is given.
                return b"".join(map(bytes, units.filter(av.Packet(bytes(packet)))))
        return int(2 * math.log2(1 + number / 25))  # Others are sampled, ever more thinly.

    return header_of


def _sizes_in(stream: av.VideoStream, keyframe: av.Packet) -> list[Size]:
    try:
        return [(one.width, one.height) for one in (*stream.decode(keyframe), *stream.decode())]
    except av.FFmpegError:
        return []
    finally:
        stream.codec_context.flush_buffers()
