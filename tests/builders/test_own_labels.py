"""Label columns of a user's own, and telling them from earlier predictions."""

import json
import logging
import random

import numpy as np
import pytest

from tfds_builders import csmv
from tfds_builders.csmv.source import labelled
from videotext.comment_data import classes, columns
from videotext.comment_data.prediction_columns import AddedColumns
from videotext.errors import InputError
from videotext.io import tables

pytestmark = pytest.mark.usefixtures("data_dir")


@pytest.fixture
def read(tmp_path):
    """The classes, and each comment's labels by name, of a table's text or rows."""

    def read(table, labels="", suffix=".csv", **options):
        path = tmp_path / f"labels{suffix}"
        path.write_text(table) if isinstance(table, str) else tables.write_table(path, table)
        splits, extras = labelled.read(path, labelled.Options(columns.names_in(labels), **options))
        known, found = extras.classes or csmv.LABELS, {}
        for record in (record for split in splits.values() for record in split):
            numbers = extras.labels.get(record.id, record[-2:])
            pairs = zip(known.values(), numbers, strict=True)
            found[record.text] = [names[n] for names, n in pairs if n >= 0]
        return extras.classes, found

    return read


def column(*cells):
    return [{"video_id": "v", "comment": str(n), "Stance": cell} for n, cell in enumerate(cells)]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx"])
@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (
            ["FAVOR", " favor", "FAVOR.", "None", "against", "N/A", None],
            ["against", "FAVOR", "None"],
        ),
        ([10, "2", 2.0, "2,0", -1, "-0", 0.5, float("nan")], ["-1", "0", "0.5", "2", "10"]),
        ([True, "TRUE", False], ["false", "true"]),
        (["=up", "-down", "ủng hộ"], ["-down", "=up", "ủng hộ"]),
    ],
)
def test_classes_are_those_that_the_column_holds(read, cells, wanted, suffix):
    assert read(column(*cells), "stance", suffix)[0] == {"stance": wanted}


def test_the_order_of_the_rows_does_not_change_the_classes():
    rng = random.Random(0)
    for _ in range(50):
        cells = [rng.choice(["a", "A", "b", "B ", "1", "1.0", "", "c."]) for _ in range(12)] + ["z"]
        assert classes.classes_in(cells, "") == classes.classes_in(rng.sample(cells, 13), "")


def test_several_labels_with_gaps_and_an_empty_text(read):
    text = "video_id,comment,Is spam?,topic\na,,yes,cats\nb,two,no,\nc,three,,dogs\nd,four,,\n"
    assert read(text, "Is spam?, topic") == (
        {"is_spam": ["no", "yes"], "topic": ["cats", "dogs"]},
        {"": ["yes", "cats"], "two": ["no"], "three": ["dogs"]},
    )


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (column(*(f"remark {n}" for n in range(30))), "stance", "30 different values .* free text"),
        (column(*(n / 7 for n in range(30))), "stance", "a measurement"),
        (column(*(n // 2 for n in range(2002))), "stance", "at most 1,000 classes"),
        (column("yes", "YES", ""), "stance", "only the class 'yes'"),
        (column("a", "b"), "stanse", "no column stanse .it has video_id, comment, Stance"),
        (column("a", "b"), "", r"no column opinion or emotion .* --config\.data\.labels"),
        (column("a", "b"), "Comment", "cannot be a label"),
        (column("a", ["a", "b"]), "stance", "line 2: stance is .* one class"),
    ],
)
def test_a_column_that_is_no_label_is_refused(read, rows, labels, message):
    with pytest.raises(InputError, match=message):
        read(rows, labels, ".jsonl")


def test_the_columns_that_are_read_are_named(read, caplog):
    text = "video_id,comment,Opinion,opinion_corrected,Emotions\na,b,neutral,positive,joy"
    assert read(text)[1] == {"b": ["neutral"]}
    assert "opinion labels are in 'Opinion'" in caplog.text
    assert "emotion labels are in no column" in caplog.text
    named = "opinion=opinion_corrected,emotion=emotions"
    assert read(text, columns=named)[1] == {"b": ["positive", "joy"]}


def test_rare_classes_and_those_missing_from_train_are_named(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("videotext"), "propagate", True)
    caplog.set_level(logging.INFO, "videotext")
    classes.log_rare("stance", ["oppose", "suport", "support", "x"], [0, 2] * 5 + [1])
    assert "2 class(es) of stance" in caplog.text
    assert "'suport' (1), 'x' (0)" in caplog.text


@pytest.mark.parametrize(
    "header",
    ["Opinion,opinion", "opinion,opinion_label", "opinion,opinion", "input_opinion,OPINION"],
)
def test_two_columns_for_one_label_are_refused_by_name(read, header):
    with pytest.raises(InputError, match=f"the columns {header.replace(',', ' and ')}"):
        read(f"video_id,comment,{header}\na,b,neutral,positive")
    assert read(f"video_id,comment,{header}\na,b,,positive")[1] == {"b": ["positive"]}


def predicted(comment, shown="positive", **own):
    chances = {"positive": 0.6, "neutral": 0.3, "negative": 0.1}
    added = {"opinion": shown, "opinion_confidence": 0.600000024, "opinion_probs": chances}
    return {"video_id": "v", "comment": comment, **own, **added}


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx"])
@pytest.mark.parametrize("own", ["Opinion", "input_opinion", "Opinion label"])
def test_only_a_persons_labels_and_corrections_are_read(read, own, suffix):
    rows = [
        predicted("given", **{own: "negative"}),
        predicted("confirmed", **{own: "Positive"}),
        predicted("typed over", "Neutral", **{own: ""}),
        predicted("left alone", **{own: ""}),
    ]
    wanted = {"given": ["negative"], "confirmed": ["positive"], "typed over": ["neutral"]}
    assert read(rows, "", suffix)[1] == wanted
    accepted = read(rows, "", suffix, accepts_predictions=True)[1]
    assert accepted == wanted | {"left alone": ["positive"]}


def test_predictions_alone_or_at_odds_with_a_correction_are_refused(read):
    with pytest.raises(InputError, match=r"none of your labels.*accept_predictions"):
        read([predicted("a"), predicted("b")])
    with pytest.raises(InputError, match="line 2: Opinion is 'negative', and opinion was changed"):
        read([predicted("a", "neutral", Opinion="negative")])
    twice = predicted("a", input_opinion="neutral")
    del twice["opinion_confidence"]  # as the first release wrote a table that it labelled twice
    with pytest.raises(InputError, match="input_opinion may hold your labels or earlier"):
        read([twice])


def test_clips_of_one_source_video_share_a_split_and_keep_their_places(tmp_path):
    rows = [
        {
            "video_id": f"{v}-{n}",
            "comment": "",
            "kind": n % 2,
            "Source video": v,
            "position": f"1:0{n}",
        }
        for v in "abcdefghijkl"
        for n in range(4)
    ]
    (tmp_path / "labels.json").write_text(json.dumps(rows))
    for name in ("csmv_custom/comments", "csmv_custom/comments_by_video"):
        data = csmv.load(name, tmp_path / "labels.json", tmp_path / "data", labels=["kind"])
        splits = [data.comments(split) for split in ("train", "validation", "test")]
        assert [len({place.source_video for place in one.places}) for one in splits] == [9, 1, 2]
        test = splits[2]
        for clip, place, kind in zip(test.video_ids, test.places, test.labels["kind"], strict=True):
            assert (place, kind) == ((clip[0], 60 + int(clip[2])), int(clip[2]) % 2)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_label_typed_where_the_model_gave_none_is_the_persons(read, suffix):
    added = predicted("added") | {"opinion_confidence": None, "opinion_probs": None}
    assert read([predicted("left alone"), added], "", suffix)[1] == {"added": ["positive"]}


def test_predictions_stay_marked_when_their_probabilities_are_deleted(read, tmp_path):
    rows = [predicted("given", Opinion="neutral"), predicted("left alone", Opinion="")]
    for row in rows:
        del row["opinion_probs"]
    with pytest.raises(InputError, match="lacks opinion_probs, so corrections"):
        read(rows)
    with tables.spool_table(tmp_path / "labels.csv") as table:
        added = AddedColumns(table, csmv.LABELS, has_errors=False)
        again = [
            added.joined(row, {"opinion": np.array([0.2, 0.1, 0.7])}, None) for _, row in table
        ]
    assert [(row["input_opinion"], row["opinion"]) for row in again] == [
        ("positive", "negative")
    ] * 2
    assert read(again)[1] == {"given": ["neutral"]}


HEADER = "video_id,comment,opinion,opinion_probs_positive,opinion_probs_neutral"


def test_corrections_are_seen_beside_percentages(read):
    assert read(f"{HEADER}\nv,a,positive,60%,40%\nv,b,neutral,60%,40%")[1] == {"b": ["neutral"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\nv,a,neutral,high,low", "not all numbers"),
        (
            f"{HEADER},Opinion\nv,a,neutral,,,positive\nv,b,neutral,,,",
            "figures beside it are blank",
        ),
        (f"{HEADER}\nv,a,positive,.6,.4\nv,b,,.6,.4", "has blanks beside the model's figures"),
        (f"{HEADER.title()}\nv,a,positive,.6,.4", "Opinion_Probs_Positive seems renamed"),
        (f"{HEADER},input_opinion\nv,a,positive,.6,.4,neutral", "may hold your labels or earlier"),
    ],
)
def test_an_unclear_sheet_is_refused_and_predict_loses_none_of_it(read, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
    with tables.spool_table(tmp_path / "labels.csv") as table:
        added, rows = AddedColumns(table, csmv.LABELS, has_errors=False), list(table.rows)
    again = [added.joined(row, {"opinion": np.array([0.2, 0.1, 0.7])}, None) for row in rows]
    for before, after in zip(rows, again, strict=True):
        assert list(after.values())[: len(before)] == list(before.values())
    assert "input_opinion" not in text or "unsure_input_opinion" in again[0]


def test_a_persons_own_confidence_marks_nothing(read):
    assert read("video_id,comment,opinion,opinion_confidence\nv,a,neutral,0.6579")[1] == {
        "a": ["neutral"]
    }


@pytest.mark.parametrize(("mine", "kept"), [(None, []), ("a typo", ["input_error"])])
def test_predict_replaces_its_own_reasons_and_keeps_a_persons_column(tmp_path, mine, kept):
    blank = predicted("", None) | {"opinion_confidence": None, "opinion_probs": None}
    rows = [predicted("a") | {"error": mine}, blank | {"error": "It is blank."}]
    tables.write_table(tmp_path / "a.csv", rows)
    with tables.spool_table(tmp_path / "a.csv") as table:
        again = AddedColumns(table, csmv.LABELS, True).joined(next(iter(table.rows)), {}, None)
    assert [name for name in again if "error" in name] == [*kept, "error"]
