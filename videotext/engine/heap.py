"""Tunes glibc's allocator for steps that free and take the same large buffer again and again."""

import ctypes
import os
import platform
import time
from collections.abc import Hashable

LARGE = 2**27
"""Bytes. Less scratch memory than this is not worth looking after."""

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from malloc.h
_glibc: ctypes.CDLL | None = None
_last_scratch: Hashable = None  # of any `Keeper`, since they all share the heap


class _MallInfo(ctypes.Structure):
    _fields_ = (
        ("_before", ctypes.c_size_t * 7),
        ("in_use", ctypes.c_size_t),
        ("_after", ctypes.c_size_t * 2),
    )


def avoid_second_arena() -> None:
    """Stops Arrow's import from starting a thread, which would leave glibc a second arena.

    XLA's threads would share it, and there each step maps a new scratch beside the kept one.
    """
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")


def keep_freed_memory() -> None:
    """Has glibc reuse a step's scratch memory, which the kernel would else clear at every step.

    It must come before JAX starts its threads. Any MALLOC_ variable leaves the choice to the user.
    """
    global _glibc
    if platform.libc_ver()[0] != "glibc" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    glibc = ctypes.CDLL(None)
    if not hasattr(glibc, "mallinfo2"):  # before 2.33; `Keeper` could not give memory back
        return
    glibc.mallinfo2.restype = _MallInfo
    glibc.malloc.restype = glibc.realloc.restype = ctypes.c_void_p
    # A threshold of -1 is none. The highest other one, 2 GB, is less than a large step's scratch.
    for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
        glibc.mallopt(option, value)
    _glibc = glibc


def give_back() -> None:
    """Returns the freed memory that is being kept, such as a step's scratch, to the system."""
    if _glibc is not None:
        _glibc.malloc_trim(0)


class Keeper:
    """Sees to it that of all the freed memory, only one step's scratch stays resident."""

    def __init__(self) -> None:
        self._in_use = self._most_in_use = 0  # before the first step

    def before_step(self, scratch: Hashable = None) -> None:
        """`scratch` names the step's. Another one than the last may lie beside it, not in it."""
        global _last_scratch
        if _glibc is None:
            return
        first = not self._in_use
        in_use = self._in_use = _in_use_once_settled(_glibc, self._in_use)
        if first:
            _leave_room_for_small_blocks(_glibc)
        self._most_in_use = max(self._most_in_use, in_use)
        moves, _last_scratch = first or scratch != _last_scratch, scratch
        if moves or in_use < self._most_in_use - LARGE:  # as after compiling, or a save
            give_back()
            self._most_in_use = in_use


def _in_use_once_settled(glibc: ctypes.CDLL, before: int) -> int:
    """XLA's thread frees a step's scratch a moment after it has handed over the results."""
    deadline = time.monotonic() + (0.1 if before else 0)
    while (in_use := glibc.mallinfo2().in_use) > before + LARGE and time.monotonic() < deadline:
        time.sleep(0.002)
    return int(in_use)


def _leave_room_for_small_blocks(glibc: ctypes.CDLL) -> None:
    """Makes a hole that small blocks prefer. One of them in the scratch's place would move it."""
    hole, fence = (ctypes.c_void_p(glibc.malloc(ctypes.c_size_t(LARGE))) for _ in range(2))
    glibc.realloc(fence, ctypes.c_size_t(1))  # never freed: it keeps the hole from merging upward
    glibc.free(hole)
