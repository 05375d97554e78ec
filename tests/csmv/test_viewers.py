"""What viewers said, in the report; and which languages a comment may be in."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

from csmv_jax.data import languages
from csmv_jax.predict import context_columns, table_files, themes
from csmv_jax.predict.themes import Said, Viewers
from tests.support import read_lines
from videotext.io import tables, video
from videotext.io.tables.table import Columns


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0:42 lol, and 12:05!", {42, 725}),
        ("at 1:02:03.", {3723}),
        ("看1\uff1a30那里", {90}),
        ("up at 10:30 pm, 7:15AM", set()),
        ("16:9, 2:1, 123:45, 1:234, 3:61, 12:30:45:10", set()),
    ],
)
def test_times_are_read(text, seconds):
    assert themes.seconds_in(text) == seconds


def test_near_times_are_one_moment_and_none_is_past_the_end():
    viewers = Viewers()
    for text, likes in [("0:42 a", 1), ("0:42 b", 0), ("0:43 c", 9), ("0:10", 0), ("3:16", 0)]:
        viewers.add(Said(text, {}, likes, None))
    found = [(x["second"], x["count"], x["quote"].text) for x in viewers.moments(60)]
    assert found == [(10, 1, "0:10"), (42, 3, "0:43 c")]


def test_themes_have_their_shares_words_and_liked_quotes():
    viewers, rng = Viewers(), np.random.default_rng(0)
    for axis, (word, count) in enumerate([("music", 7), ("recipe", 20), ("好看", 13)]):
        for n in range(count):
            opinion = {"opinion": "negative" if n < 5 else "positive"}
            vector = np.eye(8)[axis] + rng.normal(0, 0.01, 8) * (n != 3)
            viewers.add(Said(f"the video {word} {n}", opinion, 10 * (n == 3), vector))
    found = viewers.themes()
    assert [(x["words"], x["share"]) for x in found] == [
        (["recipe"], 0.5),
        (["好看"], 0.325),
        (["music"], 0.175),
    ]
    assert found[0]["counts"] == {("opinion", "negative"): 5, ("opinion", "positive"): 15}
    assert found[0]["likes"] == 1 / 3 and len(found[0]["quotes"]) == 2
    assert found[0]["quotes"][0].text == "the video recipe 3"


def test_a_theme_names_a_word_once_and_quotes_those_who_use_it():
    viewers, rng = Viewers(), np.random.default_rng(0)
    for n in range(20):
        text = "patriotic patriotism" if n in (4, 6) else "so it is" if n % 2 == 0 else "工作室"
        vector = np.eye(8)[n % 2] + rng.normal(0, 0.01, 8) * (n not in (2, 4))
        viewers.add(Said(f"{text} {n}", {}, 0, vector))
    english, chinese = sorted(viewers.themes(), key=lambda theme: theme["words"])
    assert english["words"] == ["patriotic"] and len(chinese["words"]) == 1
    assert "patriotic" in english["quotes"][0].text


def test_likes_are_read_as_exports_write_them():
    cells = [7, "12", 3.0, "1,234", "1.2K", "1,5万", "3M", None, "many", -4]
    rows = [{"comment": "x", "diggCount": cell} for cell in cells]
    with tables.spool_rows(rows, Columns(["comment"], [])) as table:
        found = list(map(context_columns.likes_in(table), table.rows))
    assert found == [7, 12, 3, 1234, 1200, 15_000, 3_000_000, 0, 0, 0]


def test_the_report_shows_themes_and_the_named_frame_before_the_doubtful(mine, model, tmp_path):
    texts = [f"<i>{('love', 'hate', 'look')[n % 3]} it {n}" for n in range(30)] + ["0:01 <i>"]
    rows = [{"video_id": "v0", "comment": text, "Likes": 1234} for text in texts]
    tables.write_table(tmp_path / "in.csv", rows)
    paths = tmp_path / "in.csv", tmp_path / "out.csv"
    table_files.predict(model, *paths, videos=mine / "videos", report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert page.index("What viewers said") < page.index("Moments") < page.index("most doubtful")
    assert "♥ 1,234" in page and "<i>0" not in page and "0:01 &lt;i&gt;" in page
    assert sum(map(int, re.findall(r"(\d+)% of comments", page))) == pytest.approx(100, abs=2)
    jpeg = re.search(r'frame at 0:01" src="data:image/jpeg;base64,([^"]+)', page)[1]
    [(_, frame)] = video.frames_at(mine / "videos/v0.mkv", [1])
    shown = np.mean(Image.open(io.BytesIO(base64.b64decode(jpeg))), (0, 1))
    np.testing.assert_allclose(shown, frame.rgb().mean((0, 1)), atol=4)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("hii video ni mbaya sana, sijaipenda kabisa", "sw"),
        ("খুব খারাপ 👎 @someone", "bn"),
        ("ভালো", "bn"),
        *[(x, None) for x in ("太难看了", "lmaooo fr", "ಠ_ಠ", "so bad ಠ_ಠ", "🤮", "12:30", "ok")],
        ("\U0001d4f5\U0001d4f8\U0001d4ff\U0001d4ee this", None),
    ],
)
def test_only_a_sure_other_language_is_named(text, code):
    assert languages.other_than(["en", "zh", "yue", "wuu"], text) == code


def test_a_language_that_the_model_lacks_gets_a_reason(mine, model, tmp_path, monkeypatch):
    monkeypatch.setitem(model.task.assets, "languages", ["en"])
    texts = ["what a lovely video", "மோசமான வீடியோ"]
    tables.write_table(tmp_path / "in.csv", [{"video_id": "v0", "comment": x} for x in texts])
    paths = tmp_path / "in.csv", tmp_path / "out.jsonl", mine / "extracted"
    table_files.predict(model, *paths, report=tmp_path / "r.html")
    read, unread = read_lines(paths[1])
    assert read["opinion"] and not read["error"]
    assert unread["opinion"] is None and "cannot read (probably ta)" in unread["error"]
    assert "1 comment(s) in languages" in (tmp_path / "r.html").read_text()
