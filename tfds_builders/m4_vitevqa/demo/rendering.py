"""Draws moving text into a video file, with the OCR and features that the release would have."""

import dataclasses
import functools
import json
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32
from PIL import Image, ImageDraw, ImageFont

from videotext import extras
from videotext.io import files

SIZE = (192, 144)
LANES = 6
FRAMES = 12
FPS = 6
MISREAD_SHARE = 0.12
OBJECTS_EVERY = 6  # frames
EXTRACTOR = "demo-pixels-1"

_LOOKALIKES = dict(zip("oliszbgeanmuv0158637$:.", "01152694ohnvuOlSB581S.,", strict=True))
_PADDING = 3
_PATCH = (4, 3)

Colour = tuple[int, int, int]
Box = tuple[int, int, int, int]


@dataclasses.dataclass(frozen=True)
class Plate:
    """Words on a coloured plate that slides along one of the horizontal lanes."""

    text: str
    colour: Colour
    lane: int
    frames: range


def write_video(
    root: Path,
    video_id: str,
    plates: Sequence[Plate],
    background: Colour,
    rng: random.Random,
    feature_width: int,
) -> None:
    """Writes one video's files. Each word is a track, and frames are numbered from 1."""
    pictures = [Image.new("RGB", SIZE, background) for _ in range(FRAMES)]
    words: list[list[tuple[int, str, Box]]] = [[] for _ in pictures]
    objects: list[list[Box]] = [[(0, 0, *SIZE)] for _ in pictures]
    word_count = sum(len(plate.text.split()) for plate in plates)
    track_ids = iter(rng.sample(range(1, word_count + 1), word_count))
    for plate in plates:
        sprite, spans = _draw_plate(plate)
        tracks = [(next(track_ids), *span) for span in spans]
        room = max(0, SIZE[0] - sprite.width)
        start, speed = rng.randint(0, room), rng.choice((-3, -2, 2, 3))
        top = plate.lane * SIZE[1] // LANES + 1
        bottom = top + sprite.height
        for age, frame in enumerate(plate.frames):
            left = abs(room - abs(room - start - speed * age))  # It bounces off the edges.
            pictures[frame].paste(sprite, (left, top))
            objects[frame].append((left, top, left + sprite.width, bottom))
            for track, word, begin, end in tracks:
                words[frame].append((track, word, (left + begin, top, left + end, bottom)))
    _encode(pictures, _created(root / "Video") / f"{video_id}.mp4")

    ocr = {}
    appearance_folder = _created(root / "Feature" / "OCR_FRCN" / video_id)
    for number, (picture, shown) in enumerate(zip(pictures, words, strict=True), start=1):
        rng.shuffle(shown)
        ocr[str(number)] = [_reading(*word, rng) for word in shown]
        if shown:
            appearance = _features(picture, [box for *_, box in shown], feature_width)
            np.save(appearance_folder / f"{number}.npy", appearance)
    (_created(root / "OCR") / f"{video_id}.json").write_text(json.dumps(ocr))

    objects_folder = _created(root / "Feature" / "OBJ" / video_id)
    for frame in range(0, FRAMES, OBJECTS_EVERY):
        detected: Any = {
            "objects_id": np.arange(len(objects[frame])),
            "boxes": np.array(objects[frame], np.float32),
            "features": _features(pictures[frame], objects[frame], feature_width),
        }
        np.save(objects_folder / f"{frame + 1}.npy", detected)

    whole = np.concatenate([_features(one, [(0, 0, *SIZE)], feature_width) for one in pictures])
    clips = np.stack([whole[start : start + FPS].mean(0) for start in range(0, FRAMES, FPS)])
    np.save(_created(root / "Feature" / "S3D") / f"{video_id}.npy", clips)


def record_extractor(root: Path) -> None:
    files.write_json(root / "Feature" / "OCR_FRCN" / "extractor.json", {"extractor": EXTRACTOR})


def _created(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size=16)


def _draw_plate(plate: Plate) -> tuple[Image.Image, list[tuple[str, int, int]]]:
    """The plate's picture, and each word with its left and right edge."""
    spans, edge = [], 0
    for word in plate.text.split():
        width = round(_font().getlength(word)) + 2 * _PADDING
        spans.append((word, edge, edge + width))
        edge += width
    sprite = Image.new("RGB", (edge, SIZE[1] // LANES - 2), plate.colour)
    ink = "black" if sum(plate.colour) > 420 else "white"
    for word, left, _ in spans:
        ImageDraw.Draw(sprite).text((left + _PADDING, 1), word, ink, _font())
    return sprite, spans


def _reading(track: int, word: str, box: Box, rng: random.Random) -> dict[str, Any]:
    """An OCR entry. Now and then a character is taken for its lookalike, or lost."""
    if len(word) > 1 and rng.random() < MISREAD_SHARE:
        at = rng.randrange(len(word))
        word = word[:at] + _LOOKALIKES.get(word[at], "") + word[at + 1 :]
    left, top, right, bottom = box
    return {
        "points": [left, top, right, top, right, bottom, left, bottom],
        "ID": track,
        "ocr": word,
    }


@functools.cache
def _projection(width: int) -> Float32[np.ndarray, "pixels width"]:
    pixels = _PATCH[0] * _PATCH[1] * 3
    # RandomState's stream, unlike Generator's, is the same in every NumPy release.
    return (np.random.RandomState(0).randn(pixels, width) / np.sqrt(pixels)).astype(np.float32)


def _features(
    picture: Image.Image, boxes: Sequence[Box], width: int
) -> Float32[np.ndarray, "boxes width"]:
    """Imitates a detector's RoI pooling: each box's coarse pixels, through a fixed layer."""
    patches = [np.asarray(picture.crop(box).resize(_PATCH, Image.Resampling.BOX)) for box in boxes]
    centred = np.stack(patches).reshape(len(boxes), -1).astype(np.float32) / 127.5 - 1
    return np.tanh(centred @ _projection(width))


def _encode(pictures: Sequence[Image.Image], path: Path) -> None:
    av = extras.require("av", "video")
    with av.open(str(path), "w") as container:
        options = {"preset": "ultrafast", "crf": "20", "threads": "1"}
        stream = container.add_stream("libx264", rate=FPS, options=options)
        stream.codec_context.width, stream.codec_context.height = SIZE
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
        container.mux(stream.encode())
