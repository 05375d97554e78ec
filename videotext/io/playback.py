"""Shows a video file's pictures as a player does: timed, upright, in shape, opaque, not HDR."""

import contextlib
import dataclasses
import functools
from collections.abc import Generator, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from videotext.errors import InputError
from videotext.io import containers, display, seeking
from videotext.io.display import Check, Draw, Pixels, Size
from videotext.io.surveys import Clock, PixelAspect, survey

_BT709_PRIMARIES = 1


@dataclasses.dataclass(frozen=True)
class _Look:
    """How the pictures from one keyframe to the next are shown."""

    path: Path
    orientation: containers.Orientation
    hdr: int | None  # the transfer function
    is_bt709: bool
    may_pad_with_alpha: bool  # as a screen recorder's AVI does, with a fourth byte of zero

    def draw(self, picture: av.VideoFrame, size: Size) -> Pixels:
        try:
            if image := self.transparent(picture):
                flat = display.scaled(display.opaque(image), self.orientation.size(size))
                pixels = self.orientation.upright(flat)
            else:
                pixels = containers.convert(picture, self.orientation, size)
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path} has colours that cannot be converted ({error}). Convert the video."
            ) from None
        return display.tone_mapped(pixels, self.hdr, self.is_bt709) if self.hdr else pixels

    def transparent(self, picture: av.VideoFrame) -> Image.Image | None:
        """The picture in RGBA, if any of it is transparent."""
        if not _has_alpha(picture.format.name):
            return None
        pixels = picture.reformat(format="rgba").to_ndarray()
        alpha = pixels[..., 3]
        if alpha.min() >= 254 or (self.may_pad_with_alpha and not alpha.any()):
            return None
        return Image.fromarray(np.ascontiguousarray(pixels))


@dataclasses.dataclass(frozen=True)
class _Shown:
    time_s: float
    picture: av.VideoFrame
    look: _Look
    own: Size
    canvas: Size

    def draw(self, size: Size) -> Pixels:
        draw = functools.partial(self.look.draw, self.picture)
        return display.fitted(draw, self.own, self.canvas, size)


def play(path: Path, check: Check) -> Generator[tuple[float, Size, Draw], None, None]:
    """Each frame's time, the size that all of them share, and a function that draws it."""
    for one in _show(path, check):
        yield one.time_s, one.canvas, one.draw


def jump(
    path: Path, check: Check, times: Sequence[float]
) -> Generator[tuple[int, float, Size, Draw], None, None]:
    """What `play` gives at each of these rising times, with its number, as far as seeking works."""
    with contextlib.closing(_show(path, check)) as shown:
        first = next(shown)
    if survey(path, check).later_sizes or _has_alpha(first.picture.format.name):
        return
    for index, picture in seeking.pictures_at(path, first.picture.pts, times):
        one = dataclasses.replace(first, picture=picture)
        yield index, picture.time - first.picture.time, one.canvas, one.draw


def is_adjusted(path: Path, check: Check) -> bool:
    """Whether any picture needs more than to be turned upright."""
    later_sizes = survey(path, check).later_sizes
    for one in _show(path, check):
        stored = one.picture.width, one.picture.height
        is_reshaped = later_sizes - {stored} or one.look.orientation.size(stored) != one.canvas
        if is_reshaped or one.look.hdr or one.look.transparent(one.picture):
            return True
        if not _has_alpha(one.picture.format.name):
            break
    return False


def _show(path: Path, check: Check) -> Generator[_Shown, None, None]:
    later_sizes = survey(path, check).later_sizes
    with containers.open_video(path) as (container, stream):
        clock, aspect, tags = Clock(container, stream), PixelAspect(stream), stream.codec_context
        is_avi = container.format.name == "avi"
        for index, picture in enumerate(containers.decode(container, stream, path)):
            if index == 0:
                orientation = containers.Orientation.of(picture)
            if index == 0 or picture.key_frame:  # In between, the decoder may be a keyframe ahead.
                hdr = tags.color_trc if tags.color_trc in (display.PQ, display.HLG) else None
                is_bt709 = tags.color_primaries == _BT709_PRIMARIES
                look, ratio = _Look(path, orientation, hdr, is_bt709, is_avi), aspect.now()
            own = display.with_square_pixels((picture.width, picture.height), ratio)
            if index == 0:
                canvas = orientation.size(display.canvas({own, *later_sizes}))
                check(path, canvas, 0)
            time_s = clock.tick(picture.time)
            check(path, own, time_s)  # A header may leave out the length, or understate it.
            yield _Shown(time_s, picture, look, orientation.size(own), canvas)


@functools.cache
def _has_alpha(pixel_format: str) -> bool:
    layout = av.VideoFormat(pixel_format)
    return layout.has_palette or any(component.is_alpha for component in layout.components)
