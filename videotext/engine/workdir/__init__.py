"""A run's folder: its config, checkpoints, logs and results, and exports of it."""

from videotext.engine.workdir.folder import Workdir

__all__ = ["Workdir"]
