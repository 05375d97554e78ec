"""What a player does to a picture before it shows it: its shape, its ground, its HDR colours."""

import functools
from collections.abc import Collection
from fractions import Fraction

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageFilter

from videotext.io.video.frames import Draw, Pixels, Size

PQ, HLG = 16, 18  # the transfer functions' codes in ITU-T H.273

_UNSEEN_STRETCH = 0.01  # scaling to even sides leaves ratios such as 1280:1281
_MOST_STRETCH = 4  # beyond it, the tag is a mistake

_GROUNDS = (255, 0, 128)  # in order of preference
_LEAST_CONTRAST = 64
_NEGLIGIBLE_SHARE = 0.03

_WHITE_NITS = 203  # where ITU-R BT.2408 puts the white of captions
_KNEE = 0.6  # of that white; darker colours keep their light
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593])
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_TABLE_SIDE = 52  # a knot at every fifth level

Colours = Float[np.ndarray, "colours 3"]


def with_square_pixels(size: Size, pixel_aspect: Fraction | None) -> Size:
    """Stretches one side and never shrinks the other, so that no detail is lost."""
    ratio = float(pixel_aspect or 1)
    if not 1 + _UNSEEN_STRETCH < max(ratio, 1 / ratio) <= _MOST_STRETCH:
        return size
    return (round(size[0] * ratio), size[1]) if ratio > 1 else (size[0], round(size[1] / ratio))


def canvas(sizes: Collection[Size]) -> Size:
    """The smallest size that holds each of these unshrunk."""
    return max(width for width, _ in sizes), max(height for _, height in sizes)


def fitted(draw: Draw, own: Size, whole: Size, size: Size) -> Pixels:
    """A picture of size `own`, as large as fits a black canvas of size `whole`, all at `size`."""
    wider = own[0] * whole[1] / (own[1] * whole[0])
    if abs(wider - 1) <= _UNSEEN_STRETCH:
        return draw(size)
    width = max(1, round(size[0] * min(1, wider)))
    height = max(1, round(size[1] / max(1, wider)))
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    pixels[top : top + height, left : left + width] = draw((width, height))
    return pixels


def scaled(image: Image.Image, size: Size) -> Pixels:
    return np.array(image.resize(size, Image.Resampling.BILINEAR))


def opaque(image: Image.Image) -> Image.Image:
    """A picture with transparent parts laid on its ground, in RGB."""
    image = image.convert("RGBA")
    paper = Image.new("RGBA", image.size, (_ground(image),) * 3)
    return Image.alpha_composite(paper, image).convert("RGB")


def _ground(image: Image.Image) -> int:
    """The grey level against which what borders an RGBA picture's clear parts stands out."""
    step = max(1, max(image.size) // 480)
    small = np.asarray(image)[::step, ::step]
    is_clear = small[..., 3] <= small[..., 3].max() // 2
    if not is_clear.any():
        return _GROUNDS[0]
    mask = Image.fromarray(is_clear.astype(np.uint8) * 255)
    rim = (np.asarray(mask.filter(ImageFilter.BoxBlur(3))) > 0) & ~is_clear
    luma = small[rim, :3] @ np.array([0.299, 0.587, 0.114])
    negligible = _NEGLIGIBLE_SHARE * len(luma)
    return min(_GROUNDS, key=lambda g: max(negligible, np.sum(abs(luma - g) < _LEAST_CONTRAST)))


def tone_mapped(pixels: Pixels, transfer: int, is_bt709: bool) -> Pixels:
    """PQ or HLG colours, of BT.2020's primaries unless `is_bt709`, for an ordinary screen."""
    return np.array(Image.fromarray(pixels).filter(_table(transfer, is_bt709)))


@functools.cache
def _table(transfer: int, is_bt709: bool) -> ImageFilter.Color3DLUT:
    """FFmpeg's own tone mapping would build a table for seconds, at each size of each video."""
    blue, green, red = np.indices((_TABLE_SIDE,) * 3).reshape(3, -1) / (_TABLE_SIDE - 1)
    signal = np.stack([red, green, blue], axis=1)
    light = (_nits_of_pq(signal) if transfer == PQ else _nits_of_hlg(signal)) / _WHITE_NITS
    if not is_bt709:
        light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    excess = np.maximum(light - _KNEE, 0)  # Highlights roll off smoothly towards white.
    light = np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))
    return ImageFilter.Color3DLUT(_TABLE_SIDE, (light ** (1 / 2.4)).astype(np.float32).ravel())


def _nits_of_pq(signal: Colours) -> Colours:
    """ITU-R BT.2100, table 4."""
    root = signal ** (1 / 78.84375)
    linear = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
    return 10_000 * linear ** (1 / 0.1593017578125)


def _nits_of_hlg(signal: Colours) -> Colours:
    """ITU-R BT.2100, table 5, for a screen of 1,000 nits."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return 1000 * scene * (scene @ _BT2020_LUMA)[:, None] ** 0.2
