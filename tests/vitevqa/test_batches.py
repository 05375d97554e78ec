import dataclasses
import string
from fractions import Fraction

import numpy as np
import pytest

from tests.vitevqa.tiny import TinyData, tiny_task, training_pack
from tfds_builders.m4_vitevqa import Question
from videotext.engine.sampling import TrainingPlan
from videotext.settings import TrainSettings
from vitevqa_jax.data import shapes, spelling
from vitevqa_jax.data.synthetic import SyntheticData
from vitevqa_jax.data.vocabulary import END, Vocabulary

BIGRAMS = (
    "th he in er an re es on st nt en at ed nd to or ea ti ar te ng al it as is ha et se ou of "
    "le sa ve ro ra ri hi ne me de co ta ec si ll so na li la el"
)


def phoc_by_definition(word):
    alphabet = string.ascii_lowercase + string.digits
    word = "".join(letter for letter in word.lower() if letter in alphabet)

    def holds(piece, level, region):
        low, high = (Fraction(len(word) * edge, level) for edge in (region, region + 1))
        starts = [at for at in range(len(word)) if word.startswith(piece, at)]
        overlaps = (min(high, at + len(piece)) - max(low, at) for at in starts)
        return any(overlap >= Fraction(len(piece), 2) for overlap in overlaps)

    levels = [(2, alphabet), (3, alphabet), (4, alphabet), (5, alphabet), (2, BIGRAMS.split())]
    return [holds(p, n, region) for n, pieces in levels for region in range(n) for p in pieces]


@pytest.mark.parametrize("word", ["", "字", "a", "the", "Beyond", "$4.90", "international-2024"])
def test_phoc(word):
    assert spelling.phoc(word).tolist() == phoc_by_definition(word)


def test_a_misread_word_shares_ngrams_with_the_right_one():
    right, misread, other = (set(spelling.ngram_hashes(w)) - {-1} for w in ("Exit", "ex1t", "stop"))
    assert (len(right), len(right & misread), len(right & other)) == (10, 1, 0)
    assert len(spelling.ngram_hashes("x\ud83d" + string.ascii_letters)) == spelling.NGRAMS


def test_vocabulary_counts_videos():
    questions = [Question("", v, "", (a,)) for v, a in ["1b", "1B", "1a", "2a", "2,"]]
    assert Vocabulary.from_questions(questions).words == ["a", "b"]
    assert Vocabulary.from_questions(questions, least_videos=2).words == ["a"]


def test_spellings_and_reading_them_back():
    vocabulary, ocr = Vocabulary(["main", "street"]), ["MAIN", "1,000", "Main,"]
    assert vocabulary.spellings(["Main Street"], ocr) == [(2, 3), (4, 3), (6, 3)]
    assert vocabulary.spellings(["main road", "", "1000"], ocr) == [(5,)]
    assert len(vocabulary.spellings(["main " * 26, "street"], ocr)) == 21
    assert vocabulary.read([5, 3, 4, END, 2], ocr) == ("1,000 street MAIN", [1, 0])


class Asked(TinyData):
    def questions(self, split):
        cases = [("3", "w1 w7"), ("0", "w1"), ("0", "w7 " * 9), ("5", "w3"), ("1", "")]
        return [Question(str(n), video, "what", (a,)) for n, (video, a) in enumerate(cases)]


def test_targets_with_copies_no_text_a_long_answer_and_too_many_tracks():
    task = tiny_task(data=Asked())  # classes: begin, end, w1, w3, w7, then W0 W1 W2 W3 W4 W0 ...
    pack = training_pack(task, [0, 1, 2, 3, 4, -1])
    first = [np.flatnonzero(row).tolist() for row in pack.targets.first]
    assert first == [[2, 6, 11], [2], [4], [3, 8, 13], [], []]
    words = pack.targets.words.tolist()
    assert words[0][1:] == [4, END, -1, -1]
    assert words[1:3] == [[2, END, -1, -1, -1], [4] * 5]
    assert words[4:] == [[-1] * 5] * 2
    assert (pack.ocr.slots >= 0).sum(1).tolist() == [9, 0, 0, 12, 1, 0]
    examples, rows = task.examples("train"), np.array([0])
    shape, _ = examples.shapes_that_fit(rows[None, None])[-1]
    drawn = {examples.pack(rows, shape, (0, step)).targets.words[0, 0] for step in range(30)}
    assert drawn == {2, 6, 11}


def test_fasttext_vectors_and_long_videos_reach_the_pack():
    class Long(TinyData):
        fasttext_width = 3

        def video(self, video_id):
            video = super().video(video_id)
            tracks = dataclasses.replace(
                video.tracks,
                fasttext=video.tracks.appearance[:, :3],
                first_frames=np.int32([1_500_000]),
                last_frames=np.int32([2_999_999]),
            )
            return dataclasses.replace(video, tracks=tracks, frame_count=3_000_000)

    features = training_pack(tiny_task(data=Long()), [1]).ocr.features
    np.testing.assert_array_equal(features.fasttext[0], Long().video("1").tracks.fasttext[0])
    assert features.times[0].tolist() == [512, 1023]


@pytest.mark.parametrize("seed", range(40))
def test_plans_hold_every_example_in_few_shapes(seed):
    rng = np.random.default_rng(seed)
    count, packs, rows = rng.integers(1, [300, 9, 20])
    lengths = rng.integers([2, 0], [21, rng.choice([1, 8, 201])], size=(count, 2))

    def fits(pack, shape):
        real = lengths[pack[pack >= 0]]
        return (real.sum(0) <= shape[:2]).all() and (real <= shape[2:4]).all()

    plan = shapes.evaluation_batches(lengths, packs, rows)
    everyone = np.concatenate([batch.examples.ravel() for batch in plan])
    assert sorted(everyone[everyone >= 0]) == list(range(count))
    assert len({(batch.shape, batch.examples.shape) for batch in plan}) <= 3
    assert all(len(b.examples) == packs and b.examples.shape[1] <= rows for b in plan)
    assert all(fits(pack, batch.shape) for batch in plan for pack in batch.examples)

    batches = rng.integers(-1, count, size=(10, packs, rows))
    batches[0] = lengths[:, 1].argmax()
    ladder = shapes.training_shapes(lengths, batches, 3)
    assert len(ladder) <= 4 and ladder[-1][1].all()
    assert [s for s, _ in ladder] == [s for s, _ in shapes.training_shapes(lengths, batches[5:], 3)]
    for shape, fitting in ladder:
        assert fitting.tolist() == [all(fits(pack, shape) for pack in one) for one in batches]


def test_padding_is_small_at_the_real_sizes():
    task = tiny_task(data=SyntheticData(), ocr_tokens=200)
    train, validation = task.examples("train"), task.examples("validation")
    plan = TrainingPlan(train, TrainSettings(batch_size=64), seed=0, packs=1)
    for examples, batches in [
        (train, [plan.batch(step) for step in range(plan.steps)]),
        (validation, validation.plan_evaluation(1, 32)),
    ]:
        used = sum(examples.sizes(batch.examples).sum(0) for batch in batches)
        padding = 1 - used / np.sum([batch.shape[:2] for batch in batches], axis=0)
        print(f"Padding of question and OCR slots: {padding.round(3)}")
        assert (padding < 0.15).all()
