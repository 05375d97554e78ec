"""Reads the weights and the tokenizer that `export` wrote."""

from typing import Any

import safetensors.numpy
from etils import epath

from videotext.engine.devices import place_weight
from videotext.engine.model_spec import Weights, check_weights
from videotext.engine.workdir.checkpoints import Checkpoints
from videotext.errors import InputError, listing
from videotext.pretrained import hub, text_encoder
from videotext.pretrained.weights import under

WEIGHTS, TOKENIZER, CARD = "model.safetensors", "tokenizer.json", "README.md"


def text_model_in(assets: dict[str, Any]) -> dict[str, Any]:
    """The stored `TextModel`, under whichever key the task keeps it; empty if it has none."""
    return next((x for x in assets.values() if isinstance(x, dict) and "spells_emoji" in x), {})


class ExportedWeights(Checkpoints):
    """One step's weights, in place of a run's checkpoints. `record` is the manifest's."""

    def __init__(self, folder: epath.Path, record: dict[str, Any]) -> None:
        super().__init__(folder)
        self._about, self._encoder = record, record.get("frozen_encoder")

    def steps(self) -> list[int]:
        return [self._about["step"]]

    def calibration(self, step: int) -> dict[str, Any]:
        return self._about["calibration"]

    def best_weights(self, shapes: dict[str, Any]) -> tuple[Weights, int]:
        path = self._folder / WEIGHTS
        try:
            weights = safetensors.numpy.load(_content(path))
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged ({error}). Copy it again.") from None
        if self._encoder:
            layers = text_encoder.read_settings(self._encoder).layers
            weights = (
                under("text_encoder", text_encoder.read_weights(self._encoder, layers)) | weights
            )
        check_weights(weights, shapes)
        if missing := sorted(shapes.keys() - weights.keys()):
            raise InputError(f"{path} lacks weights. Export it again:\n{listing(missing, limit=5)}")
        placed = {name: place_weight(weights.pop(name), like) for name, like in shapes.items()}
        return placed, self._about["step"]

    def tokenizer(self) -> str:
        path = (
            hub.model_file(self._encoder, TOKENIZER) if self._encoder else self._folder / TOKENIZER
        )
        return _content(epath.Path(path)).decode()


def _content(path: epath.Path) -> bytes:
    if not path.exists():
        raise InputError(f"The export lacks {path}. Copy its whole folder.")
    return path.read_bytes()
