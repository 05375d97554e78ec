"""Settings of the whole process that make steps start and run sooner."""

import importlib.util

import jax

from videotext.engine import heap
from videotext.io import files


def keep_compilations() -> None:
    """Turns JAX's persistent cache on, in JAX_COMPILATION_CACHE_DIR or the user's cache folder."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(files.cache_dir("jax")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)


def configure() -> None:
    keep_compilations()
    if not _has_accelerator_plugin():
        heap.keep_freed_memory()


def _has_accelerator_plugin() -> bool:
    """Told without starting JAX's backend. One heap would slow a big host's many threads."""
    if jax.config.values["jax_platforms"] == "cpu":
        return False
    return any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))
