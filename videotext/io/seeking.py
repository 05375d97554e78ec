"""Jumps to pictures in a video file, where that gives just what decoding all of it would."""

import bisect
import functools
import operator
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av

from videotext.io import containers

# In these, a packet is one picture, so pictures can be counted without being decoded.
_FORMATS, _CODECS = ("mov", "matroska"), ("h264", "hevc", "vp9", "av1")


class _Stamps(NamedTuple):
    """In the order of showing, and in the stream's own unit of time."""

    pictures: Sequence[int] = ()
    keyframes: Sequence[int] = ()


def pictures_at(
    path: Path, first: int | None, times: Sequence[float]
) -> Iterator[tuple[int, av.VideoFrame]]:
    """The picture on show at each of these rising times since the stamp `first`, and its number.

    It stops early, or gives none, where the decoder does not give what the packets promised.
    """
    status = path.stat()
    stamps, keyframes = _stamps(path, (status.st_ino, status.st_size, status.st_mtime_ns))
    if not keyframes or first is None or stamps[0] != first:
        return
    longest_gap = max(map(operator.sub, stamps[1:], stamps), default=0)
    with containers.open_video(path) as (container, stream):
        decoded: Iterator[av.VideoFrame] = iter(())
        picture, at = None, 0
        for time_s in times:
            reached = first + max(time_s, 0) / (stream.time_base or 1)
            if reached > stamps[-1] + longest_gap:  # Playing tells if the file lacks its end.
                return
            index = bisect.bisect_right(stamps, reached) - 1
            keyframe = keyframes[max(bisect.bisect_right(keyframes, stamps[index]) - 1, 0)]
            try:
                if picture is None or at < keyframe:
                    container.seek(keyframe, stream=stream)
                    decoded, picture = container.decode(stream), None
                while picture is None or at < stamps[index]:
                    picture = next(decoded)
                    at = at if picture.pts is None else picture.pts
            except (av.FFmpegError, StopIteration):
                return
            if picture.pts != stamps[index] or picture.is_corrupt:
                return
            yield index, picture


@functools.lru_cache(8)
def _stamps(path: Path, version: Hashable) -> _Stamps:
    """Empty for a file in which seeking cannot be trusted."""
    pictures, keyframes = [], []
    with containers.open_video(path) as (container, stream):
        form, codec = container.format.name, stream.codec_context.codec.canonical_name
        if not form.startswith(_FORMATS) or codec not in _CODECS:
            return _Stamps()
        for packet in filter(lambda one: one.size, containers.packets(container, stream)):
            if packet.pts is None or packet.is_corrupt:
                return _Stamps()
            if packet.is_keyframe:
                keyframes.append(packet.pts)
            if not packet.is_discard:  # as what a trimmed clip holds before its start is
                pictures.append(packet.pts)
    is_regular = pictures and len(set(pictures)) == len(pictures)
    return _Stamps(sorted(pictures), sorted(keyframes)) if is_regular else _Stamps()
