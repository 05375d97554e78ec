"""From a sound track to timed lines. Whisper is a stand-in but for one test."""

from pathlib import Path

import av
import numpy as np
import pytest
import tokenizers

from benchmarks.speech import write_video
from tests.ask import made_up
from videotext import api
from videotext.errors import InputError
from videotext.io.video.sound import PIECE, PIECE_S, RATE, Sound
from videotext.pretrained.whisper.decoding import Heard
from vitevqa_jax.ocr import reader
from vitevqa_jax.speech import listening, windowing
from vitevqa_jax.speech.transcripts import line


def tone(seconds, loudness=0.5):
    return loudness * np.sin(np.arange(round(seconds * RATE)) / 6)


class Whisper:
    """Says its words evenly through a window, one byte a token, and is stuck on a long one."""

    languages = ("en",)
    stuck_s, no_speech, log_chance = 99, 0.0, 0.0

    def __init__(self, text):
        bytewise = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        letters = {letter: n for n, letter in enumerate(bytewise.alphabet())}
        self.tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
        self.tokenizer.pre_tokenizer = bytewise
        self.tokenizer.decoder = tokenizers.decoders.ByteLevel()
        self.text, self.calls = text, 0

    def __call__(self, windows, language):
        self.calls += 1
        for seconds in (len(window) / RATE for window in windows):
            ids = self.tokenizer.encode(self.text * (30 if seconds > self.stuck_s else 1)).ids
            times = np.linspace(0.6, seconds - 0.6, len(ids))
            yield Heard("en", self.no_speech, True, ids, np.full(len(ids), self.log_chance), times)


@pytest.fixture
def whisper(monkeypatch):
    model = Whisper(" Mind the gap.")
    monkeypatch.setattr(listening, "recogniser", lambda name: model)
    monkeypatch.setattr(reader, "read_video", lambda *_: made_up.reading([("Exit", 0, 1)]))
    return model


def moved(source, target, sound_s=0.0, all_s=0.0, spoil=()):
    """A copy whose sound starts later, or has noise in place of some packets."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for packet in filter(lambda one: one.size, old.demux()):
            is_sound = packet.stream.type == "audio"
            if is_sound and spoil and spoil[0] < packet.pts * packet.time_base < spoil[1]:
                packet.update(b"\x21\xff" * (packet.size // 2) + b"\xff" * (packet.size % 2))
            later = round((all_s + sound_s * is_sound) / packet.time_base)
            packet.pts, packet.dts = (
                packet.pts + later,
                None if packet.dts is None else packet.dts + later,
            )
            packet.stream = streams[packet.stream.index]
            new.mux(packet)
    return Path(target)


@pytest.mark.parametrize(
    ("name", "sound_s", "all_s"), [("a.mkv", 2, 0), ("a.mkv", 1, 50), ("a.mp4", 0, 0)]
)
def test_sound_is_on_the_clock_of_the_frames(name, sound_s, all_s):
    source = write_video(Path(f"source.{name}"), [tone(1.5, 0), tone(0.5)], "aac")
    path = moved(source, name, sound_s, all_s)
    first_s = next(time_s for time_s, samples in Sound(path) if samples.max() > 0.2)
    assert first_s == pytest.approx(1.5 + sound_s, abs=0.12)


def test_joined_recordings_run_on():
    part = write_video(Path("part.ts"), [tone(2, 0), tone(1)], "mp2").read_bytes()
    Path("both.ts").write_bytes(2 * part)
    loud = [time_s for time_s, samples in Sound(Path("both.ts")) if samples.max() > 0.2]
    assert (loud[0], loud[-1]) == pytest.approx((2, 6), abs=0.2)


@pytest.mark.parametrize("seed", range(8))
def test_windows_hold_all_the_voice_once_and_no_long_silence(seed):
    rng = np.random.default_rng(seed)
    levels = np.concatenate([[n % 2] * rng.integers(7, 300) for n in range(30)])
    windows = list(windowing.windows((at, np.full(1, x)) for at, x in enumerate(levels)))
    kept, loud = [piece.time_s for window in windows for piece in window], np.flatnonzero(levels)
    assert kept == sorted(set(kept)) and set(loud) <= set(kept)
    assert max(map(len, windows)) * PIECE <= 30 * RATE
    assert max(np.abs(loud - at).min() for at in kept) * PIECE_S <= 0.5


def test_speech_is_written_found_and_heard_once(whisper):
    write_video(Path("a.mkv"), [tone(5, 0), tone(2), tone(1, 0)])
    assert api.read("a.mkv", "a.srt", channel="speech") == "Wrote 1 caption(s) to a.srt."
    assert "00:00:05,0" in (text := Path("a.srt").read_text()) and "\nMind the gap.\n" in text
    [hit] = api.search(".", "gaps")
    assert (hit["channel"], hit["text"], hit["box"]) == ("speech", "Mind the gap.", [0, 0, 64, 48])
    assert hit["time_s"] == hit["start_s"] == pytest.approx(6.3, abs=0.2) and whisper.calls == 1
    with pytest.raises(InputError, match="Whisper lacks --language=xx"):
        api.read("a.mkv", channel="speech", language="xx")


def test_letters_of_several_tokens_and_words_without_spaces_are_whole(whisper):
    whisper.text = "出口在左边。 Café"
    lines = api.read(write_video(Path("a.mkv"), [tone(3)]), channel="speech")["lines"]
    assert [[word["text"] for word in one["words"]] for one in lines] == [
        [*"出口在左", "边。"],
        ["Café"],
    ]
    assert [one["text"] for one in lines] == ["出口在左边。", "Café"]


@pytest.mark.parametrize(("stuck_s", "count"), [(5, 2), (0, 0)])
def test_a_window_that_loops_is_halved_and_a_loop_is_never_written(whisper, stuck_s, count):
    whisper.stuck_s = stuck_s
    path = write_video(Path("a.mkv"), [tone(4), tone(0.4, 0), tone(4)])
    assert [one.text for one in listening.transcribe(path, "").lines] == ["Mind the gap."] * count


def test_a_long_sentence_breaks_at_its_comma_and_any_at_a_pause():
    text = (
        "When the lights go down over the old harbour, the boats come in one after another now then"
    )
    starts = [0.3 * n + 2 * (word == "then") for n, word in enumerate(text.split())]
    words = [line(f" {x}", 1, at, at + 0.3) for x, at in zip(text.split(), starts, strict=True)]
    assert [one.text.split()[-1] for one in listening.lines_of(words)] == [
        "harbour,",
        "now",
        "then",
    ]


def test_damaged_sound_costs_only_itself(whisper, caplog):
    source = write_video(Path("source.mp4"), [tone(2), tone(3, 0)], "aac")
    path = moved(source, "a.mp4", spoil=(3, 4))
    assert [hit["channel"] for hit in api.search(path, "exit")] == ["screen"]
    assert "a.mp4 has sound that cannot be decoded, from 3.0" in caplog.text
    assert [hit["channel"] for hit in api.search(path, "gap")] == ["speech"]
    with pytest.raises(InputError, match="cannot be decoded"):
        api.read(path, "a.srt", channel="speech")


def test_an_empty_screen_names_the_speech_without_hearing_it(whisper, monkeypatch):
    monkeypatch.setattr(reader, "read_video", lambda *_: made_up.reading([]))
    said = api.read(write_video(Path("a.mkv"), [tone(1)]), "a.srt")
    assert said.endswith("give --channel=speech.") and not whisper.calls


@pytest.mark.parametrize(
    ("text", "no_speech", "log_chance", "count"),
    [
        (" Music", 0, -2, 0),
        (" Yes.", 0, -0.2, 1),
        (" A long mumble", 0, -2, 1),
        (" A long mumble", 0.9, -2, 0),
    ],
)
def test_a_few_doubtful_words_are_taken_for_music(whisper, text, no_speech, log_chance, count):
    whisper.text, whisper.no_speech, whisper.log_chance = text, no_speech, log_chance
    assert len(listening.transcribe(write_video(Path("a.mkv"), [tone(3)]), "").lines) == count


def test_a_loop_on_what_is_no_speech_is_not_tried_again(whisper):
    whisper.stuck_s, whisper.no_speech = 5, 0.9
    assert not listening.transcribe(write_video(Path("a.mkv"), [tone(8)]), "").lines


def test_silence_and_no_sound_give_nothing_and_load_no_model(monkeypatch):
    monkeypatch.setattr(listening, "recogniser", None)
    for path in write_video(Path("a.mkv"), [tone(3, 0.0005)]), made_up.write_video("b.mp4", 1):
        assert api.read(path, "out.srt", channel="speech").startswith("No speech was found")


@pytest.mark.slow
@pytest.mark.long
def test_the_real_whisper_says_nothing_for_noise_or_chords(optimised):
    steps = np.arange(3 * RATE)
    chords = [sum(np.sin(steps / n) for n in (k, 1.25 * k, 1.5 * k)) / 5 for k in (4, 6, 5)]
    for name, sound in (("a", chords), ("b", [np.random.default_rng(0).normal(0, 0.1, 8 * RATE)])):
        assert not api.read(write_video(Path(f"{name}.mkv"), sound), channel="speech")["lines"]
