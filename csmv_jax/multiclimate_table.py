"""`reproduce --table=multiclimate`: what the texts, the pictures and the neighbours each give."""

from ml_collections import ConfigDict

from csmv_jax import tallies
from csmv_jax.controls.shuffled.task import shuffled_predictions
from csmv_jax.task import Task
from tfds_builders.multiclimate import STANCES
from videotext.engine import trained
from videotext.engine.workdir import Workdir
from videotext.pretrained.text import SCRATCH
from videotext.settings import parse_options
from videotext.studies.definitions import Column, Predictions, Row, Rule, Run, Table


def _without_neighbours(config: ConfigDict, workdir: Workdir, split: str) -> Predictions:
    task = Task(config, workdir.assets())
    predictor, task.calibration = trained.best_predictor(task, workdir)[0], {}
    return task.evaluate(predictor, split).predictions


def table(options: str) -> Table:
    (small,) = parse_options(options, ["small"])
    both, text = (f"configs/{model}.py:multiclimate,{small}" for model in ("vc_csa", "text_only"))
    no_text = {"task": "csmv_jax.controls.no_text", "model.text_encoder": SCRATCH}
    no_text |= {"model.adapter_rank": "0", "model.text_encoder_rate": "1"}
    runs = {
        "both": ("Text and picture: VC-CSA", Run(both)),
        "shuffled": (
            "The same weights, pictures shuffled",
            Run(both, rule=Rule("shuffled", shuffled_predictions, needs_weights=True)),
        ),
        "alone": (
            "The same weights, no neighbours",
            Run(both, rule=Rule("alone", _without_neighbours, needs_weights=True)),
        ),
        "text": ("Text only", Run(text)),
        "pictures": ("Pictures only: VC-CSA with empty texts", Run(both, no_text)),
    }
    return Table(
        "multiclimate",
        "MultiClimate, test scores in percent",
        [Column("Accuracy", "stance_micro_f1"), Column("Weighted F1", "stance_weighted_f1")],
        [Row(name, label, {"": run}) for name, (label, run) in runs.items()],
        baseline="text",
        scorer=tallies.scorer_for({"stance": STANCES}),
        seeds=3,
        notes=[
            "Wang et al. (2024) give an accuracy of 70.5 for BERT, 46.0 for ViT and 74.7 for both."
        ],
    )
