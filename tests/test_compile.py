"""`compile`: the real steps, for accelerators that are not here."""

import importlib.metadata
import importlib.util
import json
import shutil
import subprocess
import tomllib

import jax
import pytest
import transformers

from tests import offline
from tests.installing import Environment, run
from tests.support import ROOT, flags, launch
from videotext import api, configs, extras
from videotext.engine import compiling
from videotext.errors import InputError, RunError

_FOR_GPUS = """
import json, sys
from videotext import api, configs
from videotext.engine import cpu
sizes = {
    "vc_csa": {"model.scales": "single", "model.max_steps": 2, "model.text_encoder_rate": 0},
    "t5_vitevqa": {"model.fusion_layers": 1, "model.context_layers": 0, "model.use_video": False},
}
sizes["t5_vitevqa"] |= {"model.question_layers": 0}
reports = [
    api.compile_steps(configs.load_config(f"configs/{name}.py", keys), topology)
    for (name, size), topology in zip(sizes.items(), sys.argv[1:])
    for keys in [size | {"train.dropout": False}]
]
print(json.dumps([cpu._may_have_accelerator(), *reports]))
"""


@pytest.mark.slow
@pytest.mark.skipif(extras.HAS_NVIDIA_GPU, reason="it is about a machine with no GPU")
@pytest.mark.parametrize(
    "topologies", [("v100:2", "a100:1"), pytest.param(("a100:1", "v100:2"), marks=pytest.mark.long)]
)
def test_both_models_compile_for_a_v100_and_an_a100_that_are_not_here(tmp_path, topologies):
    """In an environment of its own, since every JAX process loads a plugin that it finds."""
    environment = Environment(tmp_path, inherits=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    environment.pip("install", "--no-compile", *project["optional-dependencies"]["compile"])
    variables = environment.variables()
    for name in ("JAX_PLATFORMS", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "JAX_COMPILATION_CACHE_DIR"):
        del variables[name]
    done = run(environment.python, "-c", _FOR_GPUS, *topologies, env=variables, cwd=ROOT)
    shutil.rmtree(environment.packages)  # 0.9 GB
    taken_for_a_gpu_machine, *reports = json.loads(done.stdout)
    assert not taken_for_a_gpu_machine and "Traceback" not in done.stderr
    precisions = {one["topology"]: one["precision"] for one in reports}
    assert precisions == {"v100:2": "float16", "a100:1": "bfloat16"}
    for report in reports:
        train, predict, count = report["train"], report["predict"], report["parameters"]
        assert train["fits"] and predict["fits"] and 0 < train["estimated_seconds"] < 0.1
        assert 20 < predict["kernel_launches"] < train["kernel_launches"] < 1000
        assert min(train["bytes_moved"], predict["bytes_moved"]) > count
        assert train["flops_per_chip"] > count
        assert (train["collective_bytes"] > 0) == (report["chips"] > 1)


@pytest.mark.skipif(bool(importlib.util.find_spec("jax_plugins")), reason="a plugin is installed")
def test_without_the_extra_the_message_names_it():
    with pytest.raises(InputError, match=r"videotext-jax\[compile\]"):
        api.compile_steps(configs.load_config("configs/text_only.py"), "h100:8")


@pytest.mark.parametrize("topology", ["", "v5e", "v5litepod-8", "v5e:0x4", "cuda", "t4:0"])
def test_a_misspelt_topology_is_refused_with_examples(topology):
    with pytest.raises(InputError, match=r"is not a TPU slice.*v5e:2x4.*v100:8"):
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

    def lowered(name, traced, *_):
        return {"flops_per_chip": 0, "program": traced.lower(lowering_platforms=("tpu",))}

    monkeypatch.setattr(compiling, "_measure", lowered)
    config = configs.load_config(f"configs/{name}.py", {"train.precision": "bfloat16"})
    report = api.compile_steps(config, "v5e:1x1")
    for step in ("train", "predict"):
        program = report[step]["program"].as_text()
        assert "bf16" in program and "callback" not in program  # which would stall the chip
