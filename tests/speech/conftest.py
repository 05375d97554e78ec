import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
