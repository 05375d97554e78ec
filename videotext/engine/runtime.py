"""Settings of the whole process: JAX's compilation cache, and the memory allocator."""

import contextlib
import warnings
from typing import Any

import jax
from etils import epath
from jax._src import compilation_cache as cache_entries
from jax.experimental.compilation_cache import compilation_cache

from videotext.engine import cpu
from videotext.io import files

_own_cache: str | None = None  # the folder that was chosen here, and not by the user
_read_entry = cache_entries.get_executable_and_time


def _read_or_drop(key: str, *arguments: Any, **options: Any) -> Any:
    """JAX never replaces an entry, even one that a full disk or a kill has cut short."""
    try:
        return _read_entry(key, *arguments, **options)
    except Exception:  # the decompressors and XLA each raise their own kinds
        entry = epath.Path(jax.config.values["jax_compilation_cache_dir"]) / f"{key}-cache"
        with contextlib.suppress(OSError):
            entry.unlink()
        return None, None


def keep_compilations() -> None:
    """Turns JAX's persistent cache on, in JAX_COMPILATION_CACHE_DIR or the user's cache folder."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        _use_cache(str(files.cache_dir("jax")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
    # On several GPUs, cuDNN's attention writes an address into the program, and so into its key.
    jax.config.update("jax_remove_custom_partitioning_ptr_from_cache_key", True)
    cache_entries.get_executable_and_time = _read_or_drop  # type: ignore[assignment]
    warnings.filterwarnings("ignore", "Error writing persistent compilation")  # it only costs time


def share_compilations(workdir: epath.Path | None) -> None:
    """Moves the cache of several processes into their workdir, unless the user has named one.

    Only process 0 writes JAX's cache, so on a disk of its own it would serve no other host.
    With no workdir they use none. That is for `eval`: a stranger's workdir must supply no programs.
    """
    named = jax.config.values["jax_compilation_cache_dir"] not in (None, "", _own_cache)
    if jax.process_count() == 1 or named:
        return
    _use_cache(str(workdir / "compiled") if workdir else None)
    # XLA opens its cache of GPU tunings itself, as a local path.
    if workdir and files.is_remote(workdir):
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    compilation_cache.reset_cache()  # JAX keeps to the folder of its first compilation


def _use_cache(folder: str | None) -> None:
    global _own_cache
    _own_cache = folder
    jax.config.update("jax_compilation_cache_dir", folder)


def configure() -> None:
    """Turns the compilation cache on, and tunes the allocator where JAX runs on a CPU."""
    keep_compilations()
    cpu.keep_freed_memory()
