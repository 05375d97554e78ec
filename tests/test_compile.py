"""`compile`: the real steps, for accelerators that are not here."""

import importlib.metadata
import importlib.util
import json
import subprocess

import jax
import pytest
import transformers

from tests import offline
from tests.installing import Environment
from tests.support import ROOT, flags, launch
from videotext import api, configs
from videotext.engine import compiling
from videotext.errors import InputError, RunError


@pytest.mark.parametrize(
    ("name", "requested", "precision"),
    [
        ("vc_csa", "auto", "bfloat16"),
        pytest.param(
            "t5_vitevqa", "float16", "float16", marks=[pytest.mark.slow, pytest.mark.long]
        ),
    ],
)
def test_the_steps_lower_for_cuda(name, requested, precision):
    config = configs.load_config(f"configs/{name}.py", {"train.precision": requested})
    report = api.compile_steps(config, "cuda")
    assert report["precision"] == precision
    assert report["train"]["lowered_operations"] > report["predict"]["lowered_operations"] > 100


@pytest.mark.parametrize("topology", ["", "v5e", "v5litepod-8", "v5e:0x4", "gpu"])
def test_a_misspelt_topology_is_refused_with_examples(topology):
    with pytest.raises(InputError, match=r"is not a TPU slice.*v5e:2x4"):
        api.compile_steps(configs.load_config("configs/text_only.py"), topology)


@pytest.mark.skipif(bool(importlib.util.find_spec("libtpu")), reason="libtpu is installed")
def test_without_libtpu_the_message_gives_the_install_line():
    with pytest.raises(InputError, match=r'pip install "jax\[tpu\]==\d'):
        api.compile_steps(configs.load_config("configs/text_only.py"), "v5e:2x4")


@pytest.fixture(scope="module")
def compile_for_tpu(tmp_path_factory):
    """libtpu gets its own environment and no network, so that it cannot look for a cloud."""
    isolated, folder = offline.without_network(), tmp_path_factory.mktemp("tpu")
    environment = Environment(folder, inherits=True)
    (libtpu,) = {r.split(";")[0] for r in importlib.metadata.requires("jax") if "libtpu" in r}
    environment.install_or_skip(libtpu)
    variables = environment.variables() | {
        "JAX_PLATFORMS": "cpu",
        "TPU_SKIP_MDS_QUERY": "1",
        "TPU_ACCELERATOR_TYPE": "v5litepod-16",
        "TPU_WORKER_HOSTNAMES": "localhost",
        "TPU_LOG_DIR": str(folder),
    }

    def compile_for(topology, overrides):
        words = [*isolated, environment.python, ROOT / "launch.py", "compile", *flags(overrides)]
        words += ["--config=configs/text_only.py", f"--topology={topology}"]
        return subprocess.run(words, env=variables, capture_output=True, text=True)

    return compile_for


def assert_a_chip_holds_its_share_of_the_state(done, precision):
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["chips"], report["mesh"]) == (4, {"data": 1, "fsdp": 4})
    assert report["precision"] == precision
    whole_state_gib = 3 * 4 * report["parameters"] / 2**30  # weights and Adam's two moments
    assert 1 / 4 < report["train"]["state_and_batch_per_chip_gib"] / whole_state_gib < 3 / 4
    for step in (report["train"], report["predict"]):
        assert step["state_and_batch_per_chip_gib"] < step["memory_per_chip_gib"] < 1
        assert step["flops_per_chip"] > report["parameters"]
    train = report["train"]
    assert train["flops_per_chip"] / 4 < train["mean_flops_per_chip"] <= train["flops_per_chip"]
    assert 0.7 < train["token_fill"] < 1


@pytest.mark.slow
@pytest.mark.long
def test_fully_sharded_a_chip_holds_its_share_of_the_state(compile_for_tpu):
    done = compile_for_tpu("v5e:2x2", {"mesh.fsdp": -1})
    assert_a_chip_holds_its_share_of_the_state(done, "bfloat16")


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize(
    ("topology", "overrides", "message"),
    [
        ("v5e:3x3", {}, "is not a TPU slice (Topology layout"),
        ("v5e:1x1", {"mesh.fsdp": 3}, "do not make up the 1 devices"),
        ("v4:2x2x2", {"mesh.fsdp": 3}, "do not make up the 8 devices"),
    ],
)
def test_what_cannot_be_compiled_gets_one_message(compile_for_tpu, topology, overrides, message):
    done = compile_for_tpu(topology, overrides)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
@pytest.mark.long
def test_a_model_too_large_for_the_chip_gets_one_message(compile_for_tpu, tmp_path):
    sizes = {"hidden_size": 128, "num_hidden_layers": 1, "num_attention_heads": 1}
    # 23 GiB with Adam's moments, on a chip of 16.
    transformers.BertConfig(vocab_size=16_000_000, **sizes).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nword\n")
    done = compile_for_tpu("v5e:1x1", {"model.text_encoder": tmp_path})
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    assert "The train step does not fit on v5e:1x1" in done.stderr and "mesh.fsdp" in done.stderr


# The tests below need no libtpu. They check our side of `compile`, and nothing of the TPU compiler.


def compile_for_four_cpus(overrides):
    words = ["compile", "--config=configs/text_only.py", "--topology=cpu:4", *flags(overrides)]
    return launch(*words, check=False)


@pytest.mark.slow
def test_fully_sharded_a_cpu_device_holds_its_share_of_the_state():
    done = compile_for_four_cpus({"mesh.fsdp": -1})
    assert_a_chip_holds_its_share_of_the_state(done, "float32")


@pytest.mark.slow
def test_a_mesh_that_does_not_divide_the_devices_gets_one_message():
    done = compile_for_four_cpus({"mesh.fsdp": 3})
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    assert "do not make up the 4 devices" in done.stderr


@pytest.mark.parametrize(
    ("status", "raised", "message"),
    [
        ("RESOURCE_EXHAUSTED", RunError, r"train step does not fit on v5e:1x1 \(Why\).*mesh.fsdp"),
        ("INTERNAL", jax.errors.JaxRuntimeError, "INTERNAL: Why"),
    ],
)
def test_only_a_lack_of_memory_is_reported_as_not_fitting(monkeypatch, status, raised, message):
    def refuse(lowered, options):
        raise jax.errors.JaxRuntimeError(f"{status}: Why.\nPages of detail")

    monkeypatch.setattr(compiling, "_slice_devices", lambda topology: jax.devices())
    monkeypatch.setattr(jax.stages.Lowered, "compile", refuse)
    with pytest.raises(raised, match=message):
        api.compile_steps(configs.load_config("configs/text_only.py"), "v5e:1x1")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vc_csa", "context", "t5_vitevqa"])
def test_the_steps_lower_for_a_tpu(monkeypatch, name):
    monkeypatch.setattr(compiling, "_slice_devices", lambda topology: jax.devices())

    def lowered(name, traced, topology):
        return {"flops_per_chip": 0, "program": traced.lower(lowering_platforms=("tpu",))}

    monkeypatch.setattr(compiling, "_measure", lowered)
    config = configs.load_config(f"configs/{name}.py", {"train.precision": "bfloat16"})
    report = api.compile_steps(config, "v5e:1x1")
    for step in ("train", "predict"):
        program = report[step]["program"].as_text()
        assert "bf16" in program and "callback" not in program  # which would stall the chip
