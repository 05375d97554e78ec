"""The model that comes with the package."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import videotext
from csmv_jax.predict import BUILT_IN, table_files
from tests.csmv.made_up import chances
from tests.support import ROOT, read_lines
from tfds_builders import csmv
from videotext import api, cli
from videotext.configs import load_config
from videotext.io import tables


def test_it_is_small_pinned_and_credited():
    assert sum(path.stat().st_size for path in BUILT_IN.iterdir()) < 5_000_000
    manifest = json.loads((BUILT_IN / "manifest.json").read_text())
    assert len(manifest["export"]["frozen_encoder"].partition("@")[2]) == 40
    assert "sections" not in json.loads((BUILT_IN / "assets.json").read_text())
    card = (BUILT_IN / "README.md").read_text()
    assert all(words in card for words in ("UMSAB", "CC BY-NC-SA", "Qi Jia", "opinion_micro_f1"))
    for path in set(BUILT_IN.iterdir()) - {BUILT_IN / "model.safetensors"}:
        assert not re.search(r"""["`(\s](/|~/|[A-Z]:\\)\w""", path.read_text()), path


@pytest.fixture(scope="module")
def built_in():
    return videotext.load()


@pytest.mark.slow
def test_the_end_of_a_long_comment_counts(built_in):
    fond = "We watched your lovely videos together every weekend and they made us so happy. " * 5
    angry = "But this one is vile trash. I hate it, you disgusting liar. Never again. "
    past_the_encoder = fond * 7  # which has 512 positions
    texts = [fond, fond + angry * 2, past_the_encoder, past_the_encoder + angry * 150]
    rows = built_in.predict(texts)
    assert [row["opinion"] for row in rows] == ["positive", "negative"] * 2


@pytest.mark.slow
def test_the_shared_long_and_blank_comments(built_in, shared, tmp_path):
    def labelled(name):
        table_files.predict(built_in, shared / "data/exports" / name, tmp_path / "out.jsonl")
        return read_lines(tmp_path / "out.jsonl")

    assert [row["opinion"] for row in labelled("long_comment.csv")] == ["positive", "negative"]
    rows = labelled("blank_comment.csv")
    assert [row["opinion"] is None for row in rows] == [False, True, False, True]
    assert [row["error"] for row in rows] == [None, "The comment is blank."] * 2
    assert [row["opinion"] for row in built_in.predict(["", "\u3164"])] == [None, None]


@pytest.mark.slow
def test_it_reads_other_languages_and_emoji_or_says_that_it_cannot(built_in):
    liked = ["太好看了\uff0c非常喜欢", "me encanta este video", "отличное видео", "😍😍"]
    disliked = ["太难看了\uff0c浪费时间", "quelle vidéo horrible", "最悪の動画だ", "🤢🤮🤢"]
    rows = built_in.predict([*liked, *disliked, "hii video ni mbaya sana, sijaipenda kabisa"])
    assert [row["opinion"] for row in rows] == ["positive"] * 4 + ["negative"] * 4 + [None]
    assert "cannot read (probably sw)" in rows[-1]["error"]


@pytest.mark.slow
def test_no_angry_chinese_comment_is_positive(built_in, shared):
    rows = built_in.predict(tables.read_table(shared / "data/exports/not_english.csv").rows)
    assert [row["opinion"] for row in rows] == ["negative"] * 4


@pytest.mark.slow
def test_a_run_from_the_english_model_outlives_it(tmp_path):
    start, texts = tmp_path / "built_in", ["what a lovely dog ❤️", "that looks disgusting"]
    start.mkdir()
    for name in (path.name for path in BUILT_IN.iterdir()):
        words = ["git", "show", f"8502d06:csmv_jax/predict/built_in/{name}"]
        if (shown := subprocess.run(words, cwd=ROOT, capture_output=True)).returncode:
            pytest.skip("This clone lacks the release's commit.")
        (start / name).write_bytes(shown.stdout)
    rows = [{"comment": text, "opinion": "neutral", "split": "train"} for text in texts]
    tables.write_table(tmp_path / "labels.csv", rows)
    # A step too small to move the weights, so that the release's own figures are the reference.
    changes = {"data.source": tmp_path / "labels.csv", "init_from": start, "train.steps": 1}
    changes |= {"optimizer.learning_rate": 1e-12, "model.adapter_rank": 32}
    config = load_config("configs/context.py:custom,small", changes)
    results = api.train(config, tmp_path / "run")
    api.export(tmp_path / "run", tmp_path / "export")
    shutil.copytree(BUILT_IN, start, dirs_exist_ok=True)  # as an upgrade does
    assert api.train(config, tmp_path / "run") == results
    released = np.array([[0.96105, 0.03737, 0.00158], [0.06473, 0.10129, 0.83398]])
    released **= 1.0527  # without its temperature, which a new run does not take
    released /= released.sum(1, keepdims=True)
    for name in ("run", "export"):
        found = chances(videotext.load(tmp_path / name).predict(texts))
        np.testing.assert_allclose(found, released, atol=2e-4)


@pytest.mark.slow
def test_with_no_video_column_each_comment_is_read_alone(built_in):
    texts = ["well that happened", "I hate this", "awful, just awful", "so gross"]
    hashtags = ["#fyp", "", "#war", ""]
    rows = [{"comment": text, "hashtag": tag} for text, tag in zip(texts, hashtags, strict=True)]
    found = chances(built_in.predict(rows))
    alone = built_in.predict([row | {"video_id": f"v{n}"} for n, row in enumerate(rows)])
    np.testing.assert_allclose(found, chances(alone), atol=1e-5)
    together = built_in.predict([row | {"video_id": "v"} for row in rows])
    assert np.abs(found - chances(together)).max() > 0.02


@pytest.mark.slow
def test_predict_needs_no_workdir_and_writes_the_report_unless_a_page_is_there(tmp_path):
    texts = ["I love this so much ❤️", "ew that is disgusting 🤮", "this is so sad, rest in peace"]
    tables.write_table(tmp_path / "in.csv", ({"video_id": t, "comment": t} for t in texts))
    words = ["predict", f"--comments={tmp_path}/in.csv", f"--output={tmp_path}/out.xlsx"]
    cli.main(words)
    rows = tables.read_table(tmp_path / "out.xlsx").rows
    assert [row["opinion"] for row in rows[:2]] == ["positive", "negative"]
    assert [row["emotion"] for row in rows] == ["joy", "disgust", "sadness"]
    assert "most doubtful" in (tmp_path / "out.html").read_text()
    (tmp_path / "out.html").write_text("<p>My notes</p>")
    cli.main(words)
    assert (tmp_path / "out.html").read_text() == "<p>My notes</p>"


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.usefixtures("optimised")
def test_its_scores_on_unseen_videos(shared, tmp_path):
    data = csmv.load("csmv/comments_by_video", shared / "data/csmv/Comments_Anno")
    test = data.comments("test")
    content = b"".join(path.read_bytes() for path in BUILT_IN.iterdir())
    assert not any(
        t.encode() in content for t in data.comments("train").texts[:5000] if len(t) > 20
    )
    columns = {"video_id": test.video_ids, "comment": test.texts, "hashtag": test.hashtags}
    tables_given = {
        "with hashtags": columns,
        "without": {"video_id": test.video_ids, "comment": test.texts},
    }
    for name, given in tables_given.items():
        rows = (dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True))
        tables.write_table(tmp_path / "in.jsonl", rows)
        api.predict(comments=tmp_path / "in.jsonl", output=tmp_path / "out.jsonl")
        found, scores = read_lines(tmp_path / "out.jsonl"), []
        for label, true in test.labels.items():
            pairs = zip(found, true, strict=True)
            right = [row[label] == data.classes[label][n] for row, n in pairs if n >= 0]
            scores.append(100 * sum(right) / len(right))
        print(name, scores)
        assert name != "with hashtags" or (scores[0] >= 66 and scores[1] >= 59)


@pytest.mark.slow
def test_predicting_imports_neither_tfds_nor_orbax(tmp_path):
    (tmp_path / "in.csv").write_text("comment\nlovely\n")
    program = """
import sys
from videotext import cli
cli.main(sys.argv[1:])
assert not {"tensorflow_datasets", "orbax.checkpoint"} & sys.modules.keys()
"""
    words = ["predict", f"--comments={tmp_path}/in.csv", f"--output={tmp_path}/out.jsonl"]
    subprocess.run([sys.executable, "-c", program, *words], check=True)
    assert read_lines(tmp_path / "out.jsonl")[0]["opinion"] == "positive"
