"""Finds the data that a stored run was trained on, by its fingerprint."""

import contextlib
import tempfile
from typing import Any

from tfds_builders import preparing
from tfds_builders.csmv import builder, dataset
from videotext.errors import InputError
from videotext.io import files

# A run with `first_rules` does not record its table's encoding, which was one of these.
_CODE_PAGES = (
    *("cp1252", "mac-roman", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "cp950", "cp874", "utf-16-le", "utf-16-be"),
)


def prepared_copy(name: str, fingerprint: str) -> dataset.Dataset | None:
    """The prepared data with that fingerprint, wherever in the data folder it is."""
    for copy in preparing.copies(name):
        assert isinstance(copy, builder.Csmv)
        if copy.fingerprint == fingerprint:
            return dataset.Dataset(name, copy)
    return None


def load(name: str, source: str, fingerprint: str, **options: Any) -> dataset.Dataset:
    """The run's own data, unless `source` is there and holds other data."""
    own = prepared_copy(name, fingerprint)
    if own and not (source and files.absolute(source).exists()):
        return own
    if not options.get("first_rules"):
        return dataset.load(name, source, **options)
    try:
        return dataset.load(name, source, **options, rows_of=own and own.origin)
    except InputError:
        for encoding in _CODE_PAGES if source else ():
            tried = options | {"encoding": encoding}
            with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(InputError):
                if dataset.load(name, source, scratch, **tried).fingerprint == fingerprint:
                    return dataset.load(name, source, **tried)
        raise
