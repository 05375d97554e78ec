"""Reads .npy files, the pickled ones among them, without running code that they name."""

import io
import pickle
from typing import Any

import numpy as np
from etils import epath
from jaxtyping import Float32

from videotext.errors import InputError

_PLAIN_DATA = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
    ("collections", "OrderedDict"),
    ("collections", "defaultdict"),
    ("builtins", "list"),
    ("builtins", "dict"),
}


class _PlainDataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")  # Its name before NumPy 2.
        if (module, name) not in _PLAIN_DATA:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not plain data")
        return super().find_class(module, name)


def read_npy(path: epath.Path) -> Any:
    """The array in a file, or the dict or list that `np.save` pickled into it."""
    file = io.BytesIO(path.read_bytes())
    try:
        if np.lib.format.read_magic(file) == (1, 0):
            *_, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            *_, dtype = np.lib.format.read_array_header_2_0(file)
        if not dtype.hasobject:
            file.seek(0)
            return np.load(file, allow_pickle=False)
        array = _PlainDataUnpickler(file).load()
        return array.tolist()
    except Exception as error:  # A damaged pickle can raise anything.
        raise InputError(f"{path} is not a readable .npy file ({error}). Copy it again.") from None


def as_matrix(value: Any, name: object) -> Float32[np.ndarray, "rows width"]:
    """`value` as rows of finite numbers. Anything empty becomes (0, 0)."""
    try:
        with np.errstate(over="ignore"):
            matrix = np.asarray(value, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{name} is not an array of numbers. Extract it again.") from None
    if matrix.size == 0:
        return np.zeros((0, 0), np.float32)
    if matrix.ndim not in (1, 2):
        raise InputError(f"{name} has shape {matrix.shape}, not (rows, width). Extract it again.")
    if not np.isfinite(matrix).all():
        raise InputError(f"{name} holds NaN or infinity. Extract it again.")
    return np.atleast_2d(matrix)
