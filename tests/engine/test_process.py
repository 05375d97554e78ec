"""What the engine sets for the whole process: the allocator and the compilation cache."""

import os
import platform
import subprocess
import sys

import jax
import numpy as np
import pytest

from tests.support import ROOT
from videotext.engine import cpu
from videotext.engine.workdir import checkpoints

_FAULTS_OF_A_STEP = """
import resource
from videotext import configs
configs.load_config("configs/vc_csa.py")
import jax, jax.numpy as jnp, pyarrow
from videotext.engine import runtime
runtime.configure()
step = jax.jit(lambda x: jnp.sin(jnp.outer(x, x)))
x, faults = jnp.ones(5000), []
for _ in range(40):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    step(x).block_until_ready()
    faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
print(sorted(faults)[20])
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_step_reuses_the_memory_of_the_one_before():
    faults = subprocess.check_output([sys.executable, "-c", _FAULTS_OF_A_STEP], cwd=ROOT)
    assert int(faults) < 1000  # of the 24,000 pages that it fills


_COMPILES = """
import jax, numpy as np
from videotext.engine import runtime
runtime.keep_compilations()
events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
for _ in range(2):
    jax.clear_caches()
    assert float(jax.jit(lambda x: 2 * x)(np.float32(3))) == 6
print(events.count("/jax/compilation_cache/cache_hits"))
"""


def test_a_compiled_program_that_was_cut_short_is_replaced(tmp_path):
    def hits():
        env = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
        words = [sys.executable, "-W", "error::UserWarning", "-c", _COMPILES]
        return int(subprocess.check_output(words, env=env, cwd=ROOT))

    assert hits() == 1
    (entry,) = tmp_path.glob("*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    assert hits() == 1


@pytest.mark.parametrize("last", [1.0, np.inf])
def test_a_cpu_and_an_accelerator_find_the_same_of_a_checkpoint(last):
    rng = np.random.default_rng(0)
    weights = {f"w{n}": rng.standard_normal((n, 300), np.float32) for n in range(1, 5)}
    weights["w4"][-1, -1] = last
    checksum, finite = checkpoints._inspect_on_devices(jax.device_put(weights))
    assert cpu.inspect(weights.values()) == (int(checksum), bool(finite))
    assert finite == np.isfinite(last)
