"""A test that needs a package skips only where no release of it can be had."""

import zipfile

import pytest

from tests.installing import Environment

pytestmark = pytest.mark.slow


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """Its pip sees one folder, which holds version 1 of `offered`."""
    with zipfile.ZipFile(tmp_path / "offered-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("offered.py", "")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: offered\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"offered-1.dist-info/{name}", text)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return Environment(tmp_path / "environment")


def outcome(environment, requirement):
    try:
        environment.install_or_skip(requirement)
    except pytest.skip.Exception:
        return "skipped"
    except AssertionError:
        return "failed"
    return "installed"


def test_only_a_package_with_no_release_is_skipped(environment):
    outcomes = [outcome(environment, wanted) for wanted in ("absent", "offered==2", "offered==1")]
    assert outcomes == ["skipped", "failed", "installed"]
    assert (environment.packages / "offered.py").exists()
