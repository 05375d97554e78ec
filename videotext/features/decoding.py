"""Decodes several videos at once in threads, a bounded way ahead of their reader."""

import collections
import itertools
import math
import os
from collections.abc import Generator, Mapping
from concurrent import futures
from pathlib import Path

from videotext import video
from videotext.errors import InputError
from videotext.features import windows

_MAX_THREADS = 8

Piece = windows.Clip | InputError | None


def clips_of(
    videos: Mapping[str, Path], framing: windows.Framing, max_steps: int | None, ahead: int
) -> Generator[tuple[str, Piece], None, None]:
    """Yields each video's clips and then None, or its fault, with about `ahead` clips in hand.

    The videos take turns, in an order that does not depend on the threads' timing.
    """
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    share = math.ceil(ahead / threads)  # a video's, so that no more are open than there are threads
    waiting = collections.deque(videos)
    turns: collections.deque[tuple[str, Generator, int, futures.Future]] = collections.deque()
    pool, room = futures.ThreadPoolExecutor(threads, "decode"), share * threads

    def give_turn(key: str, pieces: Generator[Piece, None, None], clips: int) -> None:
        count = 2 if video.is_picture(videos[key]) else clips  # a picture's end comes with it
        turns.append(
            (key, pieces, clips, pool.submit(lambda: list(itertools.islice(pieces, count))))
        )

    try:
        while waiting or turns:
            while waiting and room >= (
                clips := 1 if video.is_picture(videos[waiting[0]]) else share
            ):
                key, room = waiting.popleft(), room - clips
                give_turn(key, _pieces(videos[key], framing, max_steps), clips)
            key, pieces, clips, turn = turns.popleft()
            decoded = turn.result()
            if decoded[-1] is None or isinstance(decoded[-1], InputError):
                room += clips
            else:
                give_turn(key, pieces, clips)
            yield from ((key, piece) for piece in decoded)
    finally:
        pool.shutdown(cancel_futures=True)
        for _, pieces, _, _ in turns:
            pieces.close()


def _pieces(
    path: Path, framing: windows.Framing, max_steps: int | None
) -> Generator[Piece, None, None]:
    fault = None
    try:
        yield from windows.clips(path, framing, max_steps)
    except InputError as error:
        fault = InputError(str(error))  # without the traceback, which holds decoded frames
    yield fault
