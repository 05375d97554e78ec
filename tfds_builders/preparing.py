"""Prepares a dataset by name."""

import inspect
import logging
import os
import sys
from typing import Any

import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core import constants

from tfds_builders import base
from videotext.errors import InputError
from videotext.io import files

logger = logging.getLogger(__name__)


def prepare(
    dataset: str,
    source: files.PathLike | None = None,
    data_dir: files.PathLike | None = None,
    **builder_options: Any,
) -> base.SourcedBuilder:
    """Prepares "NAME[/CONFIG]" if need be, and returns its builder.

    The first source prepared takes TFDS's usual place under `data_dir`, which is what is used
    when no source is named. Data from any other source goes beside it, under `sources/`.
    A source that no longer exists stands for the newest data that was prepared from its path.
    """
    builder_class, config = _find(dataset)
    _check_options(dataset, builder_class, builder_options)
    if not sys.stderr.isatty():
        tfds.display_progress_bar(False)  # nested bars make a log file unreadable
    root = files.absolute(data_dir or constants.get_default_data_dir())
    options = {"config": config, **builder_options}
    try:
        if source and (copy := _copy_if_gone(files.absolute(source), builder_class, root, options)):
            copy.download_and_prepare()
            return copy
        builder = default = builder_class(data_dir=root, source=source, **options)
        try:
            builder.download_and_prepare()
        except base.OtherSourceError:
            fingerprint = builder.wanted_fingerprint
            assert fingerprint is not None
            beside = root / "sources" / fingerprint[:16]
            builder = builder_class(data_dir=beside, source=source, **options)
            builder.wanted_fingerprint = fingerprint
            # Mending a file changes the fingerprint, which must not lose the finished work.
            builder.work_folder = default.work_folder
            builder.download_and_prepare()
            logger.log(
                logging.DEBUG if "custom" in dataset else logging.WARNING,  # always given a source
                "%s was first prepared from other data, which stays the default. This one is in "
                "%s; name its source each time to use it.",
                dataset,
                builder.data_dir,
            )
    except OSError as error:
        raise InputError(
            f"Could not prepare {dataset} in {root}: {error}. Check that the source can be read, "
            "and that TFDS_DATA_DIR or --data_dir names a writable folder with room."
        ) from error
    return builder


def _copy_if_gone(
    source: epath.Path,
    builder_class: type[base.SourcedBuilder],
    root: epath.Path,
    options: dict[str, Any],
) -> base.SourcedBuilder | None:
    """If `source` does not exist, the builder of the newest data that was prepared from it."""
    if source.exists():
        return None
    others = (root / "sources").iterdir() if (root / "sources").exists() else ()
    folders = [root, *filter(lambda path: path.is_dir(), others)]
    builders = (builder_class(data_dir=folder, **options) for folder in folders)
    copies = [b for b in builders if b.is_prepared() and b.origin.source == os.fspath(source)]
    if not copies:
        return None
    newest = max(copies, key=lambda copy: copy.prepared_at)
    newest.wanted_fingerprint = newest.origin.fingerprint
    logger.warning("%s is gone. Using %s, which was prepared from it.", source, newest.data_dir)
    return newest


def _check_options(dataset: str, builder_class: type, options: dict[str, Any]) -> None:
    # Each constructor hands what it does not know to its parent's.
    constructors = (vars(one).get("__init__") for one in builder_class.__mro__)
    known = {name for one in constructors if one for name in inspect.signature(one).parameters}
    if unknown := sorted(options.keys() - known):
        raise InputError(f"{dataset} has no option {' or '.join(unknown)}. Leave it out.")


def _find(dataset: str) -> tuple[type[base.SourcedBuilder], str | None]:
    name, _, config = dataset.partition("/")
    builder_class = base.BUILDERS.get(name)
    if builder_class and (not config or config in builder_class.builder_configs):
        return builder_class, config or None
    known = []
    for known_name, known_class in sorted(base.BUILDERS.items()):
        known += [known_name, *(f"{known_name}/{each}" for each in known_class.builder_configs)]
    raise InputError(f"There is no dataset {dataset!r}. Choose one of: {', '.join(known)}.")
