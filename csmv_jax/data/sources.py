"""Where a run's features came from, and whether others suit its model."""

import logging
from typing import Any

from ml_collections import ConfigDict

from videotext.comment_data.names import BY_VIDEO
from videotext.errors import InputError
from videotext.features import records

_log = logging.getLogger(__name__)

RELEASE_FEATURES = {"csmv/i3d": "I3D", "csmv/r21d": "R(2+1)D", "csmv/videomae": "VideoMAEv2"}
_OF_FRAMES = ("siglip", "dinov2")  # kinds of extractor, which made none of those


def dataset_of(config: ConfigDict) -> str:
    """The dataset's name, whatever its split."""
    return config.data.name.removesuffix(BY_VIDEO)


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
        if dataset == "csmv/identity" or (dataset in RELEASE_FEATURES and given.kind in _OF_FRAMES):
            raise InputError(
                f"These features are from {given}, and the model was trained on those of "
                f"{dataset}. Train on yours with the option :custom and --config.init_from."
            )
        if warns:
            _log.info("The run records no extractor, so %s is used as you named it.", given)
