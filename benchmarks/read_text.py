"""How much text `read` finds, and its speed against RapidOCR on five frames a second.

python -m benchmarks.read_text --rendered=3     videos of each kind, with known text
python -m benchmarks.read_text --videos=DIR     the time of both readers, in one run
"""

import argparse
import collections
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import text_videos
from videotext import extras
from videotext.io import video
from vitevqa_jax.ocr import recognition, tracking

RATE = 5
FIRST_SEED = 100  # The reader's thresholds were chosen on lower ones.


def accuracy(count: int, size: tuple[int, int] = (1280, 720)) -> None:
    print("| Rendered videos | Words | Found | Tracks a word |\n|---|---|---|---|")
    totals = np.zeros(3, int)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scene.mp4")
        for kind in text_videos.KINDS:
            sums = np.zeros(3, int)
            for seed in range(FIRST_SEED, FIRST_SEED + count):
                captions = text_videos.write_scene(path, kind, seed, size)
                tracks = tracking.scan(path).tracks
                sums += (*text_videos.count_found(captions, tracks), len(tracks))
            totals += sums
            _print_accuracy(kind, *sums)
    _print_accuracy("all", *totals)


def _print_accuracy(name: str, found: int, words: int, tracks: int) -> None:
    print(f"| {name} | {words} | {found / words:.1%} | {tracks / words:.2f} |", flush=True)


def plain_reader() -> Callable[[Path], list[str]]:
    """RapidOCR as it comes, with the same models, on each frame that starts a fifth of a second."""
    models = {"Det": recognition.DETECTOR, "Rec": recognition.RECOGNISER}
    params = {
        f"{part}.model_path": str(recognition.model_path(name)) for part, name in models.items()
    }
    # `read` does not turn upside-down lines, so this does not pay for that either.
    params_of_run = {"Global.use_cls": False, "Global.log_level": "error"}
    engine = extras.require("rapidocr", "video").RapidOCR(params=params | params_of_run)
    engine(_warm_up_picture())

    def read(path: Path) -> list[str]:
        texts, done = list[str](), -1
        for frame in video.read_frames(path):
            if (fifth := int(frame.time_s * RATE + 1e-6)) > done:
                done = fifth
                texts += engine(np.ascontiguousarray(frame.rgb()[..., ::-1])).txts or ()
        return texts

    return read


def _warm_up_picture() -> video.Pixels:
    picture = Image.new("RGB", (320, 180), "white")
    text_videos.Caption("Warm up", 0, 1, (40, 60)).draw(picture, 0)
    return np.asarray(picture)


def speed(folder: str) -> None:
    """Both have loaded their models, both decode the video, and neither has a cache."""
    plain, picture = plain_reader(), _warm_up_picture()
    recognition.recognise(picture, recognition.detect(picture, 1)[0])
    print("| Video | Length, s | `read`, s | Plain, s | Times faster | Plain's words found |")
    print("|---|---|---|---|---|---|")
    totals = np.zeros(5)
    for name, path in video.find_videos(folder).items():
        started = time.perf_counter()
        reading = tracking.scan(path)
        between = time.perf_counter()
        texts = plain(path)
        seconds = between - started, time.perf_counter() - between
        # A word that the plain reader saw three times is probably there.
        counts = collections.Counter(word for text in texts for word in _words(text))
        theirs = {word for word, count in counts.items() if count >= 3}
        ours = {word for track in reading.tracks for word in _words(track.text)}
        row = (reading.duration_s, *seconds, len(theirs & ours), len(theirs))
        totals += row
        _print_speed(name, *row)
    _print_speed("all", *totals)


def _words(text: str) -> list[str]:
    return re.findall(r"\w{2,}", text.casefold())


def _print_speed(
    name: str, length: float, ours: float, plain: float, found: float, words: float
) -> None:
    times = f"{length:.0f} | {ours:.1f} | {plain:.1f} | {plain / ours:.1f}"
    print(f"| {name} | {times} | {found:.0f} of {words:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rendered", type=int, default=0)
    parser.add_argument("--videos")
    arguments = parser.parse_args()
    if arguments.rendered:
        accuracy(arguments.rendered)
    if arguments.videos:
        speed(arguments.videos)


if __name__ == "__main__":
    main()
