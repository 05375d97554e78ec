import pytest

from tests.ask import tiny_smolvlm


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random SmolVLM, and transformers' model of it."""
    folder = tmp_path_factory.mktemp("smolvlm")
    return folder, tiny_smolvlm.save(folder)


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
