"""Whisper on real recordings: its errors, speed and memory, and what `search` makes of it.

python -m benchmarks.speech errors|speed|memory --recordings=DIR [--whisper=NAME]

DIR has videos with people's subtitles beside them, or is a part of LibriSpeech.
"""

import argparse
import itertools
import json
import resource
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from rapidfuzz.distance import Levenshtein

from videotext.engine import runtime
from videotext.io import files, video
from videotext.io.video.sound import RATE, Sound
from videotext.pretrained import hub
from vitevqa_jax.reading.channels import Channels
from vitevqa_jax.search.hits import hits_said
from vitevqa_jax.search.matching import Phrase
from vitevqa_jax.speech import listening, reader, windowing
from vitevqa_jax.speech.transcripts import NOWHERE

Said = list[tuple[float, str]]
"""A person's transcript: when each cue starts, and its text."""


def samples_of(path: Path) -> np.ndarray:
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(str(path)) as container:
        frames = (one for frame in container.decode(audio=0) for one in resampler.resample(frame))
        return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def write_video(path: Path, sounds: Iterable[np.ndarray], codec: str = "pcm_s16le") -> Path:
    """These sounds in turn, over black frames."""
    with av.open(str(path), "w") as container:
        pictures = container.add_stream("libx264", 1, width=64, height=48)
        stream: Any = container.add_stream(codec, RATE, layout="mono")
        black, played, shown = np.zeros((48, 64, 3), np.uint8), 0, 0
        for part in (one[at : at + RATE] for one in sounds for at in range(0, len(one), RATE)):
            if played >= shown * RATE:
                container.mux(pictures.encode(av.VideoFrame.from_ndarray(black, "rgb24")))
                shown += 1
            frame = av.AudioFrame.from_ndarray(part[None].astype(np.float32), "flt", "mono")
            frame.rate, frame.pts, played = RATE, played, played + len(part)
            container.mux(stream.encode(frame))
        container.mux([*pictures.encode(), *stream.encode()])
    return path


def recordings(folder: Path, scratch: Path) -> Iterator[tuple[Path, Said]]:
    """Of LibriSpeech, each speaker's first five utterances, all joined into one video."""
    rows = (row for one in folder.rglob("*.trans.txt") for row in one.read_text().splitlines())
    if texts := dict(row.split(maxsplit=1) for row in rows):
        speakers = itertools.groupby(sorted(folder.rglob("*.flac")), lambda x: x.stem.split("-")[0])
        paths = [path for _, some in speakers for path in itertools.islice(some, 5)]
        sounds = list(map(samples_of, paths))
        starts = np.cumsum([0, *map(len, sounds[:-1])]) / RATE
        said = [(start, texts[path.stem]) for start, path in zip(starts, paths, strict=True)]
        yield write_video(scratch / "joined.mkv", sounds), said
        return
    for path in video.find_videos(folder).values():
        [track] = Channels("track", "en").transcripts(path)
        yield path, [(line.start_s, line.text) for line in track.lines]


def errors(found: Iterable[tuple[Path, Said]], model: str) -> dict[str, Any]:
    """Words are compared as in Whisper's paper. Each cue's first four words are searched for."""
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    normal = EnglishTextNormalizer(files.read_json(hub.model_file(model, "normalizer.json")))
    wrong, words, seconds, misses = 0, 0, 0.0, []
    for path, said in found:
        heard = reader.speech_of(path, model)
        right = normal(" ".join(text for _, text in said)).split()
        wrong += Levenshtein.distance(right, normal(" ".join(x.text for x in heard.lines)).split())
        words, seconds = words + len(right), seconds + video.probe(path).duration_s
        for start_s, text in said:
            if len(phrase := text.split()[:4]) == 4:
                hits = hits_said("", heard, Phrase(" ".join(phrase)), NOWHERE)
                misses.append(min((abs(hit.time_s - start_s) for hit in hits), default=np.inf))
    off = np.array(misses)[np.isfinite(misses)]
    return {
        "seconds": seconds,
        "words": words,
        "word_error_rate": wrong / words,
        "phrases": len(misses),
        "found": len(off),
        "within_2_s": int((off <= 2).sum()),
        "median_and_most_s": np.percentile(off, [50, 100]).tolist(),
    }


def speed(found: Iterable[tuple[Path, Said]], model: str) -> dict[str, Any]:
    """CPU seconds from samples to tokens, for one batch. Ours has compiled before it is timed."""
    import torch
    import transformers

    windows = (window for path, _ in found for window in windowing.windows(Sound(path)))
    batch = [
        np.concatenate([piece.samples for piece in window])
        for window in itertools.islice(windows, listening.BATCH)
    ]
    whisper = listening.recogniser(model)
    whisper([one[: RATE // 2] for one in batch])
    start = time.process_time()
    ours = whisper(batch)
    result: dict[str, Any] = {"windows": len(batch), "ours_s": time.process_time() - start}
    result["tokens"] = sum(len(heard.tokens) for heard in ours)
    peer = transformers.WhisperForConditionalGeneration.from_pretrained(model, dtype=torch.float32)
    extract = transformers.WhisperFeatureExtractor.from_pretrained(model)
    start = time.process_time()
    inputs = extract(batch, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True)
    with torch.inference_mode():
        rows = peer.generate(**inputs, task="transcribe")
    result["transformers_s"] = time.process_time() - start
    tokens = [row[row < peer.config.eos_token_id].tolist() for row in rows]
    return result | {"same_windows": sum(a.tokens == b for a, b in zip(ours, tokens, strict=True))}


def memory(found: Iterable[tuple[Path, Said]], model: str) -> dict[str, Any]:
    """The process's peak after 4 minutes of speech, and then after 40."""
    sound, peaks = np.concatenate([samples_of(path) for path, _ in found]), {}
    with tempfile.TemporaryDirectory() as scratch:
        for times in (1, 10):
            path = write_video(Path(scratch, "long.mkv"), [np.resize(sound, 240 * RATE)] * times)
            listening.transcribe(path, model)
            peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            peaks[f"peak_mb_at_{4 * times}_minutes"] = peak_kib // 1024
    return peaks


def main() -> None:
    measures = {"errors": errors, "speed": speed, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--recordings", type=Path, required=True)
    parser.add_argument("--whisper", default=reader.WHISPER)
    flags = parser.parse_args()
    runtime.configure()
    with tempfile.TemporaryDirectory() as scratch:
        found = recordings(flags.recordings, Path(scratch))
        print(json.dumps(measures[flags.measure](found, flags.whisper), indent=2))


if __name__ == "__main__":
    main()
