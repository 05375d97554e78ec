"""Scripts that the default recogniser lacks."""

import functools
import hashlib
import http.server
import shutil
import threading

import pytest
from PIL import Image, features

from benchmarks.text_videos import Caption, render
from videotext import api
from videotext.errors import InputError
from vitevqa_jax.ocr import read_video, tracking
from vitevqa_jax.ocr.engines import languages, line_readers, missing_letters, recognition, tesseract
from vitevqa_jax.ocr.engines.recognition import Word

LINES = {
    "vi": "Cửa hàng mở lúc tám giờ",
    "ru": "Магазин закрыт до среды",
    "el": "Το μουσείο ανοίγει αύριο",
    "fa": "هوا امشب خیلی سرد است",
    "he": "החנות סגורה היום",
}


@pytest.fixture(autouse=True)
def served(tmp_path_factory, monkeypatch):
    """The folder from which a loopback server gives RapidOCR's recognisers. It starts empty."""
    folder = tmp_path_factory.mktemp("served")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    digest = hashlib.sha256(recognition.RECOGNISER.read_bytes()).hexdigest()
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(line_readers, "_source", lambda name: (f"{address}/{name}", digest))
        monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path_factory.mktemp("cache")))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        line_readers.line_reader.cache_clear()
        yield folder
        server.shutdown()
    line_readers.line_reader.cache_clear()


def picture(folder, *rows):
    image = Image.new("RGB", (480, 50 + 50 * len(rows)), "darkslateblue")
    for number, row in enumerate(rows):
        Caption(row, 0, 1, (30, 30 + 50 * number), ink="white").draw(image, 0)
    image.save(folder / "a.png")
    return folder / "a.png"


@pytest.mark.parametrize(
    "line",
    [
        *LINES.values(),
        "Tôi không biết",
        "Hà Nội mùa thu",
        "Tiếng Việt",
        "Xin chào các bạn",
        "Привет",
    ],
)
def test_letters_that_it_lacks_are_refused_or_left_out_but_never_misspelt(
    tmp_path, caplog, monkeypatch, line
):
    path = picture(tmp_path, line, "Channel 4 News")
    with pytest.raises(InputError, match=r"at 0.0 s.*--language=vi.*--language=en"):
        api.read(path, tmp_path / "a.srt")
    assert not (tmp_path / "a.srt").exists()
    monkeypatch.delattr(tracking, "scan")
    with pytest.raises(InputError, match="--language"):
        api.search(path, "news")
    with caplog.at_level("INFO"):
        assert [one.text for one in read_video(path, "en").lines] == ["Channel 4 News"]
    assert "That text is left out" in caplog.text


def test_a_stray_foreign_word_is_marked_or_put_right_but_never_misspelt(tmp_path, caplog):
    rows = {
        "We ate phở in Huế today": "We ate ph\ufffd in Hu\ufffd today",
        "The word λόγος is Greek": "The word \ufffd is Greek",
        "Welcome to МОСКВА": "Welcome to МОСКВА",
        "TAKE THE PAKET HOME": "TAKE THE PAKET HOME",
    }
    assert [line.text for line in read_video(picture(tmp_path, *rows)).lines] == [*rows.values()]
    assert "--language" in caplog.text


def test_a_lone_vietnamese_word_is_marked(tmp_path, caplog):
    rows = {"Phở": "Ph\ufffd", "Chợ": "Ch\ufffd", "Một": "M\ufffdt", "Nguyễn": "Nguy\ufffdn"}
    rows |= {word: word for word in ("Hot", "Chat", "Mr", "Não")}
    assert [line.text for line in read_video(picture(tmp_path, *rows)).lines] == [*rows.values()]
    assert "--language" in caplog.text


def test_languages_of_the_default_recogniser_are_not_refused(tmp_path):
    rows = ["Il a bu du thé à 5 h", "Sí, tú y yo", "Byl v Brně s námi", "Tu n'as pas dû"]
    rows += ["Da, să mă duc", "Mám to v autě", "Y a-t-il du thé ?", "It is a big dog"]
    assert [line.text for line in read_video(picture(tmp_path, *rows)).lines] == rows


@pytest.mark.parametrize(("end_s", "unread_s"), [(0.6, ()), (1.6, (0.36,))])
def test_what_gives_no_letters_counts_only_if_it_lasts(tmp_path, end_s, unread_s):
    captions = [Caption(LINES["ru"], 0.2, end_s, (20, 30), ink="white", plate="black")]
    path = render(tmp_path / "a.mp4", captions, 1.6, (440, 96), pan=100)
    assert tracking.scan(path).unread_s == unread_s


@pytest.mark.parametrize("name", ["vietnamese", "russian", "korean"])
def test_the_shared_clips_in_other_scripts_are_refused(shared, name):
    with pytest.raises(InputError, match=r"at 0.4, 2.4 s.*--language"):
        read_video(shared / "data" / "faults" / f"{name}.mp4")


@pytest.mark.parametrize("language", ["vi", "ru", "fa"])
def test_tesseract_reads_in_reading_order_and_leaves_english_alone(tmp_path, caplog, language):
    if languages.TESSERACT[language] not in tesseract.languages():
        pytest.skip("Tesseract does not have this language here.")
    if language == "fa" and not features.check("raqm"):
        pytest.skip("Pillow cannot join Persian letters here.")
    rows = [LINES[language], "Channel 4 News"]
    reading = read_video(picture(tmp_path, *rows), language)
    assert [line.text for line in reading.lines] == rows and "--language" not in caplog.text
    assert [track.text for track in reading.tracks] == " ".join(rows).split()
    lefts = [word.box[0] for word in reading.lines[0].words]
    assert lefts == sorted(lefts, reverse=language == "fa")


def test_a_recogniser_is_downloaded_once_and_used(tmp_path, served, monkeypatch):
    """The default recogniser stands in for it, since its real host is out of the tests' reach."""
    name, models = languages.RAPIDOCR["ru"], set()
    stand_in = shutil.copy(recognition.RECOGNISER, served / name)
    line_readers.line_reader("ru")
    line_readers.line_reader.cache_clear()
    stand_in.unlink()
    run = recognition._run
    monkeypatch.setattr(recognition, "_run", lambda model, x: models.add(model) or run(model, x))
    assert read_video(picture(tmp_path, "METPO"), "ru").lines[0].text == "METPO"
    assert any(name in str(model) for model in models)


def test_rapidocr_lists_each_recogniser(monkeypatch):
    monkeypatch.undo()
    for name in set(languages.RAPIDOCR.values()):
        url, digest = line_readers._source(name)
        assert url.endswith(f"/{name}.onnx") and len(digest) == 64
    assert languages.RAPIDOCR.keys() <= languages.TESSERACT.keys() - languages.BUILT_IN


def test_a_wrong_download_with_no_tesseract_and_a_wrong_code_name_the_cure(
    tmp_path, served, monkeypatch
):
    (served / languages.RAPIDOCR["ko"]).write_text("Please log in")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"(?s)could not be downloaded.*tesseract-ocr-kor"):
        read_video(picture(tmp_path, "a"), "ko")
    for code in ("russian", "", "../x", 7):
        with pytest.raises(InputError, match=r"ISO 639-1.* ru, "):
            read_video(tmp_path / "a.png", code)


def test_what_is_recognised_from_the_left_is_put_in_reading_order():
    seen = ["!" + "است"[::-1], "12.5", "New", "York", "قیمت"[::-1]]
    words = line_readers.in_reading_order(tuple(Word(text, 1, 1, (0, 1)) for text in seen))
    assert [word.text for word in words] == ["قیمت", "New", "York", "12.5", "است!"]


@pytest.mark.parametrize(("place", "text"), [(0.375, "JAYA"), (0.25, "J\ufffdAYA")])
def test_a_doubt_marks_a_gap_but_never_replaces_a_plain_letter(place, text):
    word = Word("JAYA", 0.95, 0.9, (0, 1), (0.125, 0.375, 0.625, 0.875), (0.1, place))
    assert missing_letters._mark(word, squares=4, is_sentence=True).text == text
