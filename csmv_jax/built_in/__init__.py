"""The model that `predict` uses when it is given no workdir. `model/README.md` is its card."""

from pathlib import Path

FOLDER = Path(__file__).parent / "model"
