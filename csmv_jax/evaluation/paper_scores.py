"""The scores of Table 3 of Jia et al. (NeurIPS 2024)."""

from ml_collections import ConfigDict

from csmv_jax.data import sources

FEATURES = {"i3d": "I3D", "r21d": "R(2+1)D", "videomae": "VideoMAEv2"}
MODELS = {
    "tbje": "TBJE",
    "self_mm": "Self-MM",
    "misa": "MISA",
    "mmim": "MMIM",
    "cubemlp": "CubeMLP",
    "vc_csa": "VC-CSA",
}
TEXT_ENCODERS = {"bert": ("BERT", "bert-base-uncased"), "roberta": ("RoBERTa", "roberta-base")}

# Opinion, then emotion: micro F1, and macro F1, recall and precision.
TABLE_3 = {
    ("bert", ""): (56.42, 48.52, 48.14, 49.31, 43.34, 33.64, 32.98, 34.59),
    ("roberta", ""): (56.95, 49.29, 48.87, 49.98, 47.27, 37.56, 36.85, 38.77),
    ("tbje", "i3d"): (65.81, 59.80, 59.20, 60.94, 55.67, 48.14, 48.71, 46.61),
    ("self_mm", "i3d"): (65.77, 58.56, 57.30, 61.20, 53.92, 46.44, 44.64, 49.87),
    ("misa", "i3d"): (72.41, 66.54, 65.40, 68.69, 57.42, 49.71, 48.07, 52.77),
    ("mmim", "i3d"): (65.40, 58.39, 59.96, 57.65, 52.35, 43.65, 42.37, 45.86),
    ("cubemlp", "i3d"): (65.60, 61.51, 60.82, 61.16, 51.87, 47.31, 45.07, 46.16),
    ("self_mm", "r21d"): (64.65, 58.74, 57.39, 60.18, 53.89, 42.85, 42.17, 43.49),
    ("misa", "r21d"): (70.65, 66.53, 65.55, 67.50, 57.42, 48.48, 47.94, 49.01),
    ("self_mm", "videomae"): (67.18, 61.47, 63.10, 59.96, 53.57, 45.41, 44.66, 46.16),
    ("misa", "videomae"): (73.00, 67.07, 64.58, 69.75, 59.69, 48.72, 49.50, 47.39),
    ("vc_csa", "i3d"): (73.52, 67.51, 66.51, 69.19, 62.99, 55.18, 54.47, 56.36),
    ("vc_csa", "r21d"): (72.34, 65.15, 64.89, 65.42, 58.46, 54.24, 54.05, 54.42),
    ("vc_csa", "videomae"): (74.56, 68.90, 67.60, 70.25, 63.67, 56.18, 55.93, 56.42),
}


def nearest_row(config: ConfigDict) -> tuple[str, list[float]]:
    """The row of Table 3 to set beside a run: its name, and its four F1 scores as fractions."""
    if config.model.name == "text_only":
        model, features = "bert" if "bert-base" in config.model.text_encoder else "roberta", ""
        name = f"{TEXT_ENCODERS[model][0]}, text only"
    else:
        model = config.model.name if config.model.name in MODELS else "vc_csa"
        features = sources.dataset_of(config).removeprefix("csmv/")
        fallback = "videomae" if config.model.name == "context" else "i3d"  # the paper's best
        features = features if (model, features) in TABLE_3 else fallback
        name = f"{MODELS[model]}, {FEATURES[features]}"
    return name, [TABLE_3[model, features][column] / 100 for column in (0, 1, 4, 5)]
