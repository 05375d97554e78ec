"""A fault in the surroundings fails a test, where it could pass for a reason to skip."""

import os
import socket

import pytest

from tests.installing import Environment


@pytest.mark.slow
def test_a_package_index_that_cannot_be_reached_is_a_failure(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("PIP_RETRIES", "1")
        with pytest.raises((AssertionError, pytest.skip.Exception)) as outcome:
            Environment(tmp_path).install_or_skip("absent")
    assert outcome.type is AssertionError and "Connection refused" in str(outcome.value)
