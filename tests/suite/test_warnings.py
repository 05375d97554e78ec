"""Warnings fail the tests, and only the release guard may use former names."""

import subprocess
import sys
import warnings

import pytest

from tests.support import ROOT

FORMER = "from videotext.engine.workdir import FORMAT_VERSION"


def test_an_unknown_warning_is_an_error():
    with pytest.raises(UserWarning):
        warnings.warn("Anything new.", stacklevel=1)


@pytest.mark.parametrize("module", ["videotext.api", "tests.csmv.test_load", "benchmarks.ours"])
def test_a_former_name_is_an_error_outside_the_release_guard(module):
    exec(FORMER, {"__name__": "tests.release.test_stored"})
    with pytest.raises(DeprecationWarning, match="FORMAT_VERSION is deprecated"):
        exec(FORMER, {"__name__": module})


def test_a_former_name_is_an_error_in_a_program_that_a_test_starts():
    program = "import tfds_builders.csmv.release"
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode and "tfds_builders.csmv.release is deprecated" in done.stderr
