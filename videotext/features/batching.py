"""The features of many videos, in batches that span them, so that short ones keep a device busy."""

import collections
import contextlib
import dataclasses
import itertools
import math
import os
from collections.abc import Generator, Iterator, Mapping
from concurrent import futures
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from videotext.errors import InputError
from videotext.features import windows
from videotext.features.backbone import Backbone, BackboneError, Features
from videotext.io.video import is_picture

Result = tuple[str, Features | InputError]

_MAX_THREADS = 8

Piece = windows.Clip | InputError | None


@dataclasses.dataclass
class _Video:
    before: windows.Clip | None = None
    distinct: int = 0
    shown: list[int] = dataclasses.field(default_factory=list)  # each step's place in `vectors`
    vectors: list[np.ndarray] = dataclasses.field(default_factory=list)
    fault: InputError | None = None

    def is_new(self, clip: windows.Clip) -> bool:
        """Adds a step. One that equals the last is not encoded again."""
        is_new = self.before is None or not np.array_equal(clip, self.before)
        self.before, self.distinct = clip, self.distinct + is_new
        self.shown.append(self.distinct - 1)
        return is_new


@dataclasses.dataclass
class _Batch:
    clips: list[windows.Clip] = dataclasses.field(default_factory=list)
    owners: list[_Video] = dataclasses.field(default_factory=list)
    ended: dict[str, _Video] = dataclasses.field(default_factory=dict)  # no later batch has theirs
    vectors: ArrayLike = ()


def features_of(
    backbone: Backbone, videos: Mapping[str, Path], max_steps: int | None = None
) -> Iterator[Result]:
    """Each key with its video's features, or with why it has none, as they are finished."""
    if type(backbone).features is not Backbone.features:
        yield from _one_by_one(backbone, videos, max_steps)
        return
    running = _Batch()
    with contextlib.closing(_batches(backbone, videos, max_steps)) as batches:
        for batch in batches:
            _start(backbone, batch)  # first, so that the device works while the caller writes
            yield from _finish(backbone, running, videos)
            running = batch
    yield from _finish(backbone, running, videos)


def _batches(
    backbone: Backbone, videos: Mapping[str, Path], max_steps: int | None
) -> Generator[_Batch, None, None]:
    size, batch = backbone.clips_at_once, _Batch()
    begun: dict[str, _Video] = {}
    pieces = clips_of(videos, backbone.framing, max_steps, ahead=2 * size)
    with contextlib.closing(pieces):
        for key, piece in pieces:
            video = begun.setdefault(key, _Video())
            if not isinstance(piece, np.ndarray):
                video.fault = video.fault or piece
                batch.ended[key] = begun.pop(key)
            elif video.is_new(piece):
                if len(batch.clips) == size:
                    yield batch
                    batch = _Batch()
                batch.clips.append(piece)
                batch.owners.append(video)
    yield batch


def _start(backbone: Backbone, batch: _Batch) -> None:
    try:
        batch.vectors = backbone.encode_batch(batch.clips) if batch.clips else ()
    except BackboneError:
        raise
    except InputError as fault:
        for video in batch.owners:
            video.fault = fault
        batch.owners.clear()


def _finish(backbone: Backbone, batch: _Batch, videos: Mapping[str, Path]) -> Iterator[Result]:
    for video, vector in zip(batch.owners, np.asarray(batch.vectors, np.float32), strict=True):
        video.vectors.append(vector)
    for key, video in batch.ended.items():
        steps = [] if video.fault else [video.vectors[place] for place in video.shown]
        try:
            yield key, video.fault or backbone.checked(steps, videos[key])
        except InputError as fault:
            yield key, fault


def _one_by_one(
    backbone: Backbone, videos: Mapping[str, Path], max_steps: int | None
) -> Iterator[Result]:
    """For a subclass that reads videos in a way of its own."""
    for key, path in videos.items():
        try:
            yield key, backbone.features(path, max_steps)
        except BackboneError:
            raise
        except InputError as fault:
            yield key, fault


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
        count = 2 if is_picture(videos[key]) else clips  # a picture's end comes with it
        turns.append(
            (key, pieces, clips, pool.submit(lambda: list(itertools.islice(pieces, count))))
        )

    try:
        while waiting or turns:
            while waiting and room >= (clips := 1 if is_picture(videos[waiting[0]]) else share):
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
