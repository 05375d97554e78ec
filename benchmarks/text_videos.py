"""Videos whose text is known, and how much of it a reading finds."""

import dataclasses
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import av
import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from vitevqa_jax.ocr import Track

FPS = 25
KINDS = ("slides", "flashes", "moving", "pan")

_VOCABULARY = """
airport bakery bridge castle coffee danger dentist entrance express factory garden harbour hotel
island junction kitchen library market museum north office parking pharmacy platform police river
school south station street theatre ticket tunnel valley village welcome winter yellow zebra open
"""
_FONTS = ("DejaVu Sans", "DejaVu Serif", "STIXGeneral", "DejaVu Sans Mono")  # matplotlib's own


@dataclasses.dataclass(frozen=True)
class Caption:
    text: str
    start_s: float
    end_s: float
    place: tuple[float, float]
    """Its top left corner at the start."""
    height: int = 28
    speed: tuple[float, float] = (0, 0)
    """In pixels a second."""
    font: str = _FONTS[0]
    ink: str = "black"
    plate: str | None = None

    def draw(self, picture: Image.Image, time_s: float) -> None:
        if not self.start_s <= round(time_s, 6) < self.end_s:
            return
        font = ImageFont.truetype(str(font_manager.findfont(self.font)), self.height)
        x, y = np.add(self.place, np.multiply(self.speed, time_s - self.start_s))
        pen = ImageDraw.Draw(picture)
        if self.plate:
            left, top, right, bottom = pen.textbbox((x, y), self.text, font)
            pen.rectangle((left - 6, top - 6, right + 6, bottom + 6), self.plate)
        pen.text((x, y), self.text, self.ink, font)


def render(
    path: Path,
    captions: Iterable[Caption],
    seconds: float,
    size: tuple[int, int] = (640, 360),
    pan: int | None = None,
) -> Path:
    """Draws them on a plain ground, or on a mottled one that moves `pan` pixels a second."""
    width, height = size
    ground = Image.new("RGB", size, (235, 235, 228))
    if pan is not None:
        wide = width + round(pan * seconds)
        blots = np.random.default_rng(0).integers(40, 215, (height // 40, wide // 40, 3), np.uint8)
        ground = Image.fromarray(blots).resize((wide, height), Image.Resampling.BICUBIC)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "threads": "1"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width, stream.codec_context.height = size
        for time_s in np.arange(round(seconds * FPS)) / FPS:
            left = round((pan or 0) * time_s)
            picture = ground.crop((left, 0, left + width, height))
            for caption in captions:
                caption.draw(picture, time_s)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
        container.mux(stream.encode())
    return path


def write_scene(
    path: Path, kind: str, seed: int, size: tuple[int, int] = (640, 360), seconds: float = 4
) -> list[Caption]:
    """Writes a random video of one of KINDS, in which no word comes twice."""
    rng, (width, height) = random.Random(f"{kind}/{seed}"), size
    words = [rng.choice((str.lower, str.upper, str.title))(word) for word in _VOCABULARY.split()]
    words += [str(number) for number in rng.sample(range(10, 9999), 30)]
    words += [f"${cents / 100:.2f}" for cents in rng.sample(range(100, 9999), 10)]
    rng.shuffle(words)
    pan, captions = width // 5, []
    for lane in range(5):
        starts = {
            "slides": np.arange(0, seconds, 2),
            "flashes": rng.uniform(0, 1.2) + np.arange(0, seconds - 1.6, 1.2),
        }
        for start_s in starts.get(kind, [0.0 if kind == "pan" else rng.uniform(0, seconds / 2)]):
            length_s = {"slides": 2, "flashes": 0.4, "moving": seconds / 2}.get(kind, seconds)
            ink, plate = rng.choice((("white", "darkgreen"), ("black", "gold"), ("white", "navy")))
            x, speed = rng.uniform(0.03, 0.3) * width, (0.0, 0.0)
            if kind == "moving":
                speed = (rng.uniform(0.05, 0.25) * width / length_s, rng.uniform(-4, 4))
            elif kind == "pan":  # Some enter from the right, and some leave to the left.
                x, speed = rng.uniform(0.1, 1.1) * width, (-pan, 0)
            caption = Caption(
                text=" ".join(words.pop() for _ in range(rng.randint(1, 3))),
                start_s=float(start_s),
                end_s=float(start_s + length_s),
                place=(x, (lane + 0.3) * height / 5),
                height=rng.randint(16, width // 26),
                speed=speed,
                font=rng.choice(_FONTS),
            )
            on_plate = dataclasses.replace(caption, ink=ink, plate=plate)
            captions.append(caption if kind == "slides" else on_plate)
    render(
        path, captions, seconds, size, None if kind == "slides" else 0 if kind == "moving" else pan
    )
    return captions


def count_found(captions: Sequence[Caption], tracks: Sequence[Track]) -> tuple[int, int]:
    """How many words have a track with their very text while they show, and of how many."""
    found = [
        any(
            track.text == word and track.start_s < one.end_s and one.start_s <= track.end_s
            for track in tracks
        )
        for one in captions
        for word in one.text.split()
    ]
    return sum(found), len(found)
