import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# No library may look for an accelerator or a cloud of its own accord.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.update(TPU_SKIP_MDS_QUERY="1", NO_GCE_CHECK="true", HF_HUB_DISABLE_TELEMETRY="1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(ROOT / ".pytest_cache" / "jax"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
# Most programs here run too briefly to repay their optimisation; see the fixture `optimised`.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")


@pytest.fixture(scope="module")
def optimised():
    """Compiles as for users, in a module whose runs are long or whose subject is the numerics."""
    import jax

    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "0")
        yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="session", autouse=True)
def private_data_dir(tmp_path_factory):
    os.environ["TFDS_DATA_DIR"] = str(tmp_path_factory.mktemp("tensorflow_datasets"))
    os.environ["VIDEOTEXT_CACHE"] = str(tmp_path_factory.mktemp("videotext_cache"))


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference material in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def pytorch_oracle(tmp_path_factory):
    """A folder like `../shared/oracles/vc_csa`, made by the benchmarks' PyTorch VC-CSA."""
    from tests.csmv.pytorch_oracle import write_inputs, write_results

    folder = tmp_path_factory.mktemp("pytorch_oracle")
    write_inputs(folder)
    write_results(folder, folder)
    return folder


@pytest.fixture(scope="session")
def small_csmv(tmp_path_factory):
    """Overrides that put a CSMV config on 40 demo videos: 224, 32 and 64 comments."""
    from tfds_builders import csmv

    folder = tmp_path_factory.mktemp("small_csmv")
    csmv.write_demo(folder, videos=40)
    return {"data.source": str(folder), "train.batch_size": 12, "train.log_every": 1}
