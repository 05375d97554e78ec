"""What a user's table says beyond CSMV's fields: its own labels, and its rows' neighbours."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from etils import epath

from videotext.comment_data import classes
from videotext.errors import InputError
from videotext.io import digests, files

_FILE = "extras.json"


class Place(NamedTuple):
    """Where a row's clip or picture lies in the longer video that it was cut from."""

    source_video: str  # "" for a row that has no neighbours
    position: float


def place_of(row: Mapping[str, Any], index: int, where: str) -> Place:
    """From the columns `source_video` and `position`. Without the second, rows are in order."""
    source = classes.spelling_of(row.get("source_video"))
    if not source or "position" not in row:
        return Place(source, index)
    try:
        position = 0.0
        for part in classes.spelling_of(row["position"]).replace(",", ".").split(":"):
            position = 60 * position + float(part)
    except ValueError:
        position = math.nan
    if not math.isfinite(position):
        raise InputError(
            f"{where}: position is {row['position']!r}. Use a number, or a time such as 1:05."
        )
    return Place(source, position)


@dataclasses.dataclass(frozen=True)
class Extras:
    """A table's own labels and its rows' places. It is stored beside the prepared rows."""

    classes: Mapping[str, list[str]] = dataclasses.field(default_factory=dict)  # by label
    labels: Mapping[str, list[int]] = dataclasses.field(default_factory=dict)  # by the row's id
    places: Mapping[str, Place] = dataclasses.field(default_factory=dict)  # by the row's id

    def digests(self) -> list[str]:
        """Its digest; or an empty list if it is empty, so that such data keeps its fingerprint."""
        parts = [list(self.classes.items()), self.labels, self.places]
        return [digests.of_values(parts)] if any(parts) else []

    def write(self, folder: epath.Path) -> None:
        if self.classes or self.places:
            files.write_json(folder / _FILE, dataclasses.asdict(self))

    @classmethod
    def read(cls, folder: epath.Path) -> "Extras":
        if not (folder / _FILE).exists():
            return cls()
        stored = files.read_json(folder / _FILE)
        places = {row: Place(*place) for row, place in stored["places"].items()}
        return cls(stored["classes"], stored["labels"], places)
