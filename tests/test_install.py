"""The installed command, in an environment that has only the declared runtime dependencies."""

import json
import math
import subprocess
import tomllib
import zipfile

import pytest

from tests.installing import Environment, build_wheel, copy_project, find_python, run
from tests.support import ROOT, flags, losses

pytestmark = pytest.mark.slow

PACKAGES = ("videotext", "csmv_jax", "vitevqa_jax", "tfds_builders", "ml_collections_configs")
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


def test_the_wheel_holds_every_file_of_the_packages(project, wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = set(archive.namelist())
    files = (path for name in PACKAGES for path in (project / name).rglob("*") if path.is_file())
    assert {path.relative_to(project).as_posix() for path in files} <= held


def test_with_only_what_it_requires_the_wheel_installs_and_trains(wheel, small_csmv, tmp_path):
    bare = Environment(tmp_path / "bare")
    bare.link(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    bare.pip("install", "--no-index", "--no-compile", wheel)
    heavy = ("tensorflow", "torch", "apache_beam", "pytest", "av", "onnxruntime")
    assert not [name for name in heavy if (bare.packages / name).exists()]
    train_briefly(bare, tmp_path, "text_only", *flags(small_csmv))

    words = [bare.bin / "videotext", "--config=configs/t5_vitevqa.py"]
    env = bare.variables() | {"TFDS_DATA_DIR": str(tmp_path / "data")}
    refused = subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert refused.returncode == 1 and "Traceback" not in refused.stderr
    assert "pip install 'videotext-jax[video]'" in refused.stderr


@pytest.mark.long
def test_from_the_index_both_tasks_train_in_another_folder(clean, wheel, tmp_path):
    train_briefly(clean, tmp_path, "vc_csa")
    pins = ROOT / "requirements.txt"
    clean.pip("install", "--no-compile", "--constraint", pins, f"{wheel}[video]")
    write = "from tfds_builders import m4_vitevqa; m4_vitevqa.write_demo('videos', 10)"
    run(clean.python, "-c", write, cwd=tmp_path, env=clean.variables())
    train_briefly(clean, tmp_path, "t5_vitevqa", "--config.data.source=videos")
    words = ["read", "--video=videos/Video/00000.mp4", "--output=tracks.json"]
    run(clean.bin / "videotext", *words, cwd=tmp_path, env=clean.variables())
    assert json.loads((tmp_path / "tracks.json").read_text())["tracks"]


@pytest.mark.long
def test_from_a_wheel_the_built_in_model_labels_comments(clean, tmp_path):
    (tmp_path / "in.csv").write_text("video_id,comment\na,I love this so much")
    words = ["predict", "--comments=in.csv", "--output=out.jsonl"]
    run(clean.bin / "videotext", *words, cwd=tmp_path, env=clean.variables())
    assert json.loads((tmp_path / "out.jsonl").read_text())["opinion"] == "positive"


@pytest.mark.long
def test_beside_colabs_jax_and_numpy_it_replaces_neither_and_trains(wheel, small_csmv, tmp_path):
    colab = Environment(tmp_path / "colab", python=find_python("3.12", tmp_path / "python"))
    colab.pip("install", "--no-compile", *(f"{name}=={pin}" for name, pin in COLAB.items()))
    colab.pip("install", "--no-compile", f"{wheel}[video]")
    listed = json.loads(colab.pip("list", "--format=json").stdout)
    assert {row["name"]: row["version"] for row in listed}.items() >= COLAB.items()
    run(colab.python, "-c", "import av, cv2, onnx, onnxruntime, rapidocr", env=colab.variables())
    train_briefly(colab, tmp_path, "vc_csa", *flags(small_csmv))


@pytest.mark.long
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
