"""Readings written down, with no OCR, and videos to go with them."""

import av
import numpy as np

from vitevqa_jax.ocr import Reading, Sighting, Track, tracks

SIZE = (640, 360)
FPS = 5


def reading(lines, duration_s=8.0):
    """Each line is its text, start and end, and optionally its left, top and height."""
    found = []
    for number, (text, start_s, end_s, *place) in enumerate(lines):
        left, top, height = place or (100, 150, 30)
        frame = round(start_s * FPS)
        for position, word in enumerate(text.split()):
            box = (left, top, left + 0.5 * height * len(word), top + height)
            seen = Sighting(start_s, frame, box, word, 0.99, number, position)
            last = round(end_s * FPS) - 1
            found.append(
                Track(word, 0.99, start_s, end_s - 0.001, box, start_s, (seen,), frame, last)
            )
            left = box[2] + 0.3 * height
    return Reading(*SIZE, duration_s, tracks.in_order(found))


def write_video(path, seconds=8.0, size=SIZE):
    """With no text. Frame n is grey at level 4n."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "threads": "1"})
        stream.codec_context.width, stream.codec_context.height = size
        for number in range(round(seconds * FPS)):
            pixels = np.full((size[1], size[0], 3), 4 * number % 256, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path
