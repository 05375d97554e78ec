import functools
import http.server
import logging
import threading

import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core import constants

from tfds_builders import csmv, fingerprints
from tfds_builders.csmv import builder


@pytest.fixture
def data_dir(tmp_path, monkeypatch, caplog):
    """An empty data folder as the default, a cache of the test's own, and the log at INFO."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "prepared"))
    monkeypatch.setattr(constants, "DATA_DIR", str(tmp_path / "prepared"))  # read at import
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    caplog.set_level(logging.INFO, "tfds_builders")
    return tmp_path / "prepared"


@pytest.fixture
def source(tmp_path):
    csmv.write_demo(tmp_path / "release", videos=5, width=1024)
    return tmp_path / "release"


@pytest.fixture
def served(source, monkeypatch):
    """The source's annotations on loopback, in place of the release."""
    folder = source / "Comments_Anno"
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        infos = {
            f"http://127.0.0.1:{server.server_port}/{path.name}": tfds.download.checksums.UrlInfo(
                tfds.core.utils.Size(path.stat().st_size), fingerprints.of_file(path), path.name
            )
            for path in folder.iterdir()
        }
        monkeypatch.setattr(builder.Csmv, "url_infos", infos)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()
