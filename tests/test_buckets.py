"""Workdirs and prepared data on gs://, through the real clients and a fake of Cloud Storage."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time

import pytest

from tests import fake_gcs, offline
from tests.support import command, flags, read_lines
from tfds_builders import csmv, m4_vitevqa

pytestmark = pytest.mark.slow

GS = f"gs://{fake_gcs.BUCKET}"
REFUSALS = (401, 403, 429, 500, 503)


class FailingServer(fake_gcs.Server):
    """Within `failing`, refuses some requests with one of `statuses`."""

    share, statuses, about, refused = 0, (), "", 0

    @contextlib.contextmanager
    def failing(self, share, statuses, about=""):
        """Only requests that name `about` fail."""
        self._random = random.Random(0)
        self.share, self.statuses, self.about, self.refused = share, statuses, about, 0
        try:
            yield
        finally:
            self.share = 0

    def answer(self, method, url, headers, body):
        named = self.about in url or self.about.encode() in body[:1000]
        if self.share and named and self._random.random() < self.share:
            self.refused += 1
            status = self._random.choice(self.statuses)
            return status, {"error": {"code": status, "message": "Refused"}}, {}
        return super().answer(method, url, headers, body)


class Bucket:
    def __init__(self, server, inside):
        self.server, self._inside = server, inside
        self._env = os.environ | server.environment() | {"TFDS_DATA_DIR": f"{GS}/data"}

    def start(self, words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*self._inside, *words], env=self._env, **pipes, **options)

    def run(self, words, status=0):
        with self.start(words) as process:
            try:
                out, err = process.communicate(timeout=300)
            finally:
                process.kill()
        assert process.returncode == status, err
        assert "Traceback" not in err, err
        return out, err

    def names(self, folder):
        with self.server.lock:
            return [n.removeprefix(folder) for n in self.server.blobs if n.startswith(folder)]

    def text(self, name):
        return self.server.blobs[name].content.decode()

    def upload(self, folder, to):
        for path in filter(os.path.isfile, folder.rglob("*")):
            self.server.put(f"{to}/{path.relative_to(folder)}", path.read_bytes())

    def losses(self, workdir):
        lines = map(json.loads, self.text(f"{workdir}/metrics.jsonl").splitlines())
        return [(line["step"], line["loss"]) for line in lines if "loss" in line]

    def wait_for(self, name, process):
        deadline = time.monotonic() + 300
        while name not in self.server.blobs:
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture(scope="module")
def bucket():
    with offline.only_loopback() as (inside, listener):
        server = FailingServer(listener)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Bucket(server, inside)
        server.shutdown()


def python(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


_HOLD = """
import sys
from videotext.io import files, locks
locks.LEASE_RENEWAL_SECONDS = 0.5
with locks.exclusive(files.absolute(sys.argv[1])):
    print("held", flush=True)
    if sys.argv[2:]:
        import signal; signal.pause()
"""


def test_the_lease_holds_while_its_run_lives_and_no_longer(bucket):
    with bucket.start(python(_HOLD, f"{GS}/leased", "forever")) as holder:
        try:
            assert holder.stdout.readline() == "held\n"
            with bucket.start(python(_HOLD, f"{GS}/leased")) as second:
                assert "Another run is using" in second.communicate()[1]
        finally:
            holder.kill()
    assert bucket.names("leased/") == [".lease"]
    assert bucket.run(python(_HOLD, f"{GS}/leased"))[0] == "held\n"
    assert bucket.names("leased/") == []


_LIST_TWICE = """
import sys
from videotext.io import files
folder = files.absolute(sys.argv[1])
print(len(list(folder.iterdir())), flush=True)
input()
print(len(list(folder.iterdir())), (folder / "second").exists())
"""


def test_a_process_sees_what_another_wrote_since_it_last_looked(bucket):
    """As a host must see the checkpoints of the others, and a builder its workers' records."""
    bucket.server.put("listed/first", b"1")
    with bucket.start(python(_LIST_TWICE, f"{GS}/listed"), stdin=subprocess.PIPE) as reader:
        assert reader.stdout.readline() == "1\n"
        bucket.server.put("listed/second", b"2")
        assert reader.communicate("\n")[0] == "2 True\n"


_COMPARE = """
import sys, numpy as np
from tfds_builders import csmv, m4_vitevqa
remote, local, scratch = sys.argv[1:]

there, here = (csmv.load("csmv_demo", f"{root}/csmv", to)
               for root, to in ((remote, f"{remote}/prepared"), (local, scratch)))
assert there.fingerprint == here.fingerprint
np.testing.assert_equal(list(there.examples("test")), list(here.examples("test")))

there, here = (m4_vitevqa.load("m4_vitevqa_demo", f"{root}/qa", to)
               for root, to in ((remote, f"{remote}/prepared"), (local, scratch)))
assert there.questions("train") == here.questions("train") != []
for video in {question.video_id for question in here.questions("train")}:
    found, expected = there.video(video), here.video(video)
    np.testing.assert_equal(found.frames, expected.frames)
    np.testing.assert_equal(found.tracks.appearance, expected.tracks.appearance)
"""


@pytest.mark.long
def test_data_prepared_from_a_bucket_into_a_bucket_is_what_a_disk_gives(bucket, tmp_path):
    csmv.write_demo(tmp_path / "source" / "csmv", videos=10)
    m4_vitevqa.write_demo(tmp_path / "source" / "qa", videos=4, processes=1)
    bucket.upload(tmp_path / "source", "both")
    bucket.run(python(_COMPARE, f"{GS}/both", tmp_path / "source", tmp_path / "prepared"))
    prepared = bucket.names("both/prepared/")
    assert sum(name.endswith("/source.json") for name in prepared) == 2
    assert not [name for name in prepared if re.search(r"incomplete|partial|\.lock", name)]


def test_a_run_in_a_bucket_stops_resumes_evaluates_and_predicts(bucket, tmp_path):
    source, workdir = tmp_path / "source", f"--workdir={GS}/run"
    csmv.write_demo(source, videos=20)
    overrides = {"data.source": source, "train.steps": 24, "train.batch_size": 4}
    overrides |= {"train.log_every": 1, "train.checkpoint_every": 4, "train.eval_every": 12}
    train = command("--config=configs/text_only.py", workdir, *flags(overrides))

    with bucket.start(train) as first:
        try:
            bucket.wait_for("run/checkpoints/8/commit_success.txt", first)
            first.send_signal(signal.SIGTERM)
            said = first.communicate(timeout=120)[1]
        finally:
            first.kill()
    assert first.returncode == 128 + signal.SIGTERM, said
    stopped = int(re.search(r"Stopped and saved at step (\d+)", said)[1])
    before = bucket.losses("run")
    assert [step for step, _ in before] == list(range(1, stopped + 1))

    # The newest checkpoint is damaged, and a later one was cut off before it was marked whole.
    for name in bucket.names(f"run/checkpoints/{stopped}/weights/"):
        bucket.server.put(f"run/checkpoints/{stopped}/weights/{name}", b"damaged")
    bucket.server.put("run/checkpoints/20/weights/_METADATA", b"{}")
    with bucket.server.failing(0.1, REFUSALS):
        said = bucket.run(train)[1]
    assert bucket.server.refused > 20
    assert "Falling back to step" in said and "Resuming from step" in said
    after = bucket.losses("run")
    assert [step for step, _ in after] == list(range(1, 25)) and after[:stopped] == before
    kept = {name.split("/")[0] for name in bucket.names("run/checkpoints/")}
    assert {"20", "24", f"{stopped}.corrupt"} <= kept <= {"12", "20", "24", f"{stopped}.corrupt"}
    assert not [name for name in bucket.names("run/") if name.endswith((".lease", ".partial"))]
    assert "<html" in bucket.text("run/report.html") and bucket.names("run/tensorboard/")

    trained = json.loads(bucket.text("run/results.json"))["test"]
    assert json.loads(bucket.run(command("eval", workdir))[0]) == trained

    output = tmp_path / "labelled.jsonl"
    bucket.server.put("comments.csv", b"video_id,comment\n1,so good\n")
    bucket.run(command("predict", workdir, f"--comments={GS}/comments.csv", f"--output={output}"))
    (row,) = read_lines(output)
    assert sum(row["opinion_probs"].values()) == pytest.approx(1, abs=1e-5)


@pytest.mark.long
@pytest.mark.parametrize("about", ["checkpoints", pytest.param("", id="anything")])
def test_with_one_request_in_ten_failing_a_run_finishes_and_resumes(bucket, tmp_path, about):
    csmv.write_demo(tmp_path / "source", videos=10)
    run = f"flaky{len(about)}"
    overrides = {"data.source": tmp_path / "source", "train.batch_size": 4, "train.log_every": 1}
    overrides |= {"train.checkpoint_every": 2, "train.eval_every": 100}
    train = command("--config=configs/text_only.py", f"--workdir={GS}/{run}", *flags(overrides))
    with bucket.server.failing(0.1, REFUSALS, about):
        first = bucket.run([*train, "--config.train.steps=2"])[1]
        second = bucket.run([*train, "--config.train.steps=4"])[1]
    print(f"{bucket.server.refused} requests failed.")
    assert bucket.server.refused > 20
    assert "Resuming from step 2" in second and "corrupt" not in first + second
    assert [step for step, _ in bucket.losses(run)] == [1, 2, 3, 4]
    assert {name.split("/")[0] for name in bucket.names(f"{run}/checkpoints/")} == {"2", "4"}
    assert json.loads(bucket.text(f"{run}/results.json"))["test"]["examples"] == 16


# For each line that it is given, saves that step or resumes, and prints how that ended.
_CHECKPOINTS = """
import logging, sys, jax, jax.numpy as jnp
from videotext.engine.optimizer import TrainState
from videotext.engine.workdir import Workdir
from videotext.engine.workdir.checkpoints import Checkpoints, Progress
from videotext.errors import RunError
from videotext.io import buckets
logging.disable()
buckets.RETRY_WAITS_S, buckets.OUTAGE_WAITS_S = [0] * 9, [0] * 4
state = lambda step: TrainState(*({"w": jnp.arange(99.) + step} for _ in range(3)), {})
like = lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding)
for line in sys.stdin:
    checkpoints = Checkpoints(Workdir(sys.argv[1]).path)
    try:
        if line.strip().isdigit():
            checkpoints.save(state(int(line)), Progress(int(line)))
            checkpoints.finish()
            print("saved", flush=True)
        else:
            found, progress = checkpoints.resume(jax.tree.map(like, state(0)))
            assert found.weights["w"][0] == progress.step
            print("resumed", progress.step, flush=True)
    except RunError as error:
        print(error, flush=True)
"""


def test_only_a_checkpoint_that_was_read_and_is_damaged_is_set_aside(bucket):
    server = bucket.server

    def kept():
        return {name.split("/")[0] for name in bucket.names("refused/")}

    with bucket.start(python(_CHECKPOINTS, f"{GS}/refused"), stdin=subprocess.PIPE) as process:

        def do(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip() or process.stderr.read()

        with server.failing(0.2, REFUSALS):
            assert [do(step) for step in (1, 2, 3)] == ["saved"] * 3
            server.put("refused/3/weights/", b"")  # as tools mark a folder
            assert [do("resume") for _ in range(3)] == ["resumed 3"] * 3
        assert kept() == {"2", "3"} and server.refused > 100
        before = dict(server.blobs)
        for about in ("", "commit_success", "record", "weights", "manifest.ocdbt"):
            with server.failing(1, REFUSALS, about):
                assert "Cloud Storage keeps answering" in do("resume")
        with server.failing(1, REFUSALS, "weights"):
            assert "The earlier ones are whole" in do(4)
        assert do("resume") == "resumed 3" and server.blobs == before

        for name in filter(None, bucket.names("refused/3/weights/")):
            server.put(f"refused/3/weights/{name}", b"damaged")
        with server.failing(0.2, REFUSALS):
            assert do("resume") == "resumed 2"
        assert kept() == {"2", "3.corrupt"}


def test_a_bucket_that_does_not_exist_gets_one_message(bucket):
    words = command("eval", "--workdir=gs://absent/run")
    assert "gs://absent/run is not a workdir" in bucket.run(words, status=1)[1]
