"""Writes leave a whole file or none, beside another writer, after a kill and on a full disk."""

import errno
import os
import resource
import subprocess
import time

import pytest

from tests.support import command, flags
from videotext.io import files


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    path = tmp_path / "out.csv"
    with files.atomic_writer(path) as slow:
        slow.write(b"a" * 100_000)
        files.write_text(path, "quick")
        assert path.read_text() == "quick"
        slow.write(b"a")
    assert path.read_bytes() == b"a" * 100_001 and list(tmp_path.iterdir()) == [path]


def test_only_what_a_writer_left_long_ago_is_swept(tmp_path):
    ages = {".videotext-01.partial": 48, ".videotext-02.partial": 1, ".theirs.partial": 48}
    for name, hours in ages.items():
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time.time() - 3600 * hours,) * 2)
    files.write_text(tmp_path / "out", "")
    assert sorted(os.listdir(tmp_path)) == [".theirs.partial", ".videotext-02.partial", "out"]


@pytest.mark.parametrize("size", [2_000, 200_000])  # fails as it is closed, and before
def test_a_write_without_room_names_its_file_and_keeps_the_old_one(tmp_path, size):
    path, limits = tmp_path / "out.csv", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_text("old")
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        with pytest.raises(OSError) as failure:
            files.write_text(path, "x" * size)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (failure.value.errno, failure.value.filename) == (errno.EFBIG, str(path))
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.slow
@pytest.mark.parametrize("room", ["300k", pytest.param("28k", marks=pytest.mark.long)])
def test_training_on_a_full_disk_gives_one_message(small_csmv, tmp_path, room):
    mount = f'mount -t tmpfs -o size={room} none "$0" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if subprocess.run(["env", *on_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("this user may not mount a small disk")
    overrides = small_csmv | {"train.steps": 12, "train.checkpoint_every": 2}
    words = command("--config=configs/text_only.py", f"--workdir={tmp_path}", *flags(overrides))
    done = subprocess.run([*on_small_disk, *words], capture_output=True, text=True)
    *before, last = done.stderr.splitlines()
    assert done.returncode == 1 and str(tmp_path) in last and "No space left" in last, done.stderr
    assert not [line for line in before if "Traceback" in line or "Error" in line], done.stderr
