"""`read` with the real OCR."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks import text_videos
from benchmarks.text_videos import Caption, render
from tests.offline import without_network
from tests.support import ROOT
from tests.test_video import write
from videotext import api
from videotext.errors import InputError
from vitevqa_jax.ocr import read_video, release_layout, tracking
from vitevqa_jax.ocr.engines import recognition


@pytest.fixture
def calls(monkeypatch):
    """The arguments of each call of the detector and of the recogniser."""
    made = {"detect": [], "recognise": []}
    for name, seen in made.items():
        real = getattr(recognition, name)
        monkeypatch.setattr(
            recognition, name, lambda *a, real=real, seen=seen: seen.append(a) or real(*a)
        )
    return made


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    captions = [Caption("Grand opening", 0, 9, (40, 40)), Caption("SALE", 2.04, 2.44, (400, 250))]
    return render(tmp_path_factory.mktemp("slide") / "slide.mp4", captions, 5)


def test_a_still_slide_is_read_once_and_a_brief_word_is_caught(slide, calls):
    reading = tracking.scan(slide)
    assert [line.text for line in reading.lines] == ["Grand opening", "SALE"]
    grand, opening, sale = reading.tracks
    assert (grand.start_s, grand.end_s, reading.duration_s) == (0, 4.999, 5)
    assert (sale.start_s, sale.end_s) == pytest.approx((2.04, 2.44), abs=0.1)
    assert grand.box == pytest.approx((40, 40, 128, 74), abs=10)
    assert opening.box == pytest.approx((130, 40, 250, 74), abs=10)
    assert len(calls["recognise"]) == 2
    whole, *parts = (picture.size for picture, _ in calls["detect"])
    assert sum(parts) < 0.3 * whole


def test_moving_text_is_one_track_and_is_not_read_at_every_look(tmp_path, calls):
    caption = Caption("harbour", 0, 9, (20, 100), speed=(75, 25))
    [track] = tracking.scan(render(tmp_path / "moving.mp4", [caption], 3)).tracks
    assert track.text == "harbour" and len(calls["recognise"]) <= 2 < 8 <= len(track.sightings)
    assert all(one.box[0] == pytest.approx(20 + 75 * one.time_s, abs=10) for one in track.sightings)


def test_a_copy_is_not_read_again_and_a_damaged_cache_is(slide, tmp_path, calls, monkeypatch):
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    first = api.read(slide)
    calls["detect"].clear()
    api.read(shutil.copy(slide, tmp_path / "copy.mp4"), tmp_path / "tracks.json")
    assert json.loads((tmp_path / "tracks.json").read_text()) == first and not calls["detect"]
    assert {"text", "start_s", "end_s", "box"} <= first["tracks"][0].keys()
    [stored] = (tmp_path / "cache" / "reading").iterdir()
    stored.write_text(stored.read_text()[:100])
    assert api.read(slide) == first and calls["detect"]


def test_the_close_rows_of_a_title_are_read_apart_and_one_row_is_not_halved():
    quad = np.float32([(10, 10), (330, 10), (330, 150), (10, 150)])
    for rows, height in ((["GOLDEN", "Harvest"], 70), (["OPEN"], 110)):
        picture = Image.new("RGB", (340, 160), "white")
        for number, text in enumerate(rows):
            Caption(text, 0, 1, (20, 8 + 62 * number), height).draw(picture, 0)
        assert [
            words[0].text for _, words in recognition.recognise(np.asarray(picture), quad)
        ] == rows


def test_boxes_are_pixels_of_a_large_frame_and_text_may_run_upwards(tmp_path):
    picture = Image.new("RGB", (1300, 2600), "white")
    Caption("LIBRARY", 0, 1, (300, 2000), 100).draw(picture, 0)
    picture.rotate(90, expand=True).save(tmp_path / "1.png")
    [track] = read_video(tmp_path).tracks
    assert track.text == "LIBRARY" and track.box == pytest.approx((2000, 570, 2110, 1000), abs=40)


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (33, 17)])
def test_a_picture_too_small_for_text_has_none(tmp_path, size):
    for number, colour in enumerate(("white", "red")):
        Image.new("RGB", size, colour).save(tmp_path / f"{number}.png")
    assert read_video(tmp_path).tracks == ()


def test_bad_videos_and_outputs_are_refused_before_any_ocr(slide, tmp_path, calls):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "cut.mp4").write_bytes(slide.read_bytes()[:2000])
    write(tmp_path / "long.mkv", [0, 3 * 3600_000])
    messages = {
        "empty.mp4": "is empty",
        "cut.mp4": "cut short",
        "long.mkv": "longer than the limit",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            api.read(tmp_path / name, tmp_path / "out.json")
    with pytest.raises(InputError, match="is a URL"):
        api.read("http://127.0.0.1:9/video.mp4", tmp_path / "out.json")
    for output in (slide, tmp_path, tmp_path / "1.png"):
        with pytest.raises(InputError, match=r"Give a \.json file"):
            api.read(slide, output)
    assert not (tmp_path / "out.json").exists() and not calls["detect"]


@pytest.mark.slow
def test_it_finds_the_words_of_rendered_videos(tmp_path):
    totals = np.zeros(3)
    for kind in text_videos.KINDS:
        captions = text_videos.write_scene(tmp_path / "scene.mp4", kind, seed=50)
        tracks = tracking.scan(tmp_path / "scene.mp4").tracks
        totals += (*text_videos.count_found(captions, tracks), len(tracks))
    found, words, tracks = totals
    assert words > 50 and found >= 0.95 * words and tracks <= 1.2 * words


@pytest.mark.slow
def test_with_no_network_and_no_jax_ten_times_the_length_takes_little_more_memory(tmp_path):
    script = (
        "import sys; from videotext import cli\n"
        "cli.main(['read', '--video', sys.argv[1], '--output', sys.argv[1] + '.json'])\n"
        "assert 'jax' not in sys.modules; print(open('/proc/self/status').read())"
    )
    peaks = []
    for seconds in (3, 30):
        captions = [Caption(f"Gate {n + 10}", n, n + 1, (20 * n % 400, 50)) for n in range(seconds)]
        path = render(tmp_path / f"{seconds}.mp4", captions, seconds)
        words = [*without_network(), sys.executable, "-c", script, path]
        status = subprocess.check_output(words, cwd=ROOT, text=True).split()
        peaks.append(int(status[status.index("VmHWM:") + 1]))
        lines = json.loads((tmp_path / f"{seconds}.mp4.json").read_text())["lines"]
        assert [line["text"] for line in lines] == [caption.text for caption in captions]
    assert peaks[1] < 1.5 * peaks[0]


def test_the_last_frame_of_a_gif_lasts_as_long_as_it_is_held(tmp_path):
    first, last = (Image.new("L", (64, 48), shade) for shade in (0, 255))
    first.save(tmp_path / "a.gif", save_all=True, append_images=[last], duration=[500, 6000])
    assert tracking.scan(tmp_path / "a.gif").duration_s == pytest.approx(6.5)


def test_videos_named_through_a_parent_folder_are_linked(tmp_path, monkeypatch):
    for name in ("videos", "set"):
        (tmp_path / name).mkdir()
    write(tmp_path / "videos" / "a.mp4")
    monkeypatch.chdir(tmp_path / "set")
    release_layout.place_video(tmp_path / "set", "a", Path("../videos/a.mp4"))
    assert (tmp_path / "set" / "Video" / "a.mp4").exists()


def test_a_region_is_read_alone_at_less_cost_and_keeps_the_frames_pixels(slide, calls):
    def searched():
        return sum(picture.size * scale**2 for picture, scale in calls["detect"])

    whole, cost = tracking.scan(slide), searched()
    [sale] = read_video(slide, region=(0.5, 0.5, 1, 1)).tracks
    assert sale.text == "SALE" and sale.box == pytest.approx(whole.tracks[-1].box, abs=4)
    assert searched() - cost < cost / 2
    calls["detect"].clear()
    assert read_video(slide, "EN", [320, 180, 9999, 360]).tracks == (sale,) and not calls["detect"]
    assert [line.text for line in read_video(slide, region=(0, 0, 1, 0.5)).lines] == [
        "Grand opening"
    ]


@pytest.mark.parametrize(
    "region",
    [(0, 0, 1), (9, 0, 5, 50), (-1, 0, 50, 50), (0, 0, np.nan, 1), "0011", 5, (700, 0, 800, 50)],
)
def test_a_bad_region_is_refused(slide, region):
    with pytest.raises(InputError, match=r"--region.*LEFT,TOP,RIGHT,BOTTOM"):
        read_video(slide, region=region)
