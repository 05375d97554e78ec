"""Decodes many videos in threads, into batches that span them, so that a device is kept busy."""

import collections
import enum
import itertools
import math
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent import futures
from pathlib import Path

import numpy as np

from videotext.errors import InputError
from videotext.features import windows
from videotext.io.video import is_picture

_MAX_THREADS = 8


class Mark(enum.Enum):
    SAME = "a clip that has not changed, and need not be encoded"
    END = "the end of a video"


Piece = windows.Clip | Mark | InputError  # A fault ends its video too.


def batches(pieces: Iterable[tuple[str, Piece]], size: int) -> Iterator[list[tuple[str, Piece]]]:
    """Runs of pieces that hold `size` clips each, but for the last."""
    batch: list[tuple[str, Piece]] = []
    clips = 0
    for key, piece in pieces:
        clips += isinstance(piece, np.ndarray)
        if clips > size:
            yield batch
            batch, clips = [], 1
        batch.append((key, piece))
    yield batch


def pieces_of(
    videos: Mapping[str, Path],
    framing: windows.Framing,
    max_steps: int | None,
    ahead: int,
    noise: int = 0,
) -> Generator[tuple[str, Piece], None, None]:
    """Yields each video's pieces with its key, and has about `ahead` clips in hand.

    The videos take turns, in an order that does not depend on the threads' timing. A clip is the
    same if no pixel is more than `noise` from the last clip that was given.
    """
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    share = math.ceil(ahead / threads)  # a video's, so that no more are open than there are threads
    waiting = collections.deque(videos)
    turns: collections.deque[tuple[str, Generator, int, futures.Future]] = collections.deque()
    pool, room = futures.ThreadPoolExecutor(threads, "decode"), share * threads

    def give_turn(key: str, pieces: Generator[Piece, None, None], clips: int) -> None:
        count = 2 if is_picture(videos[key]) else clips  # a picture's end comes with it
        turn = pool.submit(lambda: list(itertools.islice(pieces, count)))
        turns.append((key, pieces, clips, turn))

    try:
        while waiting or turns:
            while waiting and room >= (clips := 1 if is_picture(videos[waiting[0]]) else share):
                key, room = waiting.popleft(), room - clips
                give_turn(key, _pieces(videos[key], framing, max_steps, noise), clips)
            key, pieces, clips, turn = turns.popleft()
            decoded = turn.result()
            if decoded[-1] is Mark.END or isinstance(decoded[-1], InputError):
                room += clips
            else:
                give_turn(key, pieces, clips)
            yield from ((key, piece) for piece in decoded)
    finally:
        pool.shutdown(cancel_futures=True)


def _pieces(
    path: Path, framing: windows.Framing, max_steps: int | None, noise: int
) -> Generator[Piece, None, None]:
    before, last = None, None
    try:
        for clip in windows.clips(path, framing, max_steps):
            if before is not None and np.abs(clip - before).max() <= noise:
                yield Mark.SAME
            else:
                before = clip.astype(np.int16)
                yield clip
    except InputError as error:
        last = InputError(str(error))  # without the traceback, which holds decoded frames
    yield last or Mark.END
