"""The device mesh: where the state and the packs live, and in what precision they compute."""

import itertools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import mesh_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, PyTree

from videotext.errors import InputError
from videotext.settings import MeshSettings


def choose_precision(requested: str, device: jax.Device) -> str:
    """Resolves "auto": float32 on a CPU, float16 on GPUs before Ampere, and else bfloat16."""
    if requested != "auto":
        return requested
    if device.platform == "cpu":
        return "float32"
    before_ampere = str(getattr(device, "compute_capability", "")).startswith(("5.", "6.", "7."))
    return "float16" if before_ampere else "bfloat16"


class Devices:
    """A mesh with a data-parallel axis and a fully sharded one. Each device gets its own packs."""

    def __init__(
        self, settings: MeshSettings | None = None, devices: Sequence[jax.Device] | None = None
    ) -> None:
        settings = settings or MeshSettings()
        devices = devices or jax.devices()
        self.count = len(devices)
        fsdp = self.count // abs(settings.data) if settings.fsdp == -1 else settings.fsdp
        data = self.count // max(fsdp, 1) if settings.data == -1 else settings.data
        if data * fsdp != self.count:
            raise InputError(
                f"mesh.data={settings.data} and mesh.fsdp={settings.fsdp} do not make up the "
                f"{self.count} devices here. Set mesh.fsdp to a divisor of {self.count}, and "
                "mesh.data to -1."
            )
        grid = mesh_utils.create_device_mesh((data, fsdp), devices, allow_split_physical_axes=True)
        self.mesh = Mesh(grid, ("data", "fsdp"))
        self.first: jax.Device = devices[0]
        self.replicated = NamedSharding(self.mesh, PartitionSpec())
        self.by_pack = NamedSharding(self.mesh, PartitionSpec(None, ("data", "fsdp")))

    def for_weight(self, shape: Sequence[int]) -> NamedSharding:
        """Splits the longest axis that the fully sharded devices divide."""
        ways = self.mesh.shape["fsdp"]
        axes = [axis for axis, size in enumerate(shape) if size % ways == 0]
        if ways == 1 or not axes or math.prod(shape) < ways:
            return self.replicated
        longest = max(axes, key=lambda axis: shape[axis])
        return NamedSharding(self.mesh, PartitionSpec(*[None] * longest, "fsdp"))

    def local(self) -> list[int]:
        """The places of this host's devices along a batch's axis of packs."""
        here = jax.process_index()
        return [i for i, d in enumerate(self.mesh.devices.flat) if d.process_index == here]

    def assemble(self, packs: Sequence[Sequence[PyTree]]) -> PyTree:
        """Arrays shaped (accumulation, devices, ...) from each part's packs, one a local device."""

        def place(*leaves: np.ndarray) -> jax.Array:
            own = np.stack(leaves).reshape(len(packs), len(packs[0]), *np.shape(leaves[0]))
            shape = (len(own), self.count, *own.shape[2:])
            return jax.make_array_from_process_local_data(self.by_pack, own, shape)

        return jax.tree.map(place, *itertools.chain(*packs))

    def describe(self, pack: PyTree, accumulation: int) -> PyTree:
        """The shapes and shardings that `assemble` gives to packs like this one."""
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(
                (accumulation, self.count, *np.shape(x)),
                jax.dtypes.canonicalize_dtype(x.dtype),
                sharding=self.by_pack,
            ),
            pack,
        )


def shared(value: Float[Array, ""]) -> Float[Array, ""]:
    """The same number, read from an array. XLA joins like operations into one GPU kernel if they
    read the same array, but not if they read the same scalar."""
    return jax.lax.optimization_barrier(jnp.stack([value, value]))[0]


def place_weight(weight: np.ndarray, like: jax.ShapeDtypeStruct) -> jax.Array:
    """Copies to this host's devices their parts of an array that every host holds."""
    return jax.make_array_from_callback(
        like.shape, like.sharding, lambda index: np.array(weight[index], like.dtype, order="C")
    )
