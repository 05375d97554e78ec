"""Names the colours of a text and of what it is written on."""

import colorsys

import numpy as np
from jaxtyping import Float
from PIL import Image

from vitevqa_jax.ocr import Box

# Each hue with the angle at which it ends.
_HUES = {
    "red": 15,
    "orange": 42,
    "yellow": 70,
    "green": 175,
    "blue": 260,
    "purple": 305,
    "pink": 343,
}
NAMES = (*_HUES, "brown", "black", "white", "gray")


def name(rgb: Float[np.ndarray, " 3"]) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(*(rgb / 255))
    if saturation < 0.25 or saturation * value < 0.12:
        return "black" if value < 0.3 else "white" if value > 0.65 else "gray"
    found = next((colour for colour, end in _HUES.items() if 360 * hue < end), "red")
    return "brown" if found == "orange" and value < 0.6 else found


def ink_and_ground(picture: Image.Image, box: Box) -> tuple[str, str]:
    """The ground is what lines the box, and the ink is what differs most from that."""
    left, top, right, bottom = (round(edge) for edge in box)
    pixels = np.asarray(
        picture.crop((left, top, max(right, left + 1), max(bottom, top + 1))), float
    )
    rim = max(1, min(pixels.shape[:2]) // 6)
    ground = np.median(np.concatenate([pixels[:rim], pixels[-rim:]]).reshape(-1, 3), axis=0)
    distances = np.linalg.norm(pixels - ground, axis=-1)
    ink = np.median(pixels[distances >= np.quantile(distances, 0.9)], axis=0)
    return name(ink), name(ground)
