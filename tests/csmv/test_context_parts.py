"""A comment's context, and the calibration, without a model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csmv_jax.data.context import ContextSettings, Sections, Surroundings
from csmv_jax.evaluation import calibration
from csmv_jax.predict.context_columns import ContextColumns
from tfds_builders import csmv
from videotext.errors import InputError
from videotext.io import tables
from videotext.pretrained.text import Tokenizer

WORDS = list("abcdefghijklmnopqrstuvwxyz")
TOKENIZER = Tokenizer.from_texts(WORDS)
ID_OF = {word: int(ids[1]) for word, ids in zip(WORDS, TOKENIZER.encode(WORDS, 3), strict=True)}
LABELS = st.tuples(st.integers(-1, 2), st.integers(-1, 7))
ROWS = st.lists(
    st.tuples(
        st.sampled_from("xy"), st.sampled_from(WORDS), st.sampled_from(["", "p", "q"]), LABELS
    ),
    min_size=1,
    max_size=60,
)
seeded = settings(max_examples=40, derandomize=True, deadline=None)


def sections_of(rows, size=4):
    made = Sections(size)
    for row in rows:
        made.add(*row)
    return made


def surroundings(rows, earlier=(), size=4, **masking):
    videos, texts = [row[0] for row in rows], [row[1] for row in rows]
    both = sections_of(rows, size), sections_of(earlier, size)
    sizes = ContextSettings(context_size=size, context_tokens=2, **masking)
    return Surroundings(texts, videos, *both, TOKENIZER, sizes, masks=bool(masking))


def seen_by(context, row):
    found = zip(context.others[row, :, 0], *(x[row] for x in context.labels.values()), strict=True)
    return {WORDS[token - ID_OF["a"]]: (o, e) for token, o, e in found if token >= 0}


def test_a_context_worked_out_by_hand():
    earlier = [("x", "a", "p", (0, 1)), ("x", "b", "p", (2, 3)), ("y", "c", "q", (1, 1))]
    rows = [("x", "a", "", (-1, -1)), ("x", "b", "", (1, -1)), ("x", "d", "", (-1, -1))]
    rows += [("z", "e", "#Q", (0, 0))]
    context = surroundings(rows, earlier)(np.array([0, 2, 3, -1]), ())
    assert seen_by(context, 0) == {"b": (1, 3), "d": (-1, -1)}
    assert seen_by(context, 1) == {"a": (0, 1), "b": (1, 3)}
    assert seen_by(context, 2) == seen_by(context, 3) == {}
    assert context.hashtag[:, 0].tolist() == [ID_OF["p"], ID_OF["p"], ID_OF["q"], -1]
    assert context.own[:, 0].tolist() == [ID_OF["a"], ID_OF["d"], ID_OF["e"], -1]


@seeded
@given(ROWS, LABELS, st.booleans())
def test_a_comments_own_label_and_its_copies_have_no_bearing_on_its_context(rows, other, masks):
    changed = [(*row[:3], other) if row[:2] == rows[0][:2] else row for row in rows]
    masking = {"label_masking": 0.3} if masks else {}
    before, after = (surroundings(r, **masking)(np.array([0]), (1, 2)) for r in (rows, changed))
    np.testing.assert_equal(tuple(before), tuple(after))
    assert rows[0][1] not in seen_by(before, 0)


@seeded
@given(ROWS, st.randoms())
def test_a_section_does_not_depend_on_the_rows_order_and_survives_storing(rows, random):
    stored = sections_of(rows).to_json()
    assert sections_of(random.sample(rows, len(rows))).to_json() == stored
    assert Sections.from_json(stored, 4).to_json() == stored


def test_a_copy_in_other_case_or_spacing_is_no_context_either():
    rows = [("x", "'A  ", "", (-1, -1))]
    earlier = [("x", "a", "", (1, 1)), ("x", "b", "", (2, 2))]
    assert seen_by(surroundings(rows, earlier)(np.array([0]), ()), 0) == {"b": (2, 2)}


def test_a_large_section_keeps_its_labelled_comments():
    rows = [("x", word, "", (1, 1) if word in "kqz" else (-1, -1)) for word in WORDS]
    seen = seen_by(surroundings(rows)(np.array([0]), ()), 0)
    assert len(seen) == 4 and {word for word in seen if seen[word] == (1, 1)} == set("kqz")


def test_masks_follow_the_seed_and_the_example_at_the_stated_rates():
    rows = [("x", word, "p", (1, 1)) for word in WORDS]
    masked, everyone = surroundings(rows, label_masking=0.25, absence=0.1), np.arange(26)
    drawn = [masked(everyone, (0, step)) for step in range(60)]
    shown = np.mean([context.labels["opinion"] >= 0 for context in drawn])
    assert shown == pytest.approx(0.75 * 0.9 * 0.9, abs=0.03)
    assert np.mean([context.hashtag[:, 0] < 0 for context in drawn]) == pytest.approx(0.1, abs=0.03)
    assert np.mean([~context.sees_video for context in drawn]) == pytest.approx(0.1, abs=0.03)
    assert seen_by(masked(np.array([-1, 7]), (0, 3)), 1) == seen_by(drawn[3], 7)
    assert (surroundings(rows)(everyone, (0, 0)).labels["opinion"] == 1).all()


def read_sections(path):
    with tables.spool_table(path, ["video_id", "comment"], []) as table:
        columns = ContextColumns(table, lambda _, row: row["video_id"], Sections(4), csmv.LABELS)
        return columns.sections({"x"}).to_json()


def test_context_columns_are_read_however_people_write_them(tmp_path):
    clean, saved = tmp_path / "clean.csv", tmp_path / "saved.csv"
    clean.write_text("video_id,comment,hashtag,opinion_label,emotion_label\nx,a,nba,neutral,\n")
    header = "video_id;comment;Hashtags;Opinion Label;emotion_label;emotion"
    saved.write_text(f"{header}\r\nx;a;#NBA; Neutral ;N/A;joy\r\ny;b;;;;\r\n", "utf-16")
    wanted = {"x": {"hashtags": ["nba"], "comments": {"a": (1, -1)}}}
    assert read_sections(clean) == read_sections(saved) == wanted


def test_earlier_predictions_are_not_taken_for_labels_and_bad_labels_are_listed(tmp_path, caplog):
    caplog.set_level("INFO", "csmv_jax")
    path = tmp_path / "table.csv"
    path.write_text("video_id,comment,opinion,emotion_lable\nx,a,positive,joy\n")
    assert read_sections(path)["x"]["comments"] == {"a": (-1, -1)}
    assert "Your labels" not in caplog.text
    path.write_text("video_id,comment,emotion_label\nx,a,joy\nx,b,\n")
    assert read_sections(path) and "Your labels on 1 row(s) are context" in caplog.text
    path.write_text("video_id,comment,emotion_label\nx,a,happy\nx,b,joy\ny,c,3\n")
    with pytest.raises(InputError, match=r"(?s)2 row.*line 2: emotion_label is 'happy'.*line 4"):
        read_sections(path)


def test_the_calibration_error_by_hand():
    chances = np.array([[0.9, 0.1], [0.1, 0.9], [0.55, 0.45], [0.0, 1.0]])
    error = calibration.calibration_error(chances, np.array([0, 0, 0, 1]))
    assert error == pytest.approx((2 * 0.4 + 0.45 + 0) / 4)


def test_a_blank_comment_gives_its_hashtag_and_takes_no_place(tmp_path):
    (path := tmp_path / "table.csv").write_text("video_id,comment,hashtag\nx, ,nba\nx,a,\n")
    assert read_sections(path) == {"x": {"hashtags": ["nba"], "comments": {"a": (-1, -1)}}}
