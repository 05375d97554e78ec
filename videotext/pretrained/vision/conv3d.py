"""The unit that I3D and R(2+1)D are built of: a convolution over time and space, and its norm."""

from flax import nnx
from jaxtyping import Array, Float

from videotext.pretrained.weights import Renamer

Maps = Float[Array, "batch frames height breadth channels"]
Extent = tuple[int, int, int]  # in frames, rows and columns


class NormedConv3d(nnx.Module):
    """`centred` pads both ends alike, as PyTorch does. Else a stride's odd pad goes at the end."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: Extent,
        strides: Extent = (1, 1, 1),
        *,
        centred: bool = True,
        epsilon: float = 1e-5,
        rngs: nnx.Rngs,
    ) -> None:
        padding = [side // 2 for side in size] if centred else "SAME"
        self.convolution = nnx.Conv(
            inputs, outputs, size, strides, padding=padding, use_bias=False, rngs=rngs
        )
        self.norm = nnx.BatchNorm(outputs, use_running_average=True, epsilon=epsilon, rngs=rngs)

    def __call__(self, x: Maps) -> Maps:
        return self.norm(self.convolution(x))


def rename(renamer: Renamer, ours: str, convolution: str, norm: str) -> None:
    renamer.copy(f"{ours}.convolution.kernel", f"{convolution}.weight", (2, 3, 4, 1, 0))
    renamer.norm(f"{ours}.norm", norm)
    for name in ("mean", "var"):
        renamer.copy(f"{ours}.norm.{name}", f"{norm}.running_{name}")
