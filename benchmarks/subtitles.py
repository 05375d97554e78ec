"""How many burnt-in subtitles `read` gives back in an SRT file, with their exact text and times.

python -m benchmarks.subtitles --footage=DIR     each style over the videos in DIR, in turn
"""

import argparse
import collections
import re
import tempfile
import time
from pathlib import Path

import av

from benchmarks import subtitled_videos
from benchmarks.subtitled_videos import STYLES, Subtitle
from videotext import api
from videotext.io import video

FIRST_SEED = 200  # The joining's thresholds were chosen on lower ones.
TOLERANCE_S = 0.2

_REGIONS = {"Whole frame": None, "With `--region`": subtitled_videos.BAND}
_COUNTS = ("Subtitles", "Exact text", "And both times", "Other cues", "CPU seconds")


def cues_in(path: Path) -> list[Subtitle]:
    """The cues of an SRT or VTT file, as FFmpeg decodes them. Markup comes back as ASS codes."""
    cues = []
    with path.open("rb") as file, av.open(file, "r") as container:
        for packet in container.demux():
            for event in container.streams.subtitles[0].decode(packet) if packet.size else ():
                assert packet.pts is not None and packet.duration is not None
                text = event.ass.decode().split(",", 8)[8].replace("\\N", "\n")  # type: ignore
                times = (packet.pts, packet.pts + packet.duration)
                cues.append(Subtitle(text, *(float(ticks * packet.time_base) for ticks in times)))
    return cues


def count(truth: list[Subtitle], cues: list[Subtitle]) -> tuple[int, int, int, list[Subtitle]]:
    """How many have their text, and their times too; the cues that are none's; and the misses."""
    with_text, misses, left = 0, [], list(cues)
    for one in truth:
        same = [cue for cue in left if cue.text == one.text and _overlap(cue, one)]
        if same:
            with_text += 1
            left.remove(min(same, key=lambda cue: _error_s(cue, one)))
        if not any(_error_s(cue, one) <= TOLERANCE_S for cue in same):
            misses.append(one)
    return with_text, len(truth) - len(misses), len(left), misses


def _overlap(one: Subtitle, other: Subtitle) -> bool:
    return one.start_s < other.end_s and other.start_s < one.end_s


def _error_s(one: Subtitle, other: Subtitle) -> float:
    return round(max(abs(one.start_s - other.start_s), abs(one.end_s - other.end_s)), 3)


def measure(footage: list[Path], seeds: range, length: int, folder: Path) -> None:
    totals = {name: collections.Counter[str]() for name in _REGIONS}
    for turn, seed in enumerate(seeds):
        # The styles shift at each round, so that no clip always gets the same one.
        style = list(STYLES)[(turn + turn // len(footage)) % len(STYLES)]
        clip = footage[turn % len(footage)]
        truth = subtitled_videos.script(seed, length, STYLES[style])
        path = folder / f"{seed}-{length}-{style}-{clip.stem}.mp4"
        if not path.exists():
            subtitled_videos.render(folder / "partial.mp4", clip, truth, STYLES[style])
            (folder / "partial.mp4").rename(path)
        for name, region in _REGIONS.items():
            started = time.process_time()
            srt, vtt = path.with_suffix(".srt"), path.with_suffix(".vtt")
            api.read(path, srt, region=region)
            seconds = time.process_time() - started
            api.read(path, vtt, region=region)
            cues = cues_in(srt)
            if _plain(cues) != _plain(cues_in(vtt)):
                raise SystemExit(f"FFmpeg reads other cues from {vtt} than from {srt}.")
            *counts, misses = count(truth, cues)
            totals[name].update(
                dict(zip(_COUNTS, (len(truth), *counts, round(seconds)), strict=True))
            )
            print(f"{path.name}, {name}: {counts[1]} of {len(truth)}", flush=True)
            for miss in misses:
                print(f"  {miss} came as {[cue for cue in cues if _overlap(cue, miss)]}")
    print(f"\n| | {' | '.join(_COUNTS)} | Right |\n{'|---' * (len(_COUNTS) + 2)}|")
    for name, total in totals.items():
        cells = " | ".join(str(total[column]) for column in _COUNTS)
        print(f"| {name} | {cells} | {total['And both times'] / total['Subtitles']:.1%} |")


def _plain(cues: list[Subtitle]) -> list[tuple[str, float, float]]:
    """Less the marks with which each format guards a sign from being markup."""
    return [(re.sub(r"[\\\u2060]", "", cue.text), cue.start_s, cue.end_s) for cue in cues]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--footage", required=True, help="a folder of videos with no subtitles")
    parser.add_argument("--videos", type=int, default=12, help="how many to render")
    parser.add_argument("--subtitles", type=int, default=8, help="how many in each video")
    parser.add_argument("--first_seed", type=int, default=FIRST_SEED)
    parser.add_argument("--keep", help="a folder for the rendered videos, to see or use them again")
    arguments = parser.parse_args()
    footage = list(video.find_videos(arguments.footage).values())
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.videos)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(arguments.keep or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        measure(footage, seeds, arguments.subtitles, folder)


if __name__ == "__main__":
    main()
