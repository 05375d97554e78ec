"""A quick pass over a video's packets, for what its header leaves out: later sizes, its length."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable
from fractions import Fraction
from pathlib import Path

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer

from videotext.io import containers, display
from videotext.io.display import Check, Size

_DEFAULT_FPS = 30.0
_JOIN_S = (-0.5, 10.0)  # a jump outside this range is where two recordings were joined

# Where a keyframe states its size: the type of a unit in it, or a place among its bytes.
_SIZE_UNITS = {"h264": 7, "hevc": 33, "av1": 1, "mpeg2video": 0xB3}
_SIZE_BYTES = {"vp8": slice(6, 10), "vp9": slice(4, 9), "gif": slice(0)}


@dataclasses.dataclass(frozen=True)
class Survey:
    later_sizes: frozenset[Size]
    """With square pixels, before any rotation. It may lack a size that shows only briefly."""
    seconds: float
    frames: int


class Clock:
    """Turns timestamps into seconds since the first, which always increase."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        rate = stream.average_rate
        if not containers.states_length(container):  # The average may then be of fields, or none.
            rate = stream.guessed_rate or rate
        self.step_s = 1 / float(rate or _DEFAULT_FPS)
        self.now_s = 0.0
        self._has_joins = containers.is_headerless(container)
        self._start: float | None = None

    def tick(self, stamp_s: float | None) -> float:
        if self._start is None:
            self._start = stamp_s or 0.0
            return self.now_s
        gap_s = 0.0 if stamp_s is None else stamp_s - self._start - self.now_s
        if self._has_joins and not _JOIN_S[0] < gap_s <= _JOIN_S[1]:
            self._start, gap_s = self._start + gap_s - self.step_s, 0.0
        if stamp_s is not None and gap_s > 0:
            self.now_s = stamp_s - self._start
            if self._has_joins:  # These start late, and 1.88 - 1.48 is not quite 0.4.
                self.now_s = round(self.now_s, 9)
        else:
            self.now_s += self.step_s
        return self.now_s


class PixelAspect:
    """The shape of a stream's pixels. The container's overrules the codec's, which may change."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._decoder, self._stated = stream.codec_context, stream.sample_aspect_ratio
        self._is_fixed = (self._stated or 1) != (self._decoder.sample_aspect_ratio or 1)

    def now(self) -> Fraction | None:
        return self._stated if self._is_fixed else self._decoder.sample_aspect_ratio


def survey(path: Path, check: Check) -> Survey:
    """It is remembered while the file stays the same, since a file is often opened twice."""
    status = path.stat()
    return _survey(path, check, (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(64)
def _survey(path: Path, check: Check, stamp: Hashable) -> Survey:
    with containers.open_video(path) as (container, stream):
        stored, is_stated = containers.stored_size(stream), containers.states_length(container)
        stated_s = containers.duration(container) if is_stated else 0.0
        check(path, stored, stated_s)
        clock, aspect, header_of = Clock(container, stream), PixelAspect(stream), _headers(stream)
        headers: set[Hashable] = set()
        sizes: set[Size] = set()
        count = 0
        with contextlib.suppress(av.FFmpegError):  # Damage is reported when a reader reaches it.
            for packet in filter(lambda one: one.size, containers.packets(container, stream)):
                if packet.is_keyframe and not headers:  # What comes before it cannot be shown.
                    clock = Clock(container, stream)
                if not is_stated:
                    time_s = None if packet.dts is None else float(packet.dts * packet.time_base)
                    check(path, stored, clock.tick(time_s))
                if packet.is_keyframe and (header := header_of(packet, count)) not in headers:
                    if headers or count:
                        pictures = _decoded_alone(stream, packet)
                        sizes |= {display.with_square_pixels(s, aspect.now()) for s in pictures}
                    headers.add(header)
                count += 1
        if not is_stated:
            return Survey(frozenset(sizes), clock.now_s + clock.step_s, count)
        promised = stream.frames or round(stated_s * (stream.average_rate or 0))
        return Survey(frozenset(sizes), stated_s, promised)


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


def _decoded_alone(stream: av.VideoStream, keyframe: av.Packet) -> list[Size]:
    try:
        return [(one.width, one.height) for one in (*stream.decode(keyframe), *stream.decode())]
    except av.FFmpegError:
        return []
    finally:
        stream.codec_context.flush_buffers()
