"""The Colab notebooks' cells, run by IPython in an environment that already has JAX."""

import importlib.metadata
import json

import pytest

from tests.installing import NO_DOWNLOADS, Environment, build_wheel, copy_project, run
from tests.support import ROOT, losses, read_lines
from tfds_builders import csmv, m4_vitevqa

_RUN_CELLS = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.display_formatter.active_types = ["text/html"]
shell.display_pub.publish = lambda data, **_: print(data["text/html"])
for cell in json.load(sys.stdin):
    shell.run_cell(cell).raise_error()
    assert not shell.user_ns.get("_exit_code"), cell  # a failed ! or %pip raises nothing
"""


def cells_of(name):
    """Each code cell's tags and source."""
    cells = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    return [(cell["metadata"].get("tags", []), "".join(cell["source"])) for cell in code]


def run_cells(environment, cells, folder, variables=None, **parameters):
    sources = []
    for tags, source in cells:
        sources.append(source)
        if "parameters" in tags:
            sources += [f"{name} = {value!r}" for name, value in parameters.items()]
    env = environment.variables() | {"IPYTHONDIR": str(folder / ".ipython")} | (variables or {})
    words = [environment.python, "-c", _RUN_CELLS]
    return run(*words, input=json.dumps(sources), cwd=folder, env=env).stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return copy_project(tmp_path_factory.mktemp("project") / "videotext-jax")


def run_notebook(name, folder, project=None, **parameters):
    """What it printed, on generated data. With no `project`, its install cell is left out."""
    colab = Environment(folder / "colab", inherits=True)
    left_out = {"download", "paper"} | (set() if project else {"install"})
    cells = [(tags, source) for tags, source in cells_of(name) if not left_out & set(tags)]
    short = {"SOURCE": str(project), "DATA": "data", "WORKDIR": "runs", "STEPS": 3} | parameters
    variables = NO_DOWNLOADS | {"TFDS_DATA_DIR": str(folder / "prepared")}
    variables |= {} if project else {"PYTHONPATH": str(ROOT)}
    shown = run_cells(colab, cells, folder, variables, **short)
    installed = [path.name.split("-")[0] for path in colab.packages.glob("*.dist-info")]
    assert installed == (["videotext_jax"] if project else [])
    assert [losses(run)[-1][0] for run in (folder / "runs").iterdir()] == [3, 3]
    assert '<iframe srcdoc="&lt;!doctype html' in shown.lower()
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")
    return shown


def test_both_notebooks_install_alike():
    first, second = (
        [source for tags, source in cells_of(name) if "install" in tags]
        for name in ("vc_csa", "t5_vitevqa")
    )
    assert first == second != []


@pytest.mark.slow
def test_the_sentiment_notebook_trains_and_predicts(project, tmp_path):
    csmv.write_demo(tmp_path / "data", videos=10)
    shown = run_notebook("vc_csa", tmp_path, project)
    rows = read_lines(tmp_path / "labelled.jsonl")
    assert len(rows) == 8 and all(row["comment"] in shown for row in rows)
    assert all(row["opinion"] in row["opinion_probs"] for row in rows)
    assert "opinion_micro_f1" in shown and "Embeddings: (8, " in shown
    assert (tmp_path / "grounding.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_question_notebook_trains_points_and_answers(tmp_path):
    m4_vitevqa.write_demo(tmp_path / "data", videos=10)
    shown = run_notebook("t5_vitevqa", tmp_path, DATASET="m4_vitevqa_demo", OPTIONS="")
    answer = json.loads(shown.splitlines()[-1])
    assert isinstance(answer["answer"], str) and len(answer["evidence"]["box"]) == 4
    assert "ocr_tokens" in shown and "The true answer is" in shown


def test_a_jax_that_is_too_old_is_refused_before_anything_is_installed(monkeypatch):
    [source] = [source for tags, source in cells_of("vc_csa") if "install" in tags]
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "0.7.2")
    with pytest.raises(RuntimeError, match=r"JAX 0.7.2 is too old"):
        exec(source.partition('Path("held.txt")')[0], {})


@pytest.mark.slow
@pytest.mark.long
def test_an_older_jax_is_kept_and_the_other_packages_are_chosen_to_fit(project, tmp_path):
    """The installed Flax needs a newer JAX than this, so a plain `pip install` would upgrade it."""
    colab = Environment(tmp_path / "colab", inherits=True)
    for name in ("jax", "jaxlib"):
        record = colab.packages / f"{name}-0.8.2.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 0.8.2\n")
    cells = [cell for cell in cells_of("vc_csa") if {"parameters", "install"} & set(cell[0])]
    plan_only = {"PIP_DRY_RUN": "1", "PIP_REPORT": str(tmp_path / "plan.json")}
    run_cells(colab, cells, tmp_path, plan_only, SOURCE=str(build_wheel(project, tmp_path)))
    plan = json.loads((tmp_path / "plan.json").read_text())["install"]
    names = {package["metadata"]["name"] for package in plan}
    assert "flax" in names and not names & {"jax", "jaxlib", "numpy"}
    assert not any("vcs_info" in package["download_info"] for package in plan)
