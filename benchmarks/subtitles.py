"""How many burnt-in subtitles `read` gives back in an SRT file, with their exact text and times.

python -m benchmarks.subtitles --footage=DIR     each style and motion over the videos in DIR
"""

import argparse
import collections
import dataclasses
import functools
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import av

from benchmarks import subtitle_motions, subtitled_videos
from benchmarks.subtitle_motions import Show
from benchmarks.subtitled_videos import STYLES, Page, Style, Subtitle
from videotext import api
from videotext.io import video

FIRST_SEED = 400  # The thresholds were chosen on lower ones.

_AT_REST = "at_rest"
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


def count(
    truth: list[Subtitle], cues: list[Subtitle], tolerance_s: float = 0.2
) -> tuple[int, int, int, list[Subtitle]]:
    """How many have their text, and their times too; the cues that are none's; and the misses."""
    with_text, misses, left = 0, [], list(cues)
    for one in truth:
        same = [cue for cue in left if cue.text == one.text and _overlap(cue, one)]
        if same:
            with_text += 1
            left.remove(min(same, key=lambda cue: _error_s(cue, one)))
        if not any(_error_s(cue, one) <= tolerance_s for cue in same):
            misses.append(one)
    return with_text, len(truth) - len(misses), len(left), misses


def _overlap(one: Subtitle, other: Subtitle) -> bool:
    return one.start_s < other.end_s and other.start_s < one.end_s


def _error_s(one: Subtitle, other: Subtitle) -> float:
    return round(max(abs(one.start_s - other.start_s), abs(one.end_s - other.end_s)), 3)


def score(show: Show, cues: list[Subtitle]) -> tuple[int, int, int, list[Subtitle]]:
    if show.by_line:
        cues = [dataclasses.replace(c, text=line) for c in cues for line in c.text.splitlines()]
    return count(show.subtitles, cues, show.tolerance_s)


def videos(
    footage: list[Path], seeds: range, length: int, japanese_font: str | None
) -> Iterator[tuple[str, int, Path, Style, Show]]:
    """Each one's kind, seed, footage, style and show. Each motion has one video to six at rest."""
    motions = subtitle_motions.MOTIONS | (subtitle_motions.IN_JAPANESE if japanese_font else {})
    kinds = [_AT_REST] * len(seeds) + [*motions] * -(-len(seeds) // 6)
    for turn, kind in enumerate(kinds):
        # The styles shift at each round, so that no clip always gets the same one.
        style = list(STYLES.values())[(turn + turn // len(footage)) % len(STYLES)]
        seed, clip = seeds.start + turn, footage[turn % len(footage)]
        if japanese_font and kind in subtitle_motions.IN_JAPANESE:
            style = Style(japanese_font, style.size + 0.01, style.ink, outline=True)
        page = Page(clip, style)
        if kind == _AT_REST:
            truth = subtitled_videos.script(seed, length, style)
            show = Show(truth, functools.partial(subtitled_videos.at_rest, truth, page))
        else:
            show = motions[kind](seed, length // 2 if kind == "ticker" else length, style, page)
        yield kind, seed, clip, style, show


def measure(
    shows: Iterable[tuple[str, int, Path, Style, Show]], folder: Path, in_band: bool
) -> None:
    totals = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for kind, seed, clip, style, show in shows:
        path = folder / f"{seed}-{len(show.subtitles)}-{kind}-{clip.stem}.mp4"
        if not path.exists():
            partial = folder / "partial.mp4"
            subtitled_videos.render(partial, clip, show.subtitles, style, show.pieces)
            partial.rename(path)
        for region in (None, subtitled_videos.BAND) if in_band and kind == _AT_REST else (None,):
            started = time.process_time()
            srt, vtt = path.with_suffix(".srt"), path.with_suffix(".vtt")
            api.read(path, srt, language="en", region=region)  # One advert is in Russian.
            seconds = time.process_time() - started
            api.read(path, vtt, language="en", region=region)
            cues = cues_in(srt)
            if _plain(cues) != _plain(cues_in(vtt)):
                raise SystemExit(f"FFmpeg reads other cues from {vtt} than from {srt}.")
            *counts, misses = score(show, cues)
            row = dict(zip(_COUNTS, (len(show.subtitles), *counts, round(seconds)), strict=True))
            for name in (f"{kind}, with `--region`",) if region else ("All", kind):
                totals[name].update(row)
            print(f"{path.name}, {region}: {counts[1]} of {len(show.subtitles)}", flush=True)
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
    parser.add_argument("--videos", type=int, default=6, help="how many have subtitles at rest")
    parser.add_argument("--subtitles", type=int, default=6, help="how many in each video")
    parser.add_argument("--first_seed", type=int, default=FIRST_SEED)
    parser.add_argument("--japanese_font", help="a font file, to add Japanese rows and columns")
    parser.add_argument("--region", action="store_true", help="also read only the subtitles' band")
    parser.add_argument("--keep", help="a folder for the rendered videos, to see or use them again")
    arguments = parser.parse_args()
    footage = list(video.find_videos(arguments.footage).values())
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.videos)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(arguments.keep or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        shows = videos(footage, seeds, arguments.subtitles, arguments.japanese_font)
        measure(shows, folder, arguments.region)


if __name__ == "__main__":
    main()
