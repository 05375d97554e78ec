"""`read` and `search` replace only their own files. The OCR and ResNet-50 are stand-ins."""

import dataclasses
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from tests.ask import made_up
from videotext import api, cli
from videotext.errors import InputError
from vitevqa_jax.ocr import appearance, tracking
from vitevqa_jax.search.search import search

THEIRS = b"1\n00:00:00,000 --> 00:00:01,000\nMy own words\n\n"


@pytest.fixture(autouse=True)
def scan(tmp_path, monkeypatch):
    def read(path, region, language):
        reading = made_up.reading([("part" if region else "whole", 0, 0.4, 4, 4, 8)], 0.4)
        return dataclasses.replace(reading, frame_count=2)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    Path("clips").mkdir()
    for name, width in (("a", 64), ("b", 96)):
        made_up.write_video(tmp_path / "clips" / f"{name}.mp4", 0.4, (width, 48))
    monkeypatch.setattr(tracking, "scan", scan := mock.Mock(side_effect=read))
    monkeypatch.setattr(appearance, "fetch_model", lambda: None)
    monkeypatch.setattr(appearance, "features", lambda *_: np.ones((1, 4), np.float32))
    return scan


def one_video(kind, **flags):
    return api.read("clips/b.mp4", f"out/b.{kind}", **flags)


def folder(kind, **flags):
    return api.read(videos="clips", output="out", format=kind, **flags)


@pytest.mark.parametrize("kind", ["srt", "vtt", "txt", "csv", "json"])
@pytest.mark.parametrize("read", [one_video, folder])
def test_only_our_own_unchanged_file_is_replaced(read, kind, scan):
    path = Path(f"out/b.{kind}")
    path.parent.mkdir()
    path.write_bytes(THEIRS)
    with pytest.raises(InputError, match=rf"--overwrite:\n.*b.{kind}"):
        read(kind)
    assert path.read_bytes() == THEIRS and not scan.called
    read(kind, overwrite=True)
    assert b"whole" in path.read_bytes()
    shutil.rmtree("cache")
    read(kind, region=(0, 0, 1, 0.5))
    path.write_bytes(edited := path.read_bytes().replace(b"part", b"port"))
    with pytest.raises(InputError, match="--overwrite"):
        read(kind)
    assert path.read_bytes() == edited and b"port" in edited


def test_a_file_with_no_record_is_known_by_the_cached_reading():
    one_video("srt")
    shutil.rmtree("out/.videotext")
    cli.main(["read", "--video=clips/b.mp4", "--output=out/b.srt", "--region=0,0,1,0.5"])
    assert "part" in Path("out/b.srt").read_text()


def test_a_file_that_is_saved_during_the_reading_stays(scan):
    scan.side_effect = lambda *_: Path("b.srt").write_bytes(THEIRS) and made_up.reading([])
    with pytest.raises(InputError, match="--overwrite"):
        api.read("clips/b.mp4", "b.srt")
    assert Path("b.srt").read_bytes() == THEIRS


@pytest.mark.parametrize("name", ["OCR/b.json", "Feature/OCR_FRCN/b/notes.txt"])
def test_an_edit_in_the_layout_stays(name, scan):
    folder(None)
    folder(None, region=(0, 0, 1, 0.5))
    assert "part" in Path("out/OCR/b.json").read_text()
    Path("out", name).write_bytes(THEIRS)
    shutil.rmtree("cache")
    scan.reset_mock()
    with pytest.raises(InputError, match="--overwrite"):
        folder(None)
    assert Path("out", name).read_bytes() == THEIRS and not scan.called
    folder(None, overwrite=True)
    assert "whole" in Path("out/OCR/b.json").read_text()


def test_a_layout_with_no_records_is_kept_and_finished():
    folder(None)
    shutil.rmtree("out/.videotext")
    Path("out/OCR/a.json").write_bytes(THEIRS)
    Path("out/OCR/b.json").unlink()
    assert "kept those of 1" in folder(None)
    assert Path("out/OCR/a.json").read_bytes() == THEIRS and Path("out/OCR/b.json").exists()


def test_another_programs_ocr_is_replaced_only_as_a_whole():
    Path("out/OCR").mkdir(parents=True)
    for name in "bc":
        Path(f"out/OCR/{name}.json").write_bytes(THEIRS)
    for overwrite in (False, True):
        with pytest.raises(InputError, match="mixed or overwritten"):
            folder(None, overwrite=overwrite)
    assert Path("out/OCR/b.json").read_bytes() == THEIRS and not Path("out/Feature").exists()
    Path("out/OCR/c.json").unlink()
    folder(None, overwrite=True)
    assert "whole" in Path("out/OCR/b.json").read_text()


def test_a_report_replaces_only_an_earlier_report(scan):
    (page := Path("found.html")).write_bytes(THEIRS)
    with pytest.raises(InputError, match="--overwrite"):
        api.search("clips", "whole", report=page)
    assert page.read_bytes() == THEIRS and not scan.called
    search("clips", "whole", report=page, overwrite=True)
    shutil.rmtree(".videotext")  # A report with no record is known by its heading.
    api.search("clips", "castle", report=page)
    assert "castle" in page.read_text("utf-8")
    page.write_bytes(page.read_bytes() + THEIRS)
    with pytest.raises(InputError, match="--overwrite"):
        api.search("clips", "castle", report=page)


def test_a_stored_output_of_numbered_frames_is_made_again():
    Path("take").mkdir()
    for number in range(3):
        Image.new("RGB", (64, 48)).save(f"take/{number}.png")
    with pytest.raises(InputError, match="may be one video's frames"):
        api.read(videos="take", output="out", format="srt")
    api.read("take", "out/take.srt")
    assert "Wrote 1 .srt" in api.read(videos="take", output="out", format="srt")
