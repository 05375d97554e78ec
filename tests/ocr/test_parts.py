"""The reader's parts, with no OCR model."""

import itertools
import json

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.text_videos import Caption
from videotext.io import video
from vitevqa_jax.ocr import Reading, Sighting, regions
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.tracking import ink, keyframes, planning, voting
from vitevqa_jax.ocr.tracking.lines import Line
from vitevqa_jax.ocr.tracking.linking import Linker

SIZE = (640, 360)


def frame_at(index, time_s):
    return video.Frame(index, time_s, *SIZE, lambda size: np.zeros((*size[::-1], 3), np.uint8))


def test_ctc_columns_become_words_with_their_places():
    alphabet = ("", "a", "b", " ")
    chosen = [0, 1, 1, 0, 1, 3, 3, 2, 0, 0]
    columns = np.eye(4)[chosen] * np.array([1, 0.6, 0.9, 1, 0.7, 1, 1, 0.5, 1, 1])[:, None]
    first, second = recognition.decode(columns, alphabet, 0.1)
    assert (first.text, second.text) == ("aa", "b")
    assert (first.confidence, first.weakest, second.confidence) == pytest.approx((0.8, 0.7, 0.5))
    assert (*first.span, *second.span) == pytest.approx((0, 0.6, 0.6, 1))
    assert recognition.decode(np.eye(4)[[0, 3, 0]], alphabet, 0.1) == ()


def test_a_faint_space_parts_the_words_of_a_sentence_but_not_a_lone_word():
    alphabet = ("", "a", "b", " ")
    columns = np.eye(4)[[1, 0, 2, 3, 1]]
    columns[1] = 0.7, 0, 0, 0.3
    assert texts(recognition.decode(columns, alphabet, 0.2)) == ["a", "b", "a"]
    assert texts(recognition.decode(columns[:3], alphabet, 0.2)) == ["ab"]


@pytest.mark.parametrize(
    ("read", "rival", "chance", "text"),
    [
        ("かな一", "ー", 0.2, "かなー"),
        ("その一", "ー", 0.01, "その一"),
        ("世界一", "ー", 0.2, "世界一"),
        ("起きて！", "ー", 0.1, "起きてー"),
        ("おもち_やを", "ゃ", 0.2, "おもちゃを"),
        ("お_やすみ", "ゃ", 0.2, "おやすみ"),
        ("今_目は", "日", 0.1, "今日は"),
        ("_目が", "日", 0.1, "目が"),
        ("la la J", "♪", 0.1, "la la ♪"),
        ("la la J", "x", 0.4, "la la"),
        ("la la J", "x", 0.05, "la la J"),
        ("ST_0RE", "O", 0.4, "STORE"),
        ("XK_0PZT", "O", 0.01, "XK0PZT"),
        ("AB_0CD1", "O", 0.4, "AB0CD1"),
        ("_come on", "C", 0.4, "Come on"),
        ("l'm so.. let l", "x", 0, "I'm so... let l"),
        ("..and 1.. ../a", "x", 0, "...and 1.. ../a"),
    ],
)
def test_a_sign_is_not_read_as_the_commoner_one_that_it_resembles(read, rival, chance, text):
    """The rival's chance is at the character after the "_", or else at the last."""
    at, read = read.find("_"), read.replace("_", "")
    rivals = "".join(signs for _, signs, _ in recognition._RIVALS)
    alphabet = ("", *dict.fromkeys(read.replace(" ", "") + rivals + "x"), " ")
    columns = np.eye(len(alphabet))[[n for one in read for n in (0, alphabet.index(one))]]
    columns[1::2][at] *= 1 - chance
    columns[1::2][at, alphabet.index(rival)] = chance
    assert recognition.text_of(recognition.decode(columns, alphabet, 1 / len(columns))) == text


def test_a_word_ends_near_its_letters_so_that_a_wide_gap_shows():
    columns = np.eye(4)[[1, 3, *[0] * 17, 2]]
    first, second = recognition.decode(columns, ("", "a", "b", " "), 0.05)
    assert (*first.span, *second.span) == pytest.approx((0, 0.225, 0.775, 1))


@pytest.mark.parametrize("seed", range(10))
def test_whatever_shows_for_four_tenths_of_a_second_is_looked_at(seed):
    gaps = np.random.default_rng(seed).choice(
        [1 / 60, 0.04, 0.1, 0.25, 3], 200, p=[0.5, 0.3, 0.1, 0.05, 0.05]
    )
    times = [0.0, *np.cumsum(gaps).tolist()]
    seen = list(keyframes.choose(itertools.starmap(frame_at, enumerate(times))))
    indices = [view.moment.frame for view, *_ in seen]
    assert (indices[0], indices[-1]) == (0, 200) and len(indices) < 100
    assert all(times[later] - times[one + 1] < 0.4 for one, later in itertools.pairwise(indices))
    assert max(len(glimpses) for _, glimpses, _ in seen) <= 9
    assert [is_last for *_, is_last in seen] == [False] * (len(seen) - 1) + [True]


@pytest.mark.parametrize("seed", range(20))
def test_regions_hold_every_change_lie_apart_and_cut_no_line(seed):
    rng = np.random.default_rng(seed)

    def rects(count, most):
        corners = rng.integers(0, np.subtract(SIZE, 6), (count, 2))
        return [regions.around(np.array([at, at + rng.integers(5, most)]), SIZE) for at in corners]

    before = rng.integers(100, 110, (*SIZE[::-1], 3), np.uint8)
    now = rng.integers(100, 110, before.shape, np.uint8)
    assert planning.changed(before, now, []) == []
    changes, lines = rects(rng.integers(1, 9), (20, 20)), rects(5, (200, 30))
    for rect in changes:
        regions.cut(now, rect)[..., seed % 3] += 60
    found = planning.changed(before, now, lines)
    assert not any(itertools.starmap(regions.overlap, itertools.combinations(found, 2)))
    for rect in changes + lines:
        held = max(regions.overlap(rect, one) for one in found)
        assert held == regions.area(rect) or (rect in lines and not held)


@pytest.mark.parametrize("height", [12, 20, 60])
def test_a_line_is_followed_when_it_moves_and_lost_when_a_digit_changes(height):
    def grey(text, place):
        picture = Image.new("RGB", SIZE, "white")
        Caption(text, 0, 1, place, height).draw(picture, 0)
        return cv2.GaussianBlur(np.asarray(picture.convert("L")), (3, 3), 0)

    rect = (95, 95, 105 + 5 * height, 105 + height)
    patch = regions.cut(grey("07:45:08", (100, 100)), rect)
    assert ink.follow(patch, grey("07:45:08", (61, 123)), rect) == (-39, 23)
    for guess in (-38, 22), (90, -10), (-700, 900):
        assert ink.follow(patch, grey("07:45:08", (61, 123)), rect, guess) == (-39, 23)
    for digit in "0369":
        assert ink.follow(patch, grey(f"07:45:0{digit}", (100, 100)), rect) is None


def link(*screens):
    """Each screen lists lines as (text, left, top, confidence). They are 0.3 s apart."""
    linker = Linker()
    for index, screen in enumerate(screens):
        lines = []
        for text, left, top, sure in screen:
            right, parts = left + 12 * len(text), text.split()
            corners = [(left, top), (right, top), (right, top + 20), (left, top + 20)]
            spans = itertools.pairwise(np.linspace(0, 1, len(parts) + 1))
            words = tuple(
                recognition.Word(w, sure, sure, span) for w, span in zip(parts, spans, strict=True)
            )
            lines.append(Line(np.float32(corners), words, np.zeros((0, 0)), (0, 0, 0, 0)))
        linker.add(keyframes.View(frame_at(index, 0.3 * index), 0.3 * index + 0.3), [], lines)
    return Reading(*SIZE, 0.3 * len(screens), voting.tracks_of(linker.trails), len(screens))


def texts(tracks):
    return [track.text for track in tracks]


def test_one_sure_reading_outweighs_two_unsure_ones():
    readings = (("Pearsom", 0.75), ("Pearson", 0.99), ("Pearsom", 0.75))
    [track] = link(
        *([(text, 50 + 30 * n, 50, sure)] for n, (text, sure) in enumerate(readings))
    ).tracks
    assert (track.text, track.best_s, track.box) == ("Pearson", 0.3, (80, 50, 164, 70))
    assert (track.start_s, track.end_s) == (0, 0.899)
    assert [one.text for one in track.sightings] == [text for text, _ in readings]


def test_a_clock_is_a_track_a_second_and_its_date_is_one():
    reading = link(*([(f"2016/05/01 07:45:0{second}", 50, 50, 0.99)] for second in "7788"))
    assert texts(reading.tracks) == ["2016/05/01", "07:45:07", "07:45:08"]
    assert [(line.text, line.start_s, line.end_s) for line in reading.lines] == [
        ("2016/05/01 07:45:07", 0, 0.599),
        ("2016/05/01 07:45:08", 0.6, 1.199),
    ]


def test_a_half_hidden_word_and_lone_squares_are_no_tracks_but_chinese_words_are():
    whole, hidden, square = ("harbour", 50, 50, 1), ("harb", 50, 50, 1), ("口", 300, 200, 0.99)
    assert texts(link([whole], [hidden, square], [whole]).tracks) == ["harbour"]
    assert texts(link([("出口", 50, 50, 0.99), square]).tracks) == ["出口", "口"]


def test_twins_keep_apart_and_a_short_absence_is_bridged_but_not_a_long_one():
    twins = [("exit", 50, 50, 0.99), ("exit", 50, 90, 0.99)]
    tracks = link(twins, [], twins[::-1], *[[]] * 7, twins[:1]).tracks
    assert [[one.box[1] for one in track.sightings] for track in tracks] == [
        [50, 50],
        [90, 90],
        [50],
    ]


def test_a_word_that_enters_at_the_edge_is_named_by_its_whole():
    screens = [[("Isl", 604, 50, 1)], [("Isling", 568, 50, 1)], [("Islington", 500, 50, 0.95)]]
    assert texts(link(*screens).tracks) == ["Islington"]


def test_lines_come_by_time_then_in_reading_order_and_survive_json():
    first = [("low line", 50, 200, 0.9), ("right", 400, 47, 0.9), ("top left", 50, 50, 0.9)]
    reading = link(first, [("later", 50, 10, 0.9), ("x", 300, 300, 0.6)])
    assert texts(reading.lines) == ["top left", "right", "low line", "later"]
    assert texts(reading.lines[0].words) == ["top", "left"]
    again = Reading.from_json(json.loads(json.dumps(reading.to_json())))
    assert again == reading and isinstance(again.tracks[0].best, Sighting)
