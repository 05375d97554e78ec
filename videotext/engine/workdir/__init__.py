"""A run's folder: its config, checkpoints, logs and results, and exports of it."""

from videotext import compat
from videotext.engine.workdir.folder import Workdir

__all__ = ["Workdir"]


compat.serve(__name__)
