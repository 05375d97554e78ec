"""Input is read ahead and in parallel, and survives a bucket that is slow or fails at times."""

import itertools
import os
import random
import subprocess
import sys
import threading
import weakref

import jax
import numpy as np
import pytest

from csmv_jax.data.examples import CommentExamples, Limits
from tests import fake_gcs, offline
from tfds_builders import csmv, m4_vitevqa
from videotext.configs import load_config
from videotext.engine import loader
from videotext.engine.devices import Devices
from videotext.engine.sampling import TrainingPlan
from videotext.errors import InputError
from videotext.settings import TrainSettings
from vitevqa_jax.data.examples import QuestionExamples
from vitevqa_jax.data.synthetic import SyntheticData
from vitevqa_jax.task import Task

GS = f"gs://{fake_gcs.BUCKET}"
BATCH = 8


class Features(csmv.VideoFeatures):
    width = 4

    def __init__(self, on_read):
        self._on_read = on_read

    def steps(self, video_id):
        return 1 + int(video_id) % 5

    def read(self, video_id):
        array = np.full((self.steps(video_id), self.width), int(video_id), np.float32)
        self._on_read(array)
        return array


def comments(on_read):
    ids = [str(number) for number in range(400)]
    tokens = [np.arange(1 + int(one) % 7) for one in ids]
    return CommentExamples(tokens, ids, Features(on_read), Limits(16, 8))


class Videos(SyntheticData):
    appearance_width = object_width = clip_width = frame_side = 4

    def __init__(self, on_read):
        super().__init__()
        self._on_read = on_read

    def questions(self, split):
        return [m4_vitevqa.Question(str(n), str(n), "what", (f"w{n}", "no")) for n in range(400)]

    def video(self, video_id):
        video = super().video(video_id)
        self._on_read(video.frames)
        return video


def questions(on_read):
    task = Task(load_config("configs/t5_vitevqa.py", {}))
    task.data = Videos(on_read)
    return QuestionExamples(
        task.data.questions("train"), task.data, task.settings, task.model_assets
    )


@pytest.fixture(params=[comments, questions])
def make_examples(request, monkeypatch):
    monkeypatch.setattr("vitevqa_jax.data.video_inputs._CACHE_BYTES", 0)
    return request.param


def planned(examples, steps):
    settings = TrainSettings(batch_size=BATCH, steps=steps)
    plan = TrainingPlan(examples, settings, 0, Devices().count)
    return [(plan.batch(step), (0, step)) for step in range(steps)]


def test_the_reads_of_several_batches_overlap_and_change_no_batch(make_examples):
    together = threading.Barrier(3 * BATCH)  # which breaks unless all are under way at once
    ahead, serial = make_examples(lambda _: together.wait(20)), make_examples(lambda _: None)
    batches, devices = planned(serial, 3), Devices()
    for found, (batch, seed) in zip(loader.prefetch(ahead, batches, devices), batches, strict=True):
        expected = loader.load(serial, batch, devices, seed)
        jax.tree.map(lambda x, y: np.testing.assert_array_equal(x, y, strict=True), found, expected)


def test_each_video_is_read_once_and_few_are_held(make_examples):
    read = []
    examples = make_examples(lambda array: read.append(weakref.ref(array)))
    for _ in loader.prefetch(examples, planned(examples, 40), Devices()):
        assert sum(array() is not None for array in list(read)) <= 6 * BATCH
    assert len(read) == 40 * BATCH


def test_a_failed_read_reaches_the_caller_and_leaves_no_thread(make_examples):
    def fail(_):
        raise InputError("unreadable")

    examples, before = make_examples(fail), set(threading.enumerate())
    with pytest.raises(InputError, match="unreadable"):
        list(loader.prefetch(examples, planned(examples, 9), Devices()))
    assert set(threading.enumerate()) <= before


def test_the_sources_of_answers_cost_no_second_read(monkeypatch):
    monkeypatch.setattr("vitevqa_jax.data.video_inputs._CACHE_BYTES", 0)
    read, devices = [], Devices()
    examples = questions(read.append)
    plan = examples.plan_evaluation(devices.count, 32)
    list(loader.prefetch(examples, ((batch, (0, 0)) for batch in plan), devices))
    ids = [one.video_id for one in examples.questions if examples.reader.texts(one.video_id)]
    assert [examples.reader.source(one, 0)["text"] for one in ids] == [f"w{one}" for one in ids]
    assert len(read) == len(examples)


@pytest.fixture
def bucket():
    """A server whose `run` gives what a program prints that can reach nothing else."""
    with offline.only_loopback() as (inside, listener):
        server = fake_gcs.DistantServer(listener)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def run(code, *arguments):
            words = [*inside, sys.executable, "-c", code, *map(str, arguments)]
            env = os.environ | server.environment()
            done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
            return done.stdout

        server.run = run
        yield server
        server.shutdown()


_RECORDS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from tfds_builders import array_records
from videotext.io import files
path, records = files.absolute(sys.argv[1]), [bytes([n]) * 50_000 for n in range(64)]
array_records.write_records(path, records)
stored = array_records.Records(path)
assert list(ThreadPoolExecutor(64).map(stored.__getitem__, range(64))) == records
"""


def test_one_shard_in_a_bucket_serves_many_reads_at_once(bucket):
    bucket.latency_s = 0.2
    bucket.run(_RECORDS, f"{GS}/set [1]/videos/shard")
    assert bucket.most_at_once >= 16


_WRITE_AND_READ = """
import sys
from videotext.io import buckets, files, locks
locks.LEASE_RENEWAL_SECONDS, buckets.RETRY_WAITS_S = 0.5, [0] * len(buckets.RETRY_WAITS_S)
folder = files.absolute(sys.argv[1])
with locks.exclusive(folder), locks.held(folder / ".other.lock"):
    for number in range(3):
        files.write_json(folder / "value.json", [number])
        assert files.read_json(folder / "value.json") == [number]
"""


def test_files_and_leases_survive_every_third_request_failing(bucket):
    errors = itertools.cycle([401, 403, 429, 500, 502, 503, 504])
    bucket.statuses = (None if number % 3 else next(errors) for number in itertools.count())
    bucket.run(_WRITE_AND_READ, f"{GS}/run")
    assert list(bucket.blobs) == ["run/value.json"] and bucket.failures >= 7


_COMPARE = """
import sys, numpy as np
from concurrent.futures import ThreadPoolExecutor
from tfds_builders import csmv, m4_vitevqa
source, *roots = sys.argv[1:]
each = ThreadPoolExecutor(16).map

there, here = (csmv.load("csmv_demo", f"{source}/csmv", root) for root in roots)
assert there.comments("train").texts == here.comments("train").texts != []
ids = here.comments("train").video_ids
np.testing.assert_equal(*(list(each(data.features.read, ids)) for data in (there, here)))

there, here = (m4_vitevqa.load("m4_vitevqa_demo", f"{source}/qa", root) for root in roots)
assert there.questions("train") == here.questions("train") != []
ids = 20 * here.video_ids
np.testing.assert_equal(*([x.frames for x in each(data.video, ids)] for data in (there, here)))
"""


@pytest.mark.slow
def test_data_is_prepared_and_read_with_one_request_in_ten_failing(bucket, tmp_path):
    csmv.write_demo(tmp_path / "csmv", videos=10)
    m4_vitevqa.write_demo(tmp_path / "qa", videos=4, processes=1)
    draw = random.Random(0)
    statuses = [401, 403, 429, 500, 503] + 45 * [None]
    bucket.statuses = (draw.choice(statuses) for _ in itertools.count())
    bucket.run(_COMPARE, tmp_path, f"{GS}/data [1]", tmp_path / "data [1]")
    assert bucket.failures > bucket.requests / 20
    assert not [name for name in bucket.blobs if "incomplete" in name or "partial" in name]


_REFUSED = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
from tfds_builders import array_records, csmv
from videotext.errors import InputError, RunError
from videotext.io import files, locks
folder = files.absolute(sys.argv[1])

def refusal(use):
    start = time.monotonic()
    try:
        use()
    except (InputError, RunError) as error:  # what the command line prints as a message
        assert time.monotonic() - start < 60
        return " ".join(str(error).split())

uses = [
    lambda: files.read_json(folder / "a.json"),
    lambda: files.write_json(folder / "a.json", 1),
    lambda: locks.exclusive(folder).__enter__(),
    lambda: csmv.FeatureFolder(folder, ["a"]),
    lambda: csmv.load("csmv_demo", data_dir=folder),
    lambda: array_records.Records(folder / "shard")[0],
]
print(*ThreadPoolExecutor(len(uses)).map(refusal, uses), sep="\\n")
"""


@pytest.mark.slow
def test_a_lasting_refusal_is_named_within_a_minute(bucket):
    bucket.statuses = itertools.repeat(403)
    messages = bucket.run(_REFUSED, f"{GS}/private").splitlines()
    assert len(messages) == 6
    assert all("Forbidden" in message and "private" in message for message in messages), messages


_BRACKETS = """
import sys
from videotext.io import files
root = files.absolute(sys.argv[1])
files.write_text(root / "a[1].txt", "new")
files.write_text(root / "run[1]" / "inner" / "b.txt", "moved")
(root / "run[1]").rename(root / "kept[1]")
files.write_text(root / "gone[1]" / "c.txt", "")
(root / "gone[1]").rmtree()
(root / "absent[1].txt").unlink(missing_ok=True)
"""


def test_brackets_in_a_name_are_no_pattern(bucket):
    bystanders = ["a1.txt", "run1/inner/b.txt", "gone1/c.txt", "absent1.txt"]
    for name in bystanders:
        bucket.put(f"top/{name}", b"old")
    bucket.run(_BRACKETS, f"{GS}/top")
    expected = dict.fromkeys(bystanders, b"old")
    expected |= {"a[1].txt": b"new", "kept[1]/inner/b.txt": b"moved"}
    assert {x.removeprefix("top/"): blob.content for x, blob in bucket.blobs.items()} == expected
