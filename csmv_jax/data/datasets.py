"""Opens the dataset that a config names. It imports TFDS, which predicting does without."""

import contextlib
import logging
import tempfile
from typing import Any

from ml_collections import ConfigDict

from csmv_jax.data.sources import extractor_in
from tfds_builders import base, csmv, preparing
from videotext.comment_data import classes
from videotext.engine.workdir import Workdir
from videotext.errors import InputError, listing
from videotext.features import records
from videotext.features.backbone import Backbone
from videotext.io import files

_log = logging.getLogger(__name__)
# A run with `first_rules` does not record its table's encoding, which was one of these.
_CODE_PAGES = (
    *("cp1252", "mac-roman", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "cp950", "cp874", "utf-16-le", "utf-16-be"),
)


def load(
    config: ConfigDict, trained_on: str | None = None, assets: dict[str, Any] | None = None
) -> csmv.Dataset:
    """The data of a new run, or of a stored one that was `trained_on` that fingerprint.

    For a user's own videos, it extracts their features if need be. A stored run's `assets` name
    its backbone.
    """
    name, source = config.data.name, config.data.source
    options = _options(config, assets, is_stored=trained_on is not None)
    if trained_on is not None:
        return _load_stored(name, source, trained_on, options)
    data = csmv.load(name, source and base.existing(source), **options)
    if csmv.is_custom(config.data.name):
        for label, numbers in (data.comments("train").own_labels or {}).items():
            classes.log_rare(label, data.classes[label], numbers.tolist())
        if config.get("init_from"):
            _check_unseen(data, config.init_from)
    return data


def _load_stored(name: str, source: str, fingerprint: str, options: dict[str, Any]) -> csmv.Dataset:
    """The run's own data, unless `source` is there and holds other data."""
    own = _prepared_copy(name, fingerprint)
    if own and not (source and files.absolute(source).exists()):
        return own
    if options.get("first_rules"):
        data = _load_by_first_rules(
            name, source, fingerprint, options | {"rows_of": own and own.origin}
        )
    else:
        data = csmv.load(name, source, **options)
    if options.get("few_rows") and data.fingerprint != fingerprint:
        to_score: dict[str, Any] = options | {"few_rows": 0}  # since it is other data
        data = csmv.load(name, source, **to_score)
        if not own:
            _log.warning(
                "The run's own rows are not prepared here, so any in %s count too.", source
            )
    if own and csmv.is_custom(name) and data.fingerprint != fingerprint:
        data.hold_back(own)
    return data


def _load_by_first_rules(
    name: str, source: str, fingerprint: str, options: dict[str, Any]
) -> csmv.Dataset:
    try:
        return csmv.load(name, source, **options)
    except InputError:
        for encoding in _CODE_PAGES if source else ():
            tried = options | {"encoding": encoding}
            with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(InputError):
                if csmv.load(name, source, scratch, **tried).fingerprint == fingerprint:
                    return csmv.load(name, source, **tried)
        raise


def _prepared_copy(name: str, fingerprint: str) -> csmv.Dataset | None:
    copies = (copy for copy in preparing.copies(name) if copy.fingerprint == fingerprint)
    return next((csmv.Dataset(name, copy) for copy in copies), None)


def _options(config: ConfigDict, assets: dict[str, Any] | None, is_stored: bool) -> dict[str, Any]:
    """The options of the dataset's builder."""
    given = {key: x for key in ("labels", "encoding", "columns") if (x := config.data.get(key))}
    partial = {"partial": True} if config.data.get("partial") else {}
    if not csmv.is_custom(config.data.name):
        if given:
            raise InputError(
                f"Config key data.{min(given)} is for the option custom, not {config.data.name}."
            )
        return partial
    backbone = config.data.get("backbone")

    def open_backbone() -> Backbone:
        from videotext.features import backbone_kinds

        start = config.get("init_from") if assets is None else None
        earlier = extractor_in(Workdir(start).assets() if start else assets or {})
        name, precision = backbone or records.hub_name(earlier), config.data.get("precision")
        return backbone_kinds.open_backbone(name, is_stored, precision or "float32")

    first_rules = is_stored and "columns" not in config.data
    given |= partial
    if config.model.name == "linear":
        given["few_rows"] = config.data.get("few_rows", 0)
    return given | {
        "open_backbone": open_backbone,
        "prefers_videos": bool(backbone),
        "accepts_predictions": bool(config.data.get("accept_predictions")),
        # Clips of one video must share a split, even if they do not help to label each other.
        "reads_places": not first_rules or bool(config.data.get("neighbours")),
        "first_rules": first_rules,
    }


def _check_unseen(data: csmv.Dataset, init_from: str) -> None:
    """Refuses to score rows that the starting model trained on, if its data is still prepared."""
    earlier = Workdir(init_from)
    name, fingerprint = earlier.config().data.name, earlier.manifest()["data_fingerprint"]
    seen = name.startswith("csmv_custom") and _prepared_copy(name, fingerprint)
    if seen and (leaked := [f"{x.video_id}: {x.text}" for x in data.leaks_from(seen)]):
        raise InputError(
            f"{init_from} was trained on {len(leaked):,} row(s) that this table holds out, so the "
            "scores would be too high. Leave init_from out, or put these in train with a column "
            f"`split`:\n{listing(sorted(leaked))}"
        )
