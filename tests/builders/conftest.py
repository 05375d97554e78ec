import logging

import pytest
from tensorflow_datasets.core import constants


@pytest.fixture
def data_dir(tmp_path, monkeypatch, caplog):
    """An empty data folder as the default, a cache of the test's own, and the log at INFO."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "prepared"))
    monkeypatch.setattr(constants, "DATA_DIR", str(tmp_path / "prepared"))  # read at import
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    caplog.set_level(logging.INFO, "tfds_builders")
    return tmp_path / "prepared"
