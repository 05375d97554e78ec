"""Prepares a dataset by name."""

import inspect
import logging
import os
import sys
from typing import Any

import tensorflow_datasets as tfds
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
    when no source is named. Data from any other source, and any subset of a published set, goes
    under `sources/`. A source that is gone stands for the newest data prepared from its path.
    """
    builder_class, config = _find(dataset)
    _check_options(dataset, builder_class, builder_options)
    if not sys.stderr.isatty():
        tfds.display_progress_bar(False)  # nested bars make a log file unreadable
    root = files.absolute(data_dir or constants.get_default_data_dir())
    options = {"config": config, **builder_options}
    try:
        if source and not (path := files.absolute(source)).exists():
            for copy in copies(dataset, root, **builder_options):
                if copy.origin.source == os.fspath(path):
                    logger.info("%s is gone. Using %s, prepared from it.", path, copy.data_dir)
                    copy.wanted_fingerprint = copy.origin.fingerprint
                    copy.download_and_prepare()
                    return copy
        builder = default = builder_class(data_dir=root, source=source, **options)
        try:
            builder.download_and_prepare()
        except base.OtherSourceError:
            assert default.wanted_fingerprint is not None
            beside = default.root_beside(default.wanted_fingerprint)
            builder = builder_class(data_dir=beside, source=default.source, **options)
            builder.wanted_fingerprint = default.wanted_fingerprint
            # Mending a file changes the fingerprint, which must not lose the finished work.
            builder.work_folder = default.work_folder
            builder.download_and_prepare()
            logger.info("This source's data is in %s, beside the default.", builder.data_dir)
    except OSError as error:
        raise InputError(
            f"Could not prepare {dataset} in {root}: {error}. Check that the source can be read, "
            "and that TFDS_DATA_DIR or --data_dir names a writable folder with room."
        ) from error
    return builder


def copies(
    dataset: str, data_dir: files.PathLike | None = None, **builder_options: Any
) -> list[Any]:
    """The builder of each prepared copy of "NAME[/CONFIG]", from any source, the newest first."""
    builder_class, config = _find(dataset)
    root = files.absolute(data_dir or constants.get_default_data_dir())
    others = (root / "sources").iterdir() if (root / "sources").exists() else ()
    folders = [root, *(path for path in others if (path / builder_class.name).is_dir())]
    builders = (builder_class(data_dir=x, config=config, **builder_options) for x in folders)
    prepared = (builder for builder in builders if builder.has_data)
    return sorted(prepared, key=lambda builder: builder.prepared_at, reverse=True)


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
