"""Streams a video's sound in short pieces, on the clock of its frames."""

import functools
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from jaxtyping import Float

from videotext.io.video import containers, packet_index

RATE, PIECE = 16_000, 512
PIECE_S = PIECE / RATE
_STRAY_PACKETS = 2  # A recording, or a trimmed clip, may start and stop within one.


def origin_s(path: Path) -> float:
    """The timestamp of the first frame, from which all times count."""
    with containers.open_video(path) as (container, stream):
        return next(containers.decode(container, stream, path)).time or 0.0


class Sound:
    """Yields the time and the samples of each piece, in mono. It skips what cannot be decoded."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.damaged_s: float | None = None
        """When it was first damaged, of what has been played."""

    def __iter__(self) -> Iterator[tuple[float, Float[np.ndarray, " piece"]]]:
        start_s, next_s, faults = origin_s(self._path), 0.0, []
        with containers.open_video(self._path) as (container, pictures):
            if not container.streams.audio:
                return
            stream = container.streams.best("audio")
            if not isinstance(stream, av.AudioStream) or not stream.codec_context:
                self.damaged_s = 0.0
                return
            clock = packet_index.Clock(container, pictures)
            clock.step_s = clock.tick(start_s)  # 0, since the pieces move the time on
            # A broadcast may change its rate or its channels midway.
            resampler = functools.lru_cache(1)(
                lambda *_: av.AudioResampler("flt", "mono", RATE, PIECE)
            )
            for packet in containers.packets(container, stream):
                try:
                    for frame in stream.decode(packet):
                        is_early = not clock.now_s and (frame.time or 0.0) < start_s
                        time_s = clock.tick(start_s if is_early else frame.time)
                        frame.pts, next_s = None, max(next_s, time_s - PIECE_S)
                        shape = frame.format.name, frame.layout.name, frame.rate
                        for piece in resampler(*shape).resample(frame):
                            yield next_s, np.nan_to_num(piece.to_ndarray()[0]).clip(-1, 1)
                            next_s += PIECE_S
                except av.FFmpegError:
                    faults.append(next_s)
                    self.damaged_s = faults[0] if len(faults) > _STRAY_PACKETS else None
