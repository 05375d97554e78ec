"""`search`, and the matching of phrases."""

import dataclasses
import json
import random
import string

import pytest
from PIL import Image

from benchmarks import text_videos
from tests.ask import made_up
from videotext import api, cli
from videotext.errors import InputError
from vitevqa_jax.ocr import reader, tracking
from vitevqa_jax.search import search as command
from vitevqa_jax.search.hits import hits_in
from vitevqa_jax.search.matching import Phrase


def score(phrase, *lines):
    return max((match.score for match in Phrase(phrase).find(lines)), default=None)


@pytest.mark.parametrize(
    ("phrase", "lines"),
    [
        ("grand opening", ["Our Grand", "Opening today"]),
        ("well known", ["well-", "known"]),
        ("cafe creme", ["Café Crème"]),
        ("Đường phố", ["duong pho"]),
        ("STRASSE", ["Straße"]),
        ("привет", ["ПРИВЕТ, мир"]),
        ("出口", ["北京站出口在左边"]),
        ("서울", ["서울특별시"]),
        ("information", ["infor-", "mation"]),
        ("ｇａｔｅ １２", ["Gate 12"]),
        ("$4.90", ["Latte $4.90"]),
        ("4.90", ["Latte 4,90"]),
        ("1100", ["1,100 km"]),
    ],
)
def test_case_accents_and_line_ends_do_not_matter(phrase, lines):
    assert score(phrase, *lines) == 1


@pytest.mark.parametrize(
    ("phrase", "texts"),
    [
        ("GIS", ["open GIS tools", "from G is"]),
        ("maps", ["two maps", "a map", "a map shows"]),
        ("semantic security", ["Semantic Security", "is semantically secure"]),
        ("grand opening", ["GRAND OPENING!", "the grand openings", "GRANDOPENING!"]),
        ("grandopening", ["#grandopening", "Grand Opening"]),
        ("a part", ["a part", "apart"]),
    ],
)
def test_whole_words_rank_first_then_other_endings_then_other_spaces(phrase, texts):
    scores = [score(phrase, text) for text in texts]
    assert (
        scores == sorted(scores, reverse=True) and scores[0] == 1 > scores[1] and scores[-1] > 0.8
    )


def test_endings_are_those_of_the_language():
    assert Phrase("книгами").find(["книга"], "ru") and not Phrase("книгами").find(["книга"])


def test_the_nearer_a_reading_the_higher_its_score():
    readings = ["Islington", "lslingt0n", "Islingtan", "Is1ingtan"]
    scores = [score("Islington", f"{text} Avenue") for text in readings]
    assert scores == sorted(set(scores), reverse=True) and scores[-1] > 0.8
    assert 0.8 < score("open", "OPENNOW") < 1 and 0.8 < score("gate 10", "Gate 1O") < 1


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("cat", "education"),
        ("cat", "car"),
        ("sale", "wholesalers"),
        ("gate 12", "Gate 13"),
        ("gate 12", "Gate 120"),
        ("$4.90", "$490"),
        ("15", "1.5"),
        ("3:15", "31.5"),
        ("100", "1,100"),
        ("latte 1", "Latte $7"),
        ("latte 4", "Latte $14"),
        ("hall 1", "Hall"),
        ("2016", "2018 20160"),
        ("15", "this is it"),
        ("sos", "505"),
        ("opening", "op"),
        ("किताब", "कुतुब"),
        ("exit", ""),
    ],
)
def test_other_words_and_other_numbers_are_not_found(phrase, text):
    assert score(phrase, text) is None


@pytest.mark.parametrize("seed", range(30))
def test_a_phrase_with_any_one_slip_is_found_once_in_its_line(seed):
    rng = random.Random(seed)
    lines = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(6, 14))) for _ in range(9)]
    phrase, at = lines[4], rng.randrange(len(lines[4]))
    lines[4] = (
        phrase[:at] + rng.choice(["", "x", "x" + phrase[at], " " + phrase[at]]) + phrase[at + 1 :]
    )
    assert [(match.first, match.last) for match in Phrase(phrase).find(lines)] == [(4, 4)]


def test_every_place_is_found_with_its_own_times_and_box():
    reading = made_up.reading(
        [
            ("Mind the", 0, 2, 100, 100, 20),
            ("gap", 0, 2, 100, 124, 20),
            ("Please mind", 4, 5, 100, 100, 20),
            ("the gap", 5, 6, 100, 100, 20),
            ("Mind the gop", 7.5, 8, 100, 100, 20),
        ]
    )
    hits = hits_in("v", reading, Phrase("mind the gap"))
    assert [(hit.text, hit.start_s, round(hit.end_s), hit.box) for hit in hits] == [
        ("Mind the gap", 0, 2, (100, 100, 176, 144)),
        ("Please mind the gap", 4, 6, (100, 100, 206, 120)),
        ("Mind the gop", 7.5, 8, (100, 100, 212, 120)),
    ]


def test_a_reading_that_lost_the_vote_is_searched_too():
    reading = made_up.reading([("Bam", 0, 2)])
    [track] = reading.tracks
    other = dataclasses.replace(track.best, text="Bean", time_s=1, frame=5, confidence=0.8)
    track = dataclasses.replace(track, sightings=(track.best, other))
    [hit] = hits_in("v", dataclasses.replace(reading, tracks=(track,)), Phrase("bean"))
    assert (hit.text, hit.time_s) == ("Bean", 1)


def test_a_folder_is_searched_past_a_bad_file_and_then_not_read_again(
    tmp_path, monkeypatch, capsys
):
    for name, text in (("a", "Harbor street"), ("c", "HARBOUR")):
        picture = Image.new("RGB", (320, 96), "white")
        text_videos.Caption(text, 0, 1, (20, 30)).draw(picture, 0)
        picture.save(tmp_path / f"{name}.png")
    (tmp_path / "b.mp4").touch()
    words = ["search", f"--videos={tmp_path}", "--text=harbour", "--region=0,0.1,1,1"]
    with pytest.raises(SystemExit, match="1"):
        cli.main(words)
    out, err = capsys.readouterr()
    hits = [json.loads(line) for line in out.splitlines()]
    assert [(hit["video_id"], hit["text"]) for hit in hits] == [
        ("c", "HARBOUR"),
        ("a", "Harbor street"),
    ]
    assert hits[0]["box"] == pytest.approx([20, 30, 160, 64], abs=12)
    assert "Video 2 of 3: b" in err and "1 of 3 videos could not be read" in err
    (tmp_path / "b.mp4").unlink()
    monkeypatch.setattr(tracking, "scan", None)
    cli.main(words)
    assert capsys.readouterr().out == out
    assert api.search(tmp_path, "castle", region=(0, 0.1, 1, 1)) == []


def test_the_report_shows_frames_and_keeps_text_as_text(tmp_path, monkeypatch):
    hostile = "<script>sale</script>"
    reading = made_up.reading([(hostile, n, n + 0.2, 16, 12, 3) for n in (0, 0.4)], 0.8)
    monkeypatch.setattr(reader, "read_video", lambda *_: reading)
    monkeypatch.setattr(command, "MOST_FRAMES", 1)
    video = made_up.write_video(tmp_path / "<b>.mp4", 0.8, (64, 48))
    assert len(api.search(video, hostile, report=tmp_path / "a.html")) == 2
    html = (tmp_path / "a.html").read_text("utf-8")
    assert "<script>" not in html and "<b>" not in html and html.count("&lt;script&gt;") == 3
    assert html.count("data:image/jpeg") == 1 and "left: 25.00%; top: 25.00%" in html


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"text": " ?! "}, "no letter or digit"),
        ({"text": "a" * 201}, "up to 200"),
        ({"text": "a", "report": "a.mp4"}, "must end in .html"),
        ({"text": "a"}, "holds no videos"),
    ],
)
def test_wrong_flags_are_refused(flags, message, tmp_path):
    with pytest.raises(InputError, match=message):
        api.search(tmp_path, **flags)
