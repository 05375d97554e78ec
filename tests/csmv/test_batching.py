"""Seeded properties of sampling, packing and the plan of an evaluation."""

import numpy as np
import pytest

from tests.csmv import made_up
from videotext.engine import sampling
from videotext.settings import TrainSettings


def random_examples(seed):
    rng = np.random.default_rng(seed)
    comments, videos = rng.integers(1, 400), rng.integers(1, 60)
    tokens = np.clip(rng.lognormal(rng.uniform(1, 4.5), rng.uniform(0, 1), comments), 2, 512)
    video_of = (videos * rng.random(comments) ** 3).astype(int)
    made = made_up.examples(tokens.astype(int), video_of, rng.integers(1, 300, videos), 180, seed)
    return *made, video_of, rng


def assert_holds_whole_examples(examples, batch, tokens, features, video_of):
    for rows in batch.examples:
        text, video, labels = examples.pack(rows, batch.shape)
        assert ((labels["opinion"] >= 0) == (rows >= 0)).all()
        for comment in np.flatnonzero(rows >= 0):
            row, timeline = text.row[comment], video.timeline[comment]
            assert (
                text.ids[row][text.owner[row] == comment].tolist() == tokens[rows[comment]].tolist()
            )
            wanted = features.arrays[video_of[rows[comment]]][:180]
            assert np.array_equal(video.features[timeline[timeline >= 0]], wanted)


@pytest.mark.parametrize("seed", range(25))
def test_an_evaluation_holds_each_comment_once_in_few_shapes(seed):
    examples, tokens, features, video_of, rng = random_examples(seed)
    packs = int(rng.choice([1, 3, 8]))
    plan = examples.plan_evaluation(packs, int(rng.choice([1, 16, 64])))
    seen = np.concatenate([batch.examples.ravel() for batch in plan])
    assert sorted(seen[seen >= 0]) == list(range(len(examples)))
    assert len({(batch.shape, batch.examples.shape) for batch in plan}) <= 2
    for batch in plan:
        assert len(batch.examples) == packs
        assert_holds_whole_examples(examples, batch, tokens, features, video_of)


@pytest.mark.parametrize("seed", range(25))
def test_a_batch_is_fixed_by_seed_and_step_whatever_the_devices(seed):
    examples, tokens, features, video_of, rng = random_examples(seed)
    group = int(rng.choice([1, 1, 2]))
    settings = TrainSettings(
        batch_size=group * int(rng.integers(1, 20)), epochs=2, group_size=group
    )
    one, many = (sampling.TrainingPlan(examples, settings, seed, packs) for packs in (1, 8))
    epoch = np.concatenate([one.batch(s).examples.ravel() for s in range(one.steps_per_epoch)])
    assert set(epoch) == set(range(len(examples)))
    compiled = [batch.shape for batch in many.one_of_each_shape()]
    for step in rng.integers(one.steps, size=4):
        dealt = many.batch(step)
        assert one.batch(step).examples.shape == (1, settings.batch_size)
        assert sorted(dealt.examples[dealt.examples >= 0]) == sorted(one.batch(step).examples[0])
        assert dealt.shape in compiled
        for batch in (dealt, one.batch(step)):
            assert_holds_whole_examples(examples, batch, tokens, features, video_of)


def test_epochs_and_seeds_shuffle_differently():
    examples, _, _ = made_up.examples([5] * 100, range(100), [3] * 100)
    orders = [sampling.epoch_batches(examples, 10, 1, *key) for key in [(0, 0), (0, 1), (1, 0)]]
    assert len({order.tobytes() for order in orders}) == 3


def test_groups_put_comments_of_one_video_in_a_batch():
    examples, _, _ = made_up.examples([5] * 400, np.arange(400) % 50, [3] * 50)
    batches = sampling.epoch_batches(examples, 16, 4, seed=0, epoch=0)
    assert max(len(set(batch % 50)) for batch in batches) == 4


def test_an_evaluation_reads_each_video_once():
    examples, _, features = made_up.examples([15] * 650, np.arange(650) % 50, [12] * 50)
    for batch in examples.plan_evaluation(1, 64):
        examples.pack(batch.examples[0], batch.shape)
    assert features.reads == 50


def test_an_evaluation_of_sections_like_csmvs_is_nearly_all_real_tokens():
    rng = np.random.default_rng(0)
    tokens = np.clip(rng.lognormal(2.6, 0.5, 4000), 3, 60).astype(int)
    examples, _, _ = made_up.examples(
        tokens, rng.integers(300, size=4000), rng.integers(10, 130, 300)
    )
    plan = examples.plan_evaluation(1, 64)
    assert tokens.sum() / sum(examples.token_slots(batch.shape) for batch in plan) > 0.91
