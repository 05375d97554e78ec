"""Settings of the whole process: JAX's compilation cache, and the memory allocator."""

import importlib.util

import jax
from etils import epath
from jax.experimental.compilation_cache import compilation_cache

from videotext.engine import heap
from videotext.io import files

_own_cache: str | None = None  # the folder that was chosen here, and not by the user


def keep_compilations() -> None:
    """Turns JAX's persistent cache on, in JAX_COMPILATION_CACHE_DIR or the user's cache folder."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        _use_cache(str(files.cache_dir("jax")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)


def share_compilations(workdir: epath.Path | None) -> None:
    """Moves the cache of several processes into their workdir, unless the user has named one.

    Only process 0 writes JAX's cache, so on a disk of its own it would serve no other host.
    With no workdir they use none. That is for `eval`: a stranger's workdir must supply no programs.
    """
    named = jax.config.values["jax_compilation_cache_dir"] not in (None, "", _own_cache)
    if jax.process_count() == 1 or named:
        return
    _use_cache(str(workdir / "compiled") if workdir else None)
    if workdir and files.is_remote(
        workdir
    ):  # XLA opens its cache of GPU tunings itself, as a local path
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    compilation_cache.reset_cache()  # JAX keeps to the folder of its first compilation


def _use_cache(folder: str | None) -> None:
    global _own_cache
    _own_cache = folder
    jax.config.update("jax_compilation_cache_dir", folder)


def configure() -> None:
    """Turns the compilation cache on, and tunes the allocator where JAX runs on a CPU."""
    keep_compilations()
    if not _has_accelerator_plugin():
        heap.keep_freed_memory()


def _has_accelerator_plugin() -> bool:
    """Does not start JAX's backend. An accelerator's host keeps a heap for each of its threads."""
    if jax.config.values["jax_platforms"] == "cpu":
        return False
    return any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))
