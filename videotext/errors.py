"""The errors whose message the command line prints with no traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave is wrong. The message names it and says what to do."""


class ModelError(InputError):
    """A fault of a model or its server, and not of the file that it was working on."""


def listing(items: Iterable[object], limit: int = 20) -> str:
    """One indented line per item, for a message that reports many faults together."""
    lines = [f"  {item}" for item in items]
    if len(lines) > limit:
        lines = [*lines[:limit], f"  ... and {len(lines) - limit:,} more"]
    return "\n".join(lines)


class RunError(RuntimeError):
    """A run cannot go on; the message says why, and what is safe on disk."""


class Interrupted(RunError):
    """A run has saved and stopped because it was sent `signal`."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal
