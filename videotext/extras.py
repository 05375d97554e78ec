"""Imports what an optional part of the install brings, or says how to get it."""

import importlib
import os
from types import ModuleType
from typing import Any

from videotext.errors import InputError

# ONNX Runtime reports to its makers over the network unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

HAS_NVIDIA_GPU = any(map(os.path.exists, ("/dev/nvidia0", "/dev/nvidiactl", "/dev/dxg")))
"""As JAX tells it. Without one, its CUDA plugin would still test CUDA, and log a traceback."""
if not HAS_NVIDIA_GPU:
    os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")

_CUDA_OPTIONS = {
    "use_tf32": "0",  # so that the results are a CPU's
    "cudnn_conv_algo_search": "HEURISTIC",  # else each new size of picture starts a benchmark
    "arena_extend_strategy": "kSameAsRequested",  # JAX holds most of the GPU's memory
}


def require(module: str, extra: str) -> ModuleType:
    """Imports `module`, or says to install the `extra` that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if "libGL" in str(error):  # Both OpenCV packages install into the one folder.
            raise InputError(
                f"The installed OpenCV needs a desktop's libraries ({error}). Run: pip uninstall "
                "--yes opencv-python opencv-python-headless && pip install opencv-python-headless"
            ) from None
        raise InputError(
            f"This needs the extra `{extra}` ({error}). Run: pip install 'videotext-jax[{extra}]'"
        ) from None


def onnx_session(path: os.PathLike[str], options: Any) -> Any:
    """Opens an ONNX model: on the GPU where `onnxruntime-gpu` is installed, else on the CPU."""
    import joblib  # Every command imports this module, and few need joblib.

    runtime = require("onnxruntime", "video")
    # Idle threads would take the cores from other models and from the video's decoder.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # By itself it takes every core, even those that taskset or a container denies the process.
    options.intra_op_num_threads = joblib.cpu_count(only_physical_cores=True)
    # Named one by one, since some of the available providers call a remote service.
    providers: list[Any] = ["CPUExecutionProvider"]
    if "CUDAExecutionProvider" in runtime.get_available_providers():
        runtime.preload_dlls()  # finds the CUDA libraries that pip installed, such as JAX's
        providers.insert(0, ("CUDAExecutionProvider", _CUDA_OPTIONS))
    return runtime.InferenceSession(os.fspath(path), options, providers)


def spare_arrows_thread() -> None:
    """Before Arrow is imported, since its thread would undo `engine.cpu.keep_freed_memory`."""
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
