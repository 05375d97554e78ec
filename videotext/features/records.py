"""Which extractor made some features. Features, prepared data and workdirs all keep this record."""

import dataclasses
from typing import Any

from etils import epath

from videotext.errors import InputError
from videotext.io import files

FILE_NAME = "extractor.json"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Extractor:
    """Two are equal if they give the same features, whatever they are called or where they lie."""

    digest: str  # of the weights, and of how frames are sampled, scaled and normalised
    width: int
    kind: str  # siglip, dinov2, videomae, i3d, r2plus1d or onnx
    name: str = dataclasses.field(compare=False)  # the hub's name, or the last part of a path
    on_hub: bool = dataclasses.field(compare=False, default=False)

    def __str__(self) -> str:
        return f"{self.name} ({self.digest[:8]})"

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}


def hub_name(extractor: Extractor | None) -> str | None:
    """The name that opens the extractor again, if it needs no local file."""
    return extractor.name if extractor and extractor.on_hub else None


def from_json(stored: Any, where: object) -> Extractor | None:
    """The record that `to_json` wrote, or None for None. Messages name it by `where`."""
    if stored is None:
        return None
    try:
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{where} was written by a newer videotext-jax. Upgrade it.")
        return Extractor(*(stored[field.name] for field in dataclasses.fields(Extractor)))
    except (KeyError, TypeError):
        raise InputError(
            f"{where} is not the record of an extractor. Extract the features again."
        ) from None


def of_folder(folder: epath.Path) -> Extractor | None:
    """None for features that came from elsewhere."""
    path = folder / FILE_NAME
    return from_json(files.read_json(path), path) if path.exists() else None
