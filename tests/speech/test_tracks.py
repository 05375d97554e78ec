"""Subtitles in a video and beside it, as `read`, `search` and `ask` use them."""

import json
import os
import shutil
import time
from pathlib import Path
from unittest import mock

import av
import pytest

from tests.ask import made_up
from videotext import api, cli
from videotext.errors import InputError
from videotext.io import video
from vitevqa_jax.ask.zero_shot import model
from vitevqa_jax.ocr import tracking
from vitevqa_jax.speech import listening
from vitevqa_jax.speech.transcripts import Transcript, line

CUES = [(1.0, 2.5, "The café opens\nat 7"), (3.0, 4.0, "Tom & Ann run it")]
SRT = "1\n00:00:01,000 --> 00:00:02,500\nThe <i>café</i> opens\nat 7\n\n"
SRT += "2\n00:00:03,000 --> 00:00:04,000\n{\\an8}Tom & Ann run it\n"
VTT = "WEBVTT\n\nNOTE not said\n\nSTYLE\n::cue { color: red }\n\nfirst\n"
VTT += "00:01.000 --> 00:02.500 align:start\n<v Ann>The café<00:01.500><c> opens</c>\nat 7\n\n"
VTT += "NOTE nor this\n\nsecond\n00:03.000 --> 00:04.000\nTom &amp; Ann run it\n"
ASS = "[Script Info]\nScriptType: v4.00+\n\n[Events]\n"
ASS += "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
ASS += "Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,Tom & Ann run it\n"
ASS += "Dialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,The {\\i1}café{\\i0} opens\\Nat 7\n"


@pytest.fixture(autouse=True)
def heard(own_folder, monkeypatch):
    made_up.write_video("a.mp4", 5, (64, 48))
    monkeypatch.setattr(tracking, "scan", lambda *_: made_up.reading([("Exit", 0, 1, 4, 4, 8)], 5))
    speech = Transcript("speech", "en", (line("Hello there", 1, 0, 1),))
    monkeypatch.setattr(listening, "transcribe", heard := mock.Mock(return_value=speech))
    return heard


def cues(path="a.mp4", **flags):
    lines = api.read(path, channel="track", **flags)["lines"]
    return [(one["start_s"], one["end_s"], one["text"]) for one in lines]


def channels(text, **flags):
    return [hit["channel"] for hit in api.search("a.mp4", text, **flags)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.srt", SRT.encode()),
        ("a.en.SRT", SRT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.English.srt", SRT.encode("utf-16")),
        ("a.pt-BR.vtt", VTT.encode()),
        ("a.vtt", VTT.replace("\n", "\r").replace("é", "&#233;").encode()),
        ("a.srt", SRT.replace("at 7", "at 7\0").encode()),
        ("a.ass", ASS.encode()),
    ],
)
def test_a_file_beside_the_video_is_read_without_its_markup(name, content):
    Path(name).write_bytes(content)
    assert cues() == CUES


def test_a_containers_tracks_go_by_their_language():
    sources = {"eng": SRT, "ger": SRT.replace("opens", "öffnet")}
    for name, text in sources.items():
        Path(f"{name}.srt").write_text(text, "utf-8")
    with av.open("b.mkv", "w") as new:
        olds = [av.open(name) for name in ("a.mp4", "eng.srt", "ger.srt")]
        streams = [new.add_stream_from_template(old.streams[0]) for old in olds]
        streams[1].metadata["language"], streams[2].metadata["language"] = sources
        for old, stream in zip(olds, streams, strict=True):
            for packet in filter(lambda one: one.size, old.demux()):
                packet.stream = stream
                new.mux(packet)
    with pytest.raises(InputError, match=r"in en, de\. Give one of these as --language"):
        cues("b.mkv")
    assert cues("b.mkv", language="en") == CUES and "öffnet" in cues("b.mkv", language="de")[0][2]
    assert [hit["start_s"] for hit in api.search("b.mkv", "offnet at")] == [1]


def test_rolled_up_rows_come_once():
    rows = [(0, 2, " \nwe start"), (2, 2.01, "we start\n "), (2.01, 4, "we start\nwith maps")]
    rows += [(4, 5, "with maps\nno"), (7, 8, "no")]
    blocks = (f"00:{start:06.3f} --> 00:{end:06.3f}\n{text}\n\n" for start, end, text in rows)
    Path("a.vtt").write_text("WEBVTT\n\n" + "".join(blocks))
    assert cues() == [(0, 2.01, "we start"), (2.01, 4, "with maps"), (4, 5, "no"), (7, 8, "no")]


def test_a_track_spares_whisper_unless_speech_is_asked_for(heard):
    Path("a.srt").write_text(SRT, "utf-8")
    [hit] = api.search("a.mp4", "opening at 7 Tom", report="found.html")
    assert (hit["channel"], hit["start_s"], hit["end_s"]) == ("track", 1, 4)
    assert channels("exit") == ["screen"] and not channels("hello") and not heard.called
    assert channels("hello", channel="speech,track") == ["speech"]
    assert not channels("exit", channel=["track"]) and not channels("cafe", channel="screen")


@pytest.mark.parametrize("name", ["a.en.forced.srt", "a.b.srt", "a.2.srt", "ab.srt"])
def test_a_forced_track_or_another_videos_spares_nothing(name):
    Path(name).write_text(SRT, "utf-8")
    shutil.copy("a.mp4", "a.b.mp4")
    assert channels("hello") == ["speech"] and channels("cafe") == ["track"] * ("forced" in name)


@pytest.mark.parametrize("channel", ["screen", "speech"])
def test_what_read_wrote_is_no_track_even_without_its_record(channel):
    api.read("a.mp4", "a.srt", channel=channel)
    assert cues() == []
    shutil.rmtree(".videotext")
    assert cues() == [] and channels("hello") == ["speech"]


@pytest.mark.parametrize(
    "content", [SRT.encode("cp1252"), b"my notes", VTT.replace("at 7", "\nat 7").encode()]
)
def test_a_bad_file_is_refused_and_by_default_speech_takes_its_place(content, caplog):
    Path("a.srt").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.srt is not whole"):
        cues()
    assert channels("hello") == ["speech"] and "a.srt is not whole" in caplog.text


def test_an_empty_screen_names_the_track_and_a_table_has_no_box(monkeypatch, capsys):
    monkeypatch.setattr(tracking, "scan", lambda *_: made_up.reading([]))
    Path("a.srt").write_text(SRT, "utf-8")
    assert api.read("a.mp4", "out.txt").endswith("give --channel=track.")
    cli.main(["read", "--videos=.", "--output=out", "--format=csv", "--channel=track"])
    assert '3.0,4.0,"Tom & Ann run it","caption","",""' in Path("out/a.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"video": "a.mp4", "channel": "sound"}, "is unknown"),
        ({"video": "a.mp4", "channel": "screen,track"}, "one --channel at a time"),
        ({"video": "a.mp4", "channel": "track", "region": (0, 0, 1, 1)}, "part of the screen"),
        ({"video": "a.mp4", "whisper": "openai/whisper-tiny"}, "--channel=speech"),
        ({"videos": ".", "output": "out", "channel": "speech"}, "give a --format"),
    ],
)
def test_wrong_flags_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        api.read(**flags)


def test_a_second_search_opens_no_video_until_it_changes(monkeypatch):
    time.sleep(0.03)
    before = api.search(".", "hello", region=(0, 0, 1, 0.5))
    with monkeypatch.context() as patch:
        for module, name in ((av, "open"), (video, "content_hash")):
            patch.setattr(module, name, None)
        assert api.search(".", "hello", region=(0, 0, 1, 0.5)) == before != []
    digest, status = video.identify("a.mp4")[0], os.stat("a.mp4")
    Path("a.mp4").write_bytes(Path("a.mp4").read_bytes().replace(b"x264", b"y264"))
    os.utime("a.mp4", ns=(status.st_atime_ns, status.st_mtime_ns))
    time.sleep(0.03)
    assert video.identify("a.mp4")[0] == video.content_hash("a.mp4") != digest


@pytest.mark.parametrize("channel", ["screen,track", "track"])
def test_ask_answers_from_a_track(channel, monkeypatch, capsys):
    reader = mock.Mock(**{"replies.return_value": {"Tom & Ann": {}}})
    monkeypatch.setattr(model, "_local", lambda *_: reader)
    Path("a.srt").write_text(SRT, "utf-8")
    flags = [f"--channel={channel}", "--model=quick", "--guess", "--report=a.html"]
    cli.main(["ask", "--video=a.mp4", "--question=Who runs the café?", *flags])
    found = json.loads(capsys.readouterr().out)
    assert (found["answer"], found["evidence"]["channel"]) == ("Tom & Ann", "track")
    assert found["evidence"]["frame"] == 3 * made_up.FPS
    assert "Tom &amp; Ann run it" in Path("a.html").read_text("utf-8")
    [evidence] = reader.replies.call_args.args
    assert bool(evidence.views(1)) == ("screen" in channel)
