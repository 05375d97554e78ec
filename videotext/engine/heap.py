"""Keeps glibc to one arena."""

import os


def avoid_second_arena() -> None:
    """Stops Arrow's import from starting a thread, which would leave glibc a second arena.

    XLA's threads would share it, and there each step maps a new scratch beside the kept one.
    """
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
