"""The text and times of captions and slides, with the real OCR."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks import scene_words, subtitled_videos
from benchmarks.subtitled_videos import Subtitle
from benchmarks.text_videos import Caption, render
from vitevqa_jax.ocr import tracking
from vitevqa_jax.ocr.tracking import ink

SIZE = (320, 96)


def read(path):
    return [(line.text, line.start_s, round(line.end_s, 2)) for line in tracking.scan(path).lines]


def shown(captions):
    return [(one.text, one.start_s, one.end_s) for one in captions]


@pytest.mark.parametrize("pan", [None, 150])
def test_words_of_a_fifth_of_a_second_are_read_and_timed_to_the_frame(tmp_path, pan):
    times = np.arange(0.08, 1.3, 0.2).round(2).tolist()
    captions = [
        Caption(word, start_s, end_s, (150 - 8 * len(word), 30), ink="white", plate="navy")
        for word, start_s, end_s in zip(
            ["mind", "the", "gap", "at", "all", "times"], times, times[1:], strict=False
        )
    ]
    assert read(render(tmp_path / "a.mp4", captions, 1.6, SIZE, pan)) == shown(captions)


@pytest.mark.parametrize("again_s", [0.68, 1.2])
def test_a_line_that_comes_again_is_another_line_however_short_the_pause(tmp_path, again_s):
    captions = [Caption("Who is there?", *times, (40, 30)) for times in ((0, 0.44), (again_s, 1.6))]
    assert read(render(tmp_path / "a.mp4", captions, 1.6, SIZE)) == shown(captions)


def test_a_brief_word_that_comes_again_between_two_keyframes_is_read_again(tmp_path):
    captions = [Caption("go", *times, (140, 30)) for times in ((0.2, 0.4), (0.48, 0.68))]
    assert read(render(tmp_path / "a.mp4", captions, 1.2, SIZE)) == shown(captions)


def test_the_like_lines_of_two_slides_keep_to_their_own(tmp_path):
    slides = {
        0: ["Plan", "buy the seeds", "dig the beds"],
        0.88: ["Done", "dig the beds", "buy the seeds too"],
    }
    captions = [
        Caption(text, start_s, round(start_s + 0.88, 2), (20, 6 + 30 * row), 18)
        for start_s, texts in slides.items()
        for row, text in enumerate(texts)
    ]
    assert read(render(tmp_path / "a.mp4", captions, 1.76, SIZE)) == shown(captions)


def test_a_caption_that_keeps_the_last_ones_words_in_place_has_its_own_times(tmp_path):
    rows = [("Wait for me", 0, 0.8), ("Wait", 0.8, 1.6), ("Wait here", 1.6, 2.4)]
    captions = [Caption(*row, (40, 30)) for row in rows]
    assert read(render(tmp_path / "a.mp4", captions, 2.4, SIZE)) == rows


def test_subtitles_over_a_moving_ground_are_exact_and_no_more(tmp_path):
    footage = render(tmp_path / "ground.mp4", [], 1, (854, 480), pan=200)
    script = [
        Subtitle("Well, I think the house\nis a bit small...", 0.2, 1.12),
        Subtitle("Well, I think the horse", 1.12, 2.0),
        Subtitle("The horse?", 2.08, 2.8),
    ]
    subtitled_videos.render(
        tmp_path / "a.mp4", footage, script, subtitled_videos.STYLES["outlined"]
    )
    lines = tracking.scan(tmp_path / "a.mp4", (150, 340, 700, 480)).lines
    assert [(line.text, line.start_s, round(line.end_s, 2)) for line in lines] == [
        (row, one.start_s, one.end_s) for one in script for row in one.text.splitlines()
    ]


def test_a_small_clock_over_a_moving_ground_ticks(tmp_path):
    rows = [(f"Lap time 0:{38 + n}", round(0.6 * n, 1), round(0.6 * n + 0.6, 1)) for n in range(3)]
    captions = [Caption(*row, (40, 30), 18, ink="white") for row in rows]
    lines = read(render(tmp_path / "a.mp4", captions, 1.8, SIZE, pan=60))
    assert lines == [
        (text, pytest.approx(a, abs=0.2), pytest.approx(b, abs=0.2)) for text, a, b in rows
    ]


def test_a_mirrored_line_is_read_and_settles_a_word_that_reads_both_ways(tmp_path):
    picture = Image.new("RGB", (400, 160), "white")
    Caption("Warm soup all day", 0, 1, (20, 20)).draw(picture, 0)
    Caption("EXIT", 0, 1, (20, 90)).draw(picture, 0)
    ImageOps.mirror(picture).save(tmp_path / "a.png")
    tracks = tracking.scan(tmp_path / "a.png").tracks
    assert [track.text for track in tracks] == ["Warm", "soup", "all", "day", "EXIT"]
    assert tracks[0].box == pytest.approx((292, 20, 380, 54), abs=12)


def test_a_lone_chinese_character_is_read(tmp_path):
    image = Image.new("RGB", (320, 160), "white")
    strokes = [(130, 70, 190, 70), (160, 45, 160, 115), (158, 72, 132, 105), (162, 72, 188, 105)]
    for stroke in (*strokes, (147, 100, 173, 100)):  # No font of the tests has 本.
        ImageDraw.Draw(image).line(stroke, "black", 5)
    image.save(tmp_path / "a.png")
    assert [track.text for track in tracking.scan(tmp_path / "a.png").tracks] == ["本"]


@pytest.mark.parametrize("seed", range(5))
def test_strokes_outlast_a_change_of_ground_but_not_of_one_digit(seed):
    rng = np.random.default_rng(seed)

    def patch(text):
        blots = Image.fromarray(rng.integers(0, 35, (2, 6), np.uint8))
        picture = blots.resize((150, 30), Image.Resampling.BICUBIC)
        Caption(text, 0, 1, (4, 0), 24, ink="white").draw(picture, 0)
        return np.asarray(picture)

    first, same, altered, blank = map(patch, ("Gate 1343", "Gate 1343", "Gate 1348", ""))
    assert ink.change(first, same) < ink.SAME < ink.change(first, altered)
    assert ink.presence([first, same, blank]) == pytest.approx([1, 1, 0], abs=0.35)


def test_a_scene_word_counts_once_in_its_place_and_not_where_the_label_is_illegible():
    here, there, blurred = (0, 0, 40, 10), (100, 0, 140, 10), (0, 50, 40, 60)
    truth = [("Exit", here), ("Sale!", there), ("###", blurred)]
    words = [("EXIT", here), ("exit", here), ("sale", here), ("abc", blurred), ("-", there)]
    lists = ([scene_words.Word(*word) for word in one] for one in (truth, words))
    assert scene_words.count(*lists) == (1, 2, 3)
