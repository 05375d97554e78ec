"""Labels comments with a trained model: rows in memory, or the `predict` command's tables."""

from pathlib import Path

BUILT_IN = Path(__file__).parent / "built_in"
"""The export that is used when no workdir is given. Its README.md is its model card."""
