"""Opens the dataset that a config names, and checks that its features suit the model."""

import logging
from typing import Any

from ml_collections import ConfigDict

from tfds_builders import csmv
from videotext.errors import InputError
from videotext.features import records
from videotext.features.backbone import Backbone

_log = logging.getLogger(__name__)

RELEASE_FEATURES = {"csmv/i3d": "I3D", "csmv/r21d": "R(2+1)D", "csmv/videomae": "VideoMAEv2"}


def load(config: ConfigDict, trained_on: str | None = None) -> csmv.Dataset:
    """For a user's own videos, it extracts their features if need be."""
    name, backbone = config.data.name, config.data.get("backbone")

    def open_backbone() -> Backbone:
        from videotext.features import backbone_kinds

        return backbone_kinds.open_backbone(backbone)

    own: dict[str, Any] = {"open_backbone": open_backbone, "prefers_videos": bool(backbone)}
    if labels := config.data.get("labels"):
        if not is_custom(config):
            raise InputError(
                f"Config key data.labels is for the option custom, and not for {name}."
            )
        own["labels"] = labels
    if config.data.get("accept_predictions"):
        own["accepts_predictions"] = True
    if not config.data.get("neighbours"):
        own["reads_places"] = False
    return csmv.load(name, config.data.source or None, **(own if is_custom(config) else {}))


def is_custom(config: ConfigDict) -> bool:
    return csmv.is_custom(config.data.name)


def dataset_of(config: ConfigDict) -> str:
    """The dataset's name, whatever its split."""
    return config.data.name.removesuffix(csmv.BY_VIDEO)


def extractor_in(assets: dict[str, Any]) -> records.Extractor | None:
    """The extractor of the features that a run was trained on, if it was recorded."""
    return records.from_json(assets.get("extractor"), "The workdir's assets.json")


def check_features(
    config: ConfigDict,
    assets: dict[str, Any],
    width: int,
    given: records.Extractor | None,
    warns: bool = False,
) -> None:
    """Refuses features of another width, or from another extractor, than the model's."""
    trained_on = extractor_in(assets)
    if given and trained_on and given != trained_on:
        raise InputError(
            f"These features are from {given}, and the model was trained on those of {trained_on}. "
            "Extract them with that as --backbone, with the same settings."
        )
    if width != assets["feature_width"]:
        raise InputError(
            f"These features are {width} wide, and the model takes {assets['feature_width']}. "
            "Give the kind that it was trained on."
        )
    if given and not trained_on:
        dataset = dataset_of(config)
        if dataset == "csmv/identity" or (dataset in RELEASE_FEATURES and given.kind == "dinov2"):
            raise InputError(
                f"These features are from {given}, and the model was trained on those of "
                f"{dataset}. Train on yours with the option :custom and --config.init_from."
            )
        if warns:
            _log.warning(
                "The model's features have no recorded extractor. Its labels mean something only "
                "if %s is the one that made them.",
                given,
            )
