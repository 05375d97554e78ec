import pytest


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VIDEOTEXT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
