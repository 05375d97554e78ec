import collections

import numpy as np
import pytest

from tfds_builders import m4_vitevqa
from tfds_builders.m4_vitevqa.demo import rendering, scenes


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    m4_vitevqa.write_demo(folder / "source", videos=100, processes=1)
    return m4_vitevqa.load("m4_vitevqa_demo", folder / "source", folder / "data")


def asked(data, words):
    """The questions with these words, each with its video's tracks and its answer's place."""
    for question in (one for split in data.splits for one in data.questions(split)):
        tracks, word = data.video(question.video_id).tracks, question.answers[0].split()[0]
        if words in question.question and word in tracks.texts:
            yield question, tracks, tracks.texts.index(word)


def test_most_test_answers_are_new_and_so_are_all_test_videos(data):
    train, test = data.questions("train"), data.questions("test")
    known = {one.answers for one in train}
    assert np.mean([one.answers not in known for one in test]) > 0.5
    assert not {one.video_id for one in train} & {one.video_id for one in test}
    assert data.video(test[0].video_id).frames.shape == (3, scenes.FRAME_SIDE, scenes.FRAME_SIDE, 3)


def test_tracks_repair_misreadings_and_one_frame_is_not_enough(data):
    copied = [one for one in data.questions("train") if one.answers[0] not in ("yes", "no")]

    def share_found(texts):
        return np.mean([set(one.answers[0].split()) <= set(texts(one.video_id)) for one in copied])

    assert share_found(data.track_texts) > 0.98
    assert share_found(data.middle_texts) < 0.7
    assert any(set(data.middle_texts(one)) - set(data.track_texts(one)) for one in data.video_ids)


def test_labels_mark_time_and_looks(data):
    for one in data.questions("train"):
        needs_time = any(word in one.question for word in ("first", "last", "after"))
        needs_looks = any(colour in one.question for colour in scenes.SIGN_COLOURS)
        assert (one.difficulty == "hard", one.kind == "vision") == (needs_time, needs_looks)


def test_time_answers_follow_from_the_tracks(data):
    for word, pick in (("first", np.min), ("last", np.max)):
        found = list(asked(data, word))
        assert len(found) > 30
        assert all(t.first_frames[place] == pick(t.first_frames) for _, t, place in found)


def test_appearance_tells_the_colour(data):
    rows = {
        colour: np.array([tracks.appearance[place] for _, tracks, place in asked(data, colour)])
        for colour in scenes.SIGN_COLOURS
    }
    centres = np.array([one.mean(axis=0) for one in rows.values()])
    for index, one in enumerate(rows.values()):
        nearest = np.linalg.norm(one[:, None] - centres, axis=-1).argmin(axis=1)
        assert np.mean(nearest == index) > 0.95


@pytest.mark.parametrize("words", ["price", "score", "sign", "first", "last"])
def test_wording_does_not_give_away_the_place(data, words):
    places = collections.Counter(place for *_, place in asked(data, words))
    assert max(places.values()) < 0.45 * places.total()


def test_the_seed_decides_the_files(tmp_path):
    def content(name, seed):
        m4_vitevqa.write_demo(tmp_path / name, videos=3, seed=seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert content("a", 1) == content("b", 1) != content("c", 2)


def test_a_changed_generator_is_not_served_stale_data(monkeypatch):
    before = scenes.fingerprint()
    assert scenes.fingerprint() == before
    monkeypatch.setattr(rendering, "MISREAD_SHARE", 0.5)
    assert scenes.fingerprint() != before


@pytest.mark.slow
@pytest.mark.long
def test_the_whole_demo_is_generated_once():
    data = m4_vitevqa.load("m4_vitevqa_demo")
    assert len(data.video_ids) == scenes.VIDEOS
    asked_of = {one.video_id for split in data.splits for one in data.questions(split)}
    assert asked_of == {data.video(video_id).video_id for video_id in data.video_ids}
    assert m4_vitevqa.load("m4_vitevqa_demo").fingerprint == data.fingerprint
