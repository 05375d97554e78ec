"""The digest by which prepared data and stored runs are known. It must never change."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any


def of_values(values: Iterable[Any]) -> str:
    """The SHA-256 of a sequence of JSON values."""
    digest = hashlib.sha256()
    for value in values:
        digest.update(json.dumps(value, sort_keys=True).encode() + b"\n")
    return digest.hexdigest()
