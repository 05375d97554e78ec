"""Shows a video file's pictures as a player does: timed, upright, in shape, opaque, not HDR."""

import bisect
import contextlib
import dataclasses
import functools
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from videotext.errors import InputError
from videotext.io.video import containers, display, packet_index
from videotext.io.video.frames import Frame, Pixels, Size, check_limits

_BT709_PRIMARIES = 1
# The part (a, b, c, d) of a display matrix that shows the point (x, y) at (ax + cy, bx + dy).
Turn = tuple[int, int, int, int]


@dataclasses.dataclass(frozen=True)
class _Look:
    """How a picture is shown. Sizes are upright."""

    path: Path
    turn: Turn
    own: Size
    canvas: Size
    hdr: int | None  # the transfer function
    is_bt709: bool
    may_pad_with_alpha: bool  # as a screen recorder's AVI does, with a fourth byte of zero
    is_plain: bool

    def frame(self, index: int, time_s: float, picture: av.VideoFrame) -> Frame:
        whole = functools.partial(self._draw, picture)
        draw = functools.partial(display.fitted, whole, self.own, self.canvas)
        return Frame(index, time_s, *self.canvas, draw, self.is_plain)

    def _draw(self, picture: av.VideoFrame, size: Size) -> Pixels:
        try:
            pixels = self._opaque(picture, _turned(size, self.turn))
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path} has colours that cannot be converted ({error}). Convert the video."
            ) from None
        a, b, c, d = self.turn
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])
        return display.tone_mapped(pixels, self.hdr, self.is_bt709) if self.hdr else pixels

    def _opaque(self, picture: av.VideoFrame, size: Size) -> Pixels:
        if _has_alpha(picture.format.name):
            rgba = np.ascontiguousarray(picture.to_ndarray(format="rgba"))
            if rgba[..., 3].min() < 254 and (rgba[..., 3].any() or not self.may_pad_with_alpha):
                return display.scaled(display.opaque(Image.fromarray(rgba)), size)
        return picture.reformat(*size, "rgb24", interpolation="AREA").to_ndarray()


def play(path: Path) -> Generator[Frame, None, None]:
    with contextlib.closing(_show(path)) as shown:
        for index, (look, time_s, picture) in enumerate(shown):
            yield look.frame(index, time_s, picture)


def jump(path: Path, times: Sequence[float]) -> Iterator[Frame]:
    """What `play` has on show at each of these rising times, for as long as seeking works."""
    (look, _, first), index = next(_show(path)), packet_index.index_of(path)
    stamps, keyframes = index.pictures, index.keyframes
    if not keyframes or stamps[0] != first.pts:
        return
    if index.later_sizes or _has_alpha(first.format.name):
        return
    end = stamps[-1] + np.diff(stamps).max(initial=0)
    with containers.open_video(path) as (container, stream):
        decoded: Iterator[av.VideoFrame] = iter(())
        picture, at = None, 0
        for time_s in times:
            reached = stamps[0] + max(time_s, 0) / (stream.time_base or 1)
            if reached > end:  # Playing tells if the file lacks its end.
                return
            number = bisect.bisect_right(stamps, reached) - 1
            keyframe = keyframes[max(bisect.bisect_right(keyframes, stamps[number]) - 1, 0)]
            try:
                if picture is None or at < keyframe:
                    container.seek(keyframe, stream=stream)
                    decoded, picture = container.decode(stream), None
                while picture is None or (at < stamps[number] and not picture.is_corrupt):
                    picture = next(decoded)
                    at = at if picture.pts is None else picture.pts
            except (av.FFmpegError, StopIteration):
                return
            if picture.pts != stamps[number] or picture.is_corrupt:
                return
            yield look.frame(number, picture.time - first.time, picture)


def _show(path: Path) -> Generator[tuple[_Look, float, av.VideoFrame], None, None]:
    later_sizes = packet_index.index_of(path).later_sizes
    with containers.open_video(path) as (container, stream):
        clock, aspect = packet_index.Clock(container, stream), packet_index.pixel_aspect(stream)
        tags, is_avi = stream.codec_context, containers.form(container) == "avi"
        for index, picture in enumerate(containers.decode(container, stream, path)):
            if index == 0 or picture.key_frame:  # In between, the decoder may be a keyframe ahead.
                hdr = tags.color_trc if tags.color_trc in (display.PQ, display.HLG) else None
                is_bt709, ratio = tags.color_primaries == _BT709_PRIMARIES, aspect()
            stored = picture.width, picture.height
            own = display.with_square_pixels(stored, ratio)
            if index == 0:
                turn, sizes = _turn_of(picture), {own, *later_sizes}
                canvas = _turned(display.canvas(sizes), turn)
                is_plain = sizes == {stored} and not hdr and not _has_alpha(picture.format.name)
                check_limits(path, canvas)
            time_s = clock.tick(picture.time)
            check_limits(path, own, time_s)  # A header may leave out the length, or understate it.
            look = _Look(path, turn, _turned(own, turn), canvas, hdr, is_bt709, is_avi, is_plain)
            yield look, time_s, picture


def _turn_of(picture: av.VideoFrame) -> Turn:
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1, 0, 0, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return a, b, c, d


def _turned(size: Size, turn: Turn) -> Size:
    """A stored size as the upright one, or back."""
    return (size[1], size[0]) if abs(turn[1]) > abs(turn[0]) else size


@functools.cache
def _has_alpha(pixel_format: str) -> bool:
    layout = av.VideoFormat(pixel_format)
    return layout.has_palette or any(component.is_alpha for component in layout.components)
