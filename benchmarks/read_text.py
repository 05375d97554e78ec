"""How much text `read` finds, and its speed against RapidOCR on five frames a second.

python -m benchmarks.read_text --rendered=3      videos of each kind, with known text
python -m benchmarks.read_text --icdar=DIR       both readers on ICDAR 2015's test pictures
python -m benchmarks.read_text --videos=DIR      the time of both readers, in one run
python -m benchmarks.read_text --memory=FILE     the peak memory for it, and for ten times as much
"""

import argparse
import collections
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from benchmarks import scene_words, text_videos
from videotext import extras
from videotext.io import video
from vitevqa_jax.ocr import tracking
from vitevqa_jax.ocr.engines import recognition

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


def scene_text(folder: str, pictures: int) -> None:
    """`folder` holds test_images and test_gts."""
    engine, totals = _plain_engine(), np.zeros((2, 3), int)
    for path in scene_words.pictures(folder, pictures):
        ours = [scene_words.Word(track.text, track.box) for track in tracking.scan(path).tracks]
        lines = getattr(engine(path, return_word_box=True), "word_results", ())
        words = (word for line in lines for word in line if isinstance(word, tuple))
        plain = [scene_words.Word.at(text, corners) for text, _, corners in words if corners]
        totals += [scene_words.count(scene_words.labels(path), read) for read in (ours, plain)]
    print("| Reader | Labelled words | Words read | Right | Recall | Precision |")
    print("|---|---|---|---|---|---|")
    for name, (right, labelled, read) in zip(("`read`", "RapidOCR"), totals, strict=True):
        shares = f"{right / labelled:.1%} | {right / read:.1%}"
        print(f"| {name} | {labelled} | {read} | {right} | {shares} |")


def _plain_engine() -> Any:
    """RapidOCR as it comes, with the same models."""
    models = {"Det": recognition.DETECTOR, "Rec": recognition.RECOGNISER}
    params = {f"{part}.model_path": str(path) for part, path in models.items()}
    # `read` does not turn upside-down lines, so this does not pay for that either.
    params_of_run = {"Global.use_cls": False, "Global.log_level": "error"}
    return extras.require("rapidocr", "video").RapidOCR(params=params | params_of_run)


def plain_reader() -> Callable[[Path], list[str]]:
    """RapidOCR on each frame that starts a fifth of a second."""
    engine = _plain_engine()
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


def memory(clip: str) -> None:
    """A new process reads the clip, and another reads it ten times in a row."""
    code = (
        "import sys; from vitevqa_jax.ocr import tracking\n"
        "print(tracking.scan(sys.argv[1]).duration_s, open('/proc/self/status').read())"
    )
    print("| Length, s | Peak memory, MiB |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, 10):
            _repeat(clip, times, path := f"{folder}/{times}.mkv")
            words = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
            peak = int(words[words.index("VmHWM:") + 1]) / 1024
            print(f"| {float(words[0]):.0f} | {peak:.0f} |", flush=True)


def _repeat(clip: str, times: int, path: str) -> None:
    with av.open(clip) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        length = source.streams.video[0].duration or 0
        for turn in range(times):
            with av.open(clip) as again:
                for packet in again.demux(video=0):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts += turn * length
                        packet.dts += turn * length
                        packet.stream = stream
                        target.mux(packet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rendered", type=int, default=0)
    parser.add_argument("--videos")
    parser.add_argument("--memory", help="an mp4 file")
    parser.add_argument("--icdar")
    parser.add_argument("--pictures", type=int, default=500, help="of ICDAR's, evenly spaced")
    arguments = parser.parse_args()
    if arguments.memory:
        memory(arguments.memory)
    if arguments.icdar:
        scene_text(arguments.icdar, arguments.pictures)
    if arguments.rendered:
        accuracy(arguments.rendered)
    if arguments.videos:
        speed(arguments.videos)


if __name__ == "__main__":
    main()
