"""All of a video's text as lines, in time and reading order: what the text reader reads."""

import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfds_builders.m4_vitevqa.source import ocr
from tfds_builders.m4_vitevqa.storage import records


class Word(NamedTuple):
    """A track as it shows in one line. Frames and boxes are as in `records`."""

    text: str
    track: str
    frames: Sequence[int] = (0, 0)
    """The first and the last."""
    box: Sequence[float] = (0, 0, 0, 0)


Transcript = Sequence[Sequence[Word]]


def from_json(lines: Sequence[Sequence[Any]]) -> Transcript:
    return [[Word(*word) for word in line] for line in lines]


def of_tracks(tracks: Sequence[ocr.Track]) -> Transcript:
    """Reads the fewest frames that show every track, and of each the lines that hold a new one.

    So a line in which one word changes comes again whole, and a logo comes once.
    """
    words = [
        Word(one.best.text, one.best.track_id, (one.readings[0].number, one.readings[-1].number))
        for one in tracks
    ]
    unread, lines = set(range(len(words))), []
    while unread:
        frame = min(words[at].frames[1] for at in unread)
        shown = [at for at, word in enumerate(words) if word.frames[0] <= frame <= word.frames[1]]
        boxes = [_box_at(tracks[at], frame) for at in shown]
        for line in ocr.lines_of(boxes):
            if any(shown[at] in unread for at in line):
                lines.append([words[shown[at]]._replace(box=boxes[at]) for at in line])
        unread.difference_update(shown)
    return lines


def of_record(tracks: records.Tracks) -> Transcript:
    """For data that was prepared without transcripts, and so has only a video's first tracks."""
    columns = (tracks.ids, tracks.texts, tracks.first_frames.tolist(), tracks.last_frames.tolist())
    return of_tracks(
        [
            ocr.Track(tuple(ocr.Reading(frame, 0, track, text, box) for frame in frames))
            for box, track, text, *frames in zip(
                map(tuple, tracks.first_boxes.tolist()), *columns, strict=True
            )
        ]
    )


def _box_at(track: ocr.Track, frame: int) -> ocr.Box:
    seen = bisect.bisect_right(track.readings, frame, key=lambda reading: reading.number)
    return track.readings[seen - 1].box
