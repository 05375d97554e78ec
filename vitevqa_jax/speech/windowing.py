"""Drops the silence from a video's sound, and cuts the rest into Whisper's windows at pauses."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from videotext.io.video.sound import PIECE_S, Sound

_WINDOW = int(30 / PIECE_S)
_MARGIN = int(0.5 / PIECE_S)  # Whisper hears this much before and after a sound.
_BRIEFEST = int(0.2 / PIECE_S)  # Less is a click.
_PAUSE = int(0.3 / PIECE_S)
_AUDIBLE = 0.001  # 60 dB below full scale


class Piece(NamedTuple):
    time_s: float
    samples: Float[np.ndarray, " piece"]
    loudness: float  # the root mean square


def windows(sound: Iterable[tuple[float, Float[np.ndarray, " piece"]]]) -> Iterator[list[Piece]]:
    """Up to 30 seconds each, without long silences."""
    window = list[Piece]()
    pieces = (Piece(time_s, x, float(np.sqrt(np.mean(x**2)))) for time_s, x in sound)
    for piece in _near_a_sound(pieces):
        if len(window) == _WINDOW:
            cut = pause_in(window, 2 / 3, 1)
            yield window[:cut]
            window = window[cut:]
        window.append(piece)
    if any(piece.loudness >= _AUDIBLE for piece in window):
        yield window


def is_audible(path: Path) -> bool:
    return any(windows(Sound(path)))


def pause_in(window: Sequence[Piece], start: float, end: float) -> int:
    """The middle of the clearest pause between two fractions of a window."""
    first, last = int(start * len(window)), int(end * len(window))
    levels = np.convolve([x.loudness for x in window[first:last]], np.ones(_PAUSE), "valid")
    return first + int(levels.argmin()) + _PAUSE // 2


def _near_a_sound(pieces: Iterable[Piece]) -> Iterator[Piece]:
    waiting, run, owed = collections.deque[Piece](maxlen=_MARGIN + _BRIEFEST), 0, 0
    for piece in pieces:
        waiting.append(piece)
        run = run + 1 if piece.loudness >= _AUDIBLE else 0
        owed = _MARGIN if run >= _BRIEFEST or (run and owed > 0) else owed - 1
        if owed > 0:
            yield from waiting
            waiting.clear()
