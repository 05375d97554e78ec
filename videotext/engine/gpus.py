"""NVIDIA GPUs that are not here, described so that XLA can compile for them."""

import dataclasses
from collections.abc import Mapping

import jax
from jax.experimental import topologies

from videotext import extras

USABLE_SHARE = 0.75  # of a GPU's memory, which is what JAX takes by default
_LAUNCH_SECONDS = 4e-6  # assumed: launches take a few microseconds each
FORMULA = (
    "kernel_launches x 4 microseconds + flops_per_chip / peak rate "
    "+ bytes_moved / memory bandwidth + collective_bytes / link bandwidth"
)


@dataclasses.dataclass(frozen=True)
class Chip:
    """NVIDIA's figures for the SXM card where there is one, with the least memory that it has."""

    capability: tuple[int, int]
    cores: int  # streaming multiprocessors
    lanes: int  # a core's float32 units
    threads: int  # that a core holds
    shared_kib: int  # a core's shared memory
    l2_mib: int
    clock_ghz: float
    memory_gib: int
    memory_gb_a_second: int
    link_gb_a_second: int  # to the host's other GPUs, in one direction
    half_tflops: int

    def _flops_a_second(self, precision: str) -> float:
        """The peak. Float32 does not use the tensor cores, which would round it."""
        if precision == "float32" or (precision == "bfloat16" and self.capability < (8, 0)):
            return 2 * self.cores * self.lanes * self.clock_ghz * 1e9
        return self.half_tflops * 1e12

    def seconds(self, work: Mapping[str, int], precision: str) -> float:
        """A step's time by `FORMULA`. It is an estimate, which no GPU has checked."""
        return (
            work["kernel_launches"] * _LAUNCH_SECONDS
            + work["flops_per_chip"] / self._flops_a_second(precision)
            + work["bytes_moved"] / (self.memory_gb_a_second * 1e9)
            + work["collective_bytes"] / (self.link_gb_a_second * 1e9)
        )


CHIPS = {
    "v100": Chip((7, 0), 80, 64, 2048, 96, 6, 1.53, 16, 900, 150, 125),
    "t4": Chip((7, 5), 40, 64, 1024, 64, 4, 1.59, 15, 320, 16, 65),
    "a100": Chip((8, 0), 108, 64, 2048, 164, 40, 1.41, 40, 1555, 300, 312),
    "h100": Chip((9, 0), 132, 128, 2048, 228, 50, 1.98, 80, 3350, 450, 989),
}


def _target(name: str) -> str:
    """The chip as the text of XLA's `GpuTargetConfigProto`."""
    chip = CHIPS[name]
    major, minor = chip.capability
    figures = {
        "cuda_compute_capability": f"{{major: {major} minor: {minor}}}",
        "core_count": chip.cores,
        "fpus_per_core": chip.lanes,
        "threads_per_core_limit": chip.threads,
        "shared_memory_per_core": chip.shared_kib * 2**10,
        "shared_memory_per_block_optin": (chip.shared_kib - (major >= 8)) * 2**10,
        "l2_cache_size": chip.l2_mib * 2**20,
        "clock_rate_ghz": chip.clock_ghz,
        "device_memory_size": chip.memory_gib * 2**30,
        "memory_bandwidth": chip.memory_gb_a_second * 10**9,
        # CUDA's limits on all of these chips.
        "threads_per_warp": 32,
        "threads_per_block_limit": 1024,
        "shared_memory_per_block": 48 * 2**10,
        "registers_per_core_limit": 2**16,
        "registers_per_block_limit": 2**16,
        "block_dim_limit_x": 2**31 - 1,
        "block_dim_limit_y": 2**16 - 1,
        "block_dim_limit_z": 2**16 - 1,
    }
    fields = " ".join(f"{key}: {value}" for key, value in figures.items())
    return f'platform_name: "CUDA" device_description_str: "{name}" gpu_device_info {{{fields}}}'


def absent_devices(name: str, count: int) -> list[jax.Device]:
    """`count` such GPUs on one host. Steps compile for them, and cannot run."""
    extras.require("jax_plugins", "compile")
    options = {"target_config": _target(name), "topology": f"1x1x{count}"}
    return list(topologies.get_topology_desc(name, "cuda", **options).devices)
