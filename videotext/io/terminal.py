"""Lets a run outlive the terminal or the pipe that its messages go to."""

import contextlib
import os
import sys
from typing import Any, TextIO


class _Expendable:
    """A stream that drops its text from the first write that fails."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:  # Python flushes once more as it exits, and that must not fail either
            with open(os.devnull, "w") as null:
                os.dup2(null.fileno(), self._stream.fileno())
        return len(text)


def expendable_stderr() -> contextlib.AbstractContextManager[Any]:
    """Within it, a progress bar or a message that cannot be shown raises no error."""
    return contextlib.redirect_stderr(_Expendable(sys.stderr))  # type: ignore[type-var]
