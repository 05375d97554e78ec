"""Reads safetensors and PyTorch checkpoints, without PyTorch or any code that they name."""

import collections
import functools
import io
import os
import pickle
import zipfile
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np
import safetensors

from videotext.errors import InputError

Weights = dict[str, np.ndarray]

_STORAGES = {
    "FloatStorage": np.float32,
    "DoubleStorage": np.float64,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ShortStorage": np.int16,
    "CharStorage": np.int8,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C  # starts the format of PyTorch before 1.6


def _widened(tensor: np.ndarray) -> np.ndarray:
    return tensor if tensor.dtype.kind in "iub" else tensor.astype(np.float32, copy=False)


class _Ignored(dict[Any, Any]):
    """Replaces everything in a checkpoint but tensors, such as its training arguments."""

    def __init__(self, *_: Any, **__: Any) -> None: ...
    def __call__(self, *_: Any, **__: Any) -> None: ...
    def __setstate__(self, _: Any) -> None: ...
    def append(self, _: Any) -> None: ...


class _Tensor:
    """A view of a storage, read only if the tensor turns out to be a weight."""

    def __init__(
        self, storage: tuple[Any, str, int], offset: int, shape: Any, strides: Any, *_: Any
    ) -> None:
        self.storage, self.offset, self.shape, self.strides = storage, offset, shape, strides

    def read(self, storage_of: Callable[[str], bytes]) -> np.ndarray:
        kind, key, start = self.storage
        dtype, content = np.dtype(kind), storage_of(key)
        strides = [stride * dtype.itemsize for stride in self.strides]
        # The constructor refuses a view that reaches outside its buffer.
        offset = (start + self.offset) * dtype.itemsize
        return _widened(np.ndarray(self.shape, dtype, content, offset, strides))


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")  # for Python 2's strings
        self.kinds: dict[str, Any] = {}  # of the storages, by key

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        known = {
            ("collections", "OrderedDict"): collections.OrderedDict,
            ("torch._utils", "_rebuild_tensor"): _Tensor,
            ("torch._utils", "_rebuild_tensor_v2"): _Tensor,
            ("torch._utils", "_rebuild_parameter"): lambda tensor, *_: tensor,
        }
        return known.get((module, name), _Ignored)

    def persistent_load(self, identity: Any) -> tuple[Any, str, int] | None:
        if identity[0] != "storage":  # the old format also keeps a module's source this way
            return None
        self.kinds[identity[2]] = identity[1]
        view = identity[5] if len(identity) > 5 else None  # there, of part of another storage
        return identity[1], identity[2], view[1] if view else 0


def _weights(content: Any, storage_of: Callable[[str], bytes]) -> Weights:
    tensors = content.get("state_dict", content)
    return {name: x.read(storage_of) for name, x in tensors.items() if isinstance(x, _Tensor)}


def _read_archive(file: IO[bytes]) -> Weights:
    with zipfile.ZipFile(file) as archive:
        index = next(name for name in archive.namelist() if name.endswith("data.pkl"))
        content = _Unpickler(io.BytesIO(archive.read(index))).load()
        folder = index.removesuffix("data.pkl")
        return _weights(content, lambda key: archive.read(f"{folder}data/{key}"))


def _read_legacy(file: IO[bytes]) -> Weights:
    """Five pickles, the last with the storages' keys; then each storage after its length."""
    magic, _version, _system = (_Unpickler(file).load() for _ in range(3))
    if magic != _LEGACY_MAGIC:
        raise ValueError("it is some other pickle")
    unpickler = _Unpickler(file)
    content, spans = unpickler.load(), {}
    for key in _Unpickler(file).load():
        size = int.from_bytes(file.read(8), "little") * np.dtype(unpickler.kinds[key]).itemsize
        spans[key] = (file.tell(), size)
        if file.seek(size, os.SEEK_CUR) > os.fstat(file.fileno()).st_size:
            raise ValueError("it is cut short")

    @functools.cache
    def storage_of(key: str) -> bytes:
        file.seek(spans[key][0])
        return file.read(spans[key][1])

    return _weights(content, storage_of)


class _Unread(NamedTuple):
    """A tensor that stays in its file until `np.asarray` asks for it, and then keeps its type."""

    path: str | os.PathLike[str]
    name: str
    shape: tuple[int, ...]
    axes: tuple[int, ...] | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def transpose(self, axes: tuple[int, ...]) -> "_Unread":
        return self._replace(shape=tuple(self.shape[axis] for axis in axes), axes=axes)

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        with safetensors.safe_open(self.path, framework="numpy") as file:
            return file.get_tensor(self.name).transpose(self.axes or range(self.ndim))


def read_safetensors(path: str | os.PathLike[str], lazily: bool = False) -> Weights:
    """Every tensor of the file, floats as float32. A model too large for that is read `lazily`."""
    try:
        with safetensors.safe_open(path, framework="numpy") as file:

            def read(name: str) -> Any:
                if lazily:
                    return _Unread(path, name, tuple(file.get_slice(name).get_shape()))
                return _widened(file.get_tensor(name))

            return {name: read(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{path} is not a whole safetensors file ({error}). Copy it again."
        ) from None


def read_state_dict(path: str | os.PathLike[str]) -> Weights:
    """The weights in safetensors or a `torch.save` file, without multi-GPU training's prefix."""
    path = os.path.expanduser(path)
    if not os.path.isfile(path):
        raise InputError(f"There is no file {path}. Check the path.")
    with open(path, "rb") as file:
        start = file.read(9)
        if start[8:] == b"{":
            weights = read_safetensors(path)
        else:
            try:
                file.seek(0)
                weights = (_read_legacy if start[:1] == pickle.PROTO else _read_archive)(file)
            except Exception as error:  # a damaged pickle can raise anything
                raise InputError(
                    f"{path} is neither safetensors nor a whole PyTorch checkpoint "
                    f"({error or type(error).__name__}). Copy it again, or save it as safetensors."
                ) from None
    return {name.removeprefix("module."): weight for name, weight in weights.items()}
