"""Has Whisper write down a video's speech, a few windows at a time, and breaks it into lines."""

import collections
import dataclasses
import functools
import itertools
import logging
import re
import statistics
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tokenizers.decoders import DecodeStream

from videotext.errors import InputError
from videotext.io.video.sound import PIECE_S, Sound
from vitevqa_jax.ocr import Track
from vitevqa_jax.speech import windowing
from vitevqa_jax.speech.transcripts import Transcript, line
from vitevqa_jax.speech.windowing import Piece

if TYPE_CHECKING:
    from videotext.pretrained.whisper.decoding import Heard, Recogniser

_log = logging.getLogger(__name__)

BATCH = 8
# The authors' thresholds, for a text that repeats itself and for a window with no speech.
_LOOPING, _NO_SPEECH, _DOUBTFUL = 2.4, 0.6, -1.0
# On music its chance of no speech stays low, but it gives a doubtful word or two.
_STRAY_TOKENS = 8
_SHORTEST_RETRY = int(4 / PIECE_S)
_WORD_MARGIN_S = 0.2  # A token's frame lies about this far within its word.
_LONGEST_S, _MOST_LETTERS, _PAUSE_S = 7.0, 84, 1.0  # of a line, as in subtitlers' guides
_SENTENCE_ENDS, _CLAUSE_ENDS = tuple(".?!…。？！؟।"), tuple(",;:、，")  # noqa: RUF001
_STARTS_A_WORD = re.compile("[ \u0e00-\u0eff\u1000-\u109f\u3040-\u9fff]")  # Some need no space.


@functools.lru_cache(1)
def recogniser(model: str) -> "Recogniser":
    """JAX starts, and the model is fetched, only once there is sound."""
    from videotext.engine import runtime
    from videotext.pretrained.whisper.decoding import Recogniser

    runtime.configure()
    try:
        return Recogniser(model)
    except InputError as error:
        raise InputError(f"{error} To go without speech, give --channel=screen.") from None


def transcribe(path: Path, model: str, language: str | None = None) -> Transcript:
    """Without a `language`, each window's is detected."""
    sound, lines, spoken = Sound(path), list[Track](), collections.Counter[str]()
    windows = windowing.windows(sound)
    while batch := list(itertools.islice(windows, BATCH)):
        _log.info("Listening to %s from %.0f s.", path.name, batch[0][0].time_s)
        if language and language not in (known := recogniser(model).languages):
            raise InputError(f"Whisper lacks --language={language}. It has {', '.join(known)}.")
        for window, heard in _heard(recogniser(model), batch, language):
            spoken[heard.language] += len(window)
            lines += lines_of(_words(recogniser(model), window, heard))
    ends = [*(one.start_s for one in lines[1:]), np.inf]
    lines = [
        dataclasses.replace(x, end_s=min(x.end_s, end)) for x, end in zip(lines, ends, strict=False)
    ]
    commonest = max(spoken, key=spoken.__getitem__, default="und")
    return Transcript("speech", commonest, tuple(lines), damaged_s=sound.damaged_s)


def _heard(
    whisper: "Recogniser", windows: Sequence[list[Piece]], language: str | None
) -> Iterator[tuple[list[Piece], "Heard"]]:
    """A window on which Whisper repeats itself, or runs out of tokens, is tried again in halves."""
    samples = [np.concatenate([piece.samples for piece in window]) for window in windows]
    for window, heard in zip(windows, whisper(samples, language), strict=True):
        text = whisper.tokenizer.decode(heard.tokens).encode()
        is_stuck = not heard.is_whole or len(text) > _LOOPING * len(zlib.compress(text))
        is_doubtful = heard.log_chances.sum() < _DOUBTFUL * len(heard.tokens)
        is_silent = heard.no_speech > _NO_SPEECH and (is_doubtful or is_stuck)
        if is_silent or (is_doubtful and len(heard.tokens) <= _STRAY_TOKENS):
            continue
        if is_stuck and len(window) >= _SHORTEST_RETRY:
            cut = windowing.pause_in(window, 1 / 3, 2 / 3)
            yield from _heard(whisper, [window[:cut], window[cut:]], heard.language)
        elif text and not is_stuck:
            yield window, heard


def _words(whisper: "Recogniser", window: Sequence[Piece], heard: "Heard") -> list[Track]:
    """Each keeps the space before it, if it has one."""
    stream, groups = DecodeStream(), list[list[tuple[str, float, float]]]()
    for token, log_chance, at_s in zip(heard.tokens, heard.log_chances, heard.times_s, strict=True):
        if text := stream.step(whisper.tokenizer, token):  # A letter may take several tokens.
            if not groups or _STARTS_A_WORD.match(text):
                groups.append([])
            piece = window[min(int(at_s / PIECE_S), len(window) - 1)]
            groups[-1].append((text, float(np.exp(log_chance)), piece.time_s))
    words = []
    for group in groups:
        texts, chances, _ = zip(*group, strict=True)
        # A full stop is often heard only as the next sentence starts.
        times = [at_s for text, _, at_s in group if re.search(r"\w", text)] or [group[0][2]]
        start_s, end_s = max(0.0, times[0] - _WORD_MARGIN_S), times[-1] + _WORD_MARGIN_S
        words.append(line("".join(texts), statistics.fmean(chances), start_s, end_s))
    return words


def lines_of(words: Sequence[Track]) -> list[Track]:
    """Splits at sentences and pauses, and what is too long at a comma or a gap near its middle."""
    if not (text := "".join(word.text for word in words).strip()):
        return []
    start_s, end_s = words[0].start_s, words[-1].end_s

    def worth(at: int) -> float:
        before, gap_s = words[at - 1].text, words[at].start_s - words[at - 1].end_s
        if gap_s >= _PAUSE_S or before.endswith(_SENTENCE_ENDS):
            return 10 - abs(at / len(words) - 0.5)
        return 0.5 * before.endswith(_CLAUSE_ENDS) + gap_s - 2 * abs(at / len(words) - 0.5)

    is_long = len(text) > _MOST_LETTERS or end_s - start_s > _LONGEST_S
    if (cut := max(range(1, len(words)), key=worth, default=0)) and (is_long or worth(cut) > 9):
        return lines_of(words[:cut]) + lines_of(words[cut:])
    bare = [dataclasses.replace(word, text=word.text.strip()) for word in words]
    return [line(text, statistics.fmean(word.confidence for word in words), start_s, end_s, bare)]
