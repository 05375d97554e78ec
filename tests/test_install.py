"""The installed command, in an environment that has only the declared runtime dependencies."""

import json
import math
import subprocess

import pytest

from tests.installing import Environment, build_wheel, copy_project, find_python, run
from tests.support import ROOT, flags, losses

pytestmark = pytest.mark.slow

COLAB = {"jax": "0.11.2", "jaxlib": "0.11.2", "numpy": "2.1.3"}  # from googlecolab/backend-info


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return copy_project(tmp_path_factory.mktemp("project") / "videotext-jax")


@pytest.fixture(scope="module")
def wheel(project, tmp_path_factory):
    return build_wheel(project, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def clean(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("clean"))
    # As constraints, the pins choose versions and add nothing that the wheel does not ask for.
    environment.pip("install", "--no-compile", "--constraint", ROOT / "requirements.txt", wheel)
    return environment


def train_briefly(environment, folder, name, *words):
    words = [f"--config=configs/{name}.py", "--config.train.steps=3", *words]
    run(environment.bin / "videotext", *words, cwd=folder, env=environment.variables())
    workdir = folder / "workdirs" / name
    step, loss = losses(workdir)[-1]
    assert step == 3 and math.isfinite(loss)
    assert json.loads((workdir / "results.json").read_text())["test"]["examples"] > 0
    assert "</html>" in (workdir / "report.html").read_text()


def test_the_wheel_brings_neither_tensorflow_nor_pytorch_nor_the_video_extra(clean):
    names = {row["name"] for row in json.loads(clean.pip("list", "--format=json").stdout)}
    assert {"videotext-jax", "jax"} <= names
    assert not names & {"tensorflow", "torch", "apache-beam", "pytest", "av", "onnxruntime"}


def test_from_a_wheel_both_tasks_train_in_another_folder(clean, wheel, tmp_path):
    train_briefly(clean, tmp_path, "vc_csa")
    words = [clean.bin / "videotext", "--config=configs/t5_vitevqa.py"]
    env = clean.variables() | {"TFDS_DATA_DIR": str(tmp_path / "data")}
    refused = subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert refused.returncode == 1 and "Traceback" not in refused.stderr
    assert "pip install 'videotext-jax[video]'" in refused.stderr
    pins = ROOT / "requirements.txt"
    clean.pip("install", "--no-compile", "--constraint", pins, f"{wheel}[video]")
    write = "from tfds_builders import m4_vitevqa; m4_vitevqa.write_demo('videos', 10)"
    run(clean.python, "-c", write, cwd=tmp_path, env=clean.variables())
    train_briefly(clean, tmp_path, "t5_vitevqa", "--config.data.source=videos")
    words = ["read", "--video=videos/Video/00000.mp4", "--output=tracks.json"]
    run(clean.bin / "videotext", *words, cwd=tmp_path, env=clean.variables())
    assert json.loads((tmp_path / "tracks.json").read_text())["tracks"]


def test_from_a_wheel_the_built_in_model_labels_comments(clean, tmp_path):
    (tmp_path / "in.csv").write_text("video_id,comment\na,I love this so much")
    words = ["predict", "--comments=in.csv", "--output=out.jsonl"]
    run(clean.bin / "videotext", *words, cwd=tmp_path, env=clean.variables())
    assert json.loads((tmp_path / "out.jsonl").read_text())["opinion"] == "positive"


def test_beside_colabs_jax_and_numpy_it_replaces_neither_and_trains(wheel, small_csmv, tmp_path):
    colab = Environment(tmp_path / "colab", python=find_python("3.12", tmp_path / "python"))
    colab.pip("install", "--no-compile", *(f"{name}=={pin}" for name, pin in COLAB.items()))
    colab.pip("install", "--no-compile", f"{wheel}[video]")
    listed = json.loads(colab.pip("list", "--format=json").stdout)
    assert {row["name"]: row["version"] for row in listed}.items() >= COLAB.items()
    run(colab.python, "-c", "import av, cv2, onnx, onnxruntime, rapidocr", env=colab.variables())
    train_briefly(colab, tmp_path, "vc_csa", *flags(small_csmv))


def test_from_a_git_url_it_trains_in_another_folder(clean, project, tmp_path):
    git = ["git", "-C", project, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "-c", "commit.gpgsign=false", "commit", "--message=Test")
    clean.pip("uninstall", "--yes", "videotext-jax")
    clean.pip("install", "--no-compile", f"git+{project.as_uri()}")
    (origin,) = clean.packages.glob("videotext_jax-*.dist-info/direct_url.json")
    assert json.loads(origin.read_text())["vcs_info"]["vcs"] == "git"
    train_briefly(clean, tmp_path, "vc_csa")
