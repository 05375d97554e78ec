"""The tables of `reproduce`: 3 and 4 of Jia et al. (NeurIPS 2024), and those on pictures."""

import dataclasses

from csmv_jax import configs
from csmv_jax.evaluation import picture_tables, tallies
from csmv_jax.evaluation.paper_scores import FEATURES, MODELS, TABLE_3, TEXT_ENCODERS
from videotext.configs import load_config
from videotext.settings import parse_options
from videotext.studies.definitions import Row, Run, Table

_SEEDS = 5  # the paper's

_ABLATIONS = {
    "single": ("Only single layer", "model.scales", "single"),
    "last": ("Only last layer", "model.scales", "last"),
    "lt": ("LT", "model.consensus_query", "last"),
    "attns": ("AttnS", "model.grounding", "attention"),
}
_WHOLE = {"model.scales": "all", "model.consensus_query": "token", "model.grounding": "lstm"}

# Opinion, then emotion: micro and macro F1.
_TABLE_4 = {
    ("single",): (72.35, 65.51, 62.06, 54.18),
    ("last",): (69.13, 63.37, 59.67, 51.81),
    ("lt",): (72.32, 66.43, 62.52, 54.74),
    ("attns",): (71.93, 65.23, 61.22, 52.82),
    ("lt", "attns"): (72.11, 63.28, 60.85, 50.07),
    ("single", "attns"): (71.66, 64.52, 60.96, 50.85),
    ("single", "lt"): (72.15, 65.81, 61.48, 51.58),
    ("last", "attns"): (70.20, 63.28, 57.08, 48.51),
    ("last", "lt"): (68.90, 62.89, 57.04, 48.80),
    ("single", "lt", "attns"): (70.70, 62.33, 60.25, 51.56),
    ("last", "lt", "attns"): (68.90, 62.38, 57.01, 48.62),
    (): (73.52, 67.51, 62.99, 55.18),
}


@dataclasses.dataclass(frozen=True)
class _Options:
    features: list[str]  # none on the demo; unlike a config, a table takes several
    small: str
    by_video: str
    paper: str

    @classmethod
    def parse(cls, options: str) -> "_Options":
        known = (*configs.FEATURE_OPTIONS, "custom", "small", "by_video", "paper")
        *features, small, by_video, paper = parse_options(options, *([word] for word in known))
        return cls(list(filter(None, features)), small, by_video, paper)

    @property
    def first(self) -> str:
        return next(iter(self.features), "")

    def config(self, model: str, features: str) -> str:
        words = (features, self.small, self.by_video, self.paper if model == "vc_csa" else "")
        return f"configs/{model}.py:{','.join(filter(None, words))}"

    def warning(self, features: str) -> str:
        """Why a table with `features` in the place of I3D is not the paper's."""
        warnings = {
            "The identity control stands for I3D: it holds nothing of the videos' content.": (
                features == "identity"
            ),
            f"The features are {features}, and the paper's are I3D.": (
                features not in ("", "i3d", "identity")
            ),
            "The split is by video, and the paper's is by comment.": self.by_video,
            "The models are smaller than the paper's.": self.small,
        }
        return " ".join(text for text, holds in warnings.items() if holds)


def _text_row(name: str, given: _Options) -> Row:
    label, encoder = TEXT_ENCODERS[name]
    # The video models' dataset, so that one source serves all rows and all see the same comments.
    keys = {"data.name": load_config(given.config("vc_csa", given.first)).data.name}
    remarks = []
    if given.features:
        keys["model.text_encoder"] = encoder
        if given.small:
            remarks = ["At its full size, where the video models' text encoder is MiniLM."]
    else:
        remarks = ["On the demo, BERT and RoBERTa are one run of a tiny encoder from scratch."]
    run = Run(given.config("text_only", given.first), keys)
    return Row(name, f"{label}, text only", {"": run}, TABLE_3[name, ""], remarks)


def _video_row(model: str, kind: str, given: _Options, for_i3d: str) -> Row:
    features, remarks = for_i3d if kind == "i3d" else kind, []
    if not given.features:
        features = ""
        remarks = ["The demo has one kind of features, so all of a model's rows are one run."]
    runs = {"": Run(given.config(model, features))}
    if given.features and features not in given.features:
        runs, remarks = {}, [f"Not run: add {kind} to --options."]
    label = f"{MODELS[model]}, {FEATURES[kind]}"
    return Row(f"{model}_{kind}", label, runs, TABLE_3[model, kind], remarks)


def table_3(options: str) -> Table:
    given = _Options.parse(options)
    others = [features for features in given.features if features not in ("r21d", "videomae")]
    for_i3d = parse_options(",".join(others), others)[0] or "i3d"  # only one can have those rows
    return Table(
        "csmv3",
        "CSMV's Table 3: the comparison, test scores in percent",
        tallies.columns("micro F1", "macro F1", "macro recall", "macro precision"),
        [
            _video_row(model, kind, given, for_i3d) if kind else _text_row(model, given)
            for model, kind in TABLE_3
        ],
        baseline="roberta",
        scorer=tallies.SCORER,
        seeds=_SEEDS if given.features else 1,
        warning=given.warning(for_i3d),
    )


def table_4(options: str) -> Table:
    given = _Options.parse(options)
    rows = []
    for ablated, published in _TABLE_4.items():
        changes = [_ABLATIONS[name] for name in ablated]
        keys = _WHOLE | {key: value for _, key, value in changes}
        label = ", ".join(label for label, _, _ in changes) or "VC-CSA"
        run = Run(given.config("vc_csa", given.first), keys)
        rows.append(Row("_".join(ablated) or "vc_csa", label, {"": run}, published))
    return Table(
        "csmv4",
        "CSMV's Table 4: ablations of VC-CSA, test scores in percent",
        tallies.columns("micro F1", "macro F1"),
        rows,
        baseline="vc_csa",
        scorer=tallies.SCORER,
        seeds=_SEEDS if given.features else 1,
        warning=given.warning(given.first),
        notes=[
            "LT: the comment's last token in place of the consensus token. "
            "AttnS: attention scores in place of the LSTM's grounding weights."
        ],
    )


TABLES = {"csmv3": table_3, "csmv4": table_4, **picture_tables.TABLES}
