"""The unit that ResNet, I3D and R(2+1)D are built of: a convolution and its batch norm."""

from flax import nnx
from jaxtyping import Array, Float

from videotext.pretrained.weights import Renamer

Maps = Float[Array, "batch *frames height breadth channels"]
Extent = tuple[int, int, int]  # in frames, rows and columns


class NormedConv(nnx.Module):
    """Over pictures if `side` is a number, and over clips if it is an extent.

    `centred` pads both ends alike, as PyTorch does. Else a stride's odd pad goes at the end.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        side: int | Extent,
        stride: int | Extent = 1,
        *,
        centred: bool = True,
        epsilon: float = 1e-5,
        rngs: nnx.Rngs,
    ) -> None:
        size = (side, side) if isinstance(side, int) else side
        padding = [length // 2 for length in size] if centred else "SAME"
        self.convolution = nnx.Conv(
            inputs, outputs, size, stride, padding=padding, use_bias=False, rngs=rngs
        )
        self.normalization = nnx.BatchNorm(
            outputs, use_running_average=True, epsilon=epsilon, rngs=rngs
        )

    def __call__(self, x: Maps) -> Maps:
        return self.normalization(self.convolution(x))


def rename(renamer: Renamer, ours: str, convolution: str, norm: str, axes: int = 3) -> None:
    """Takes PyTorch's weights of a convolution over so many `axes`, and of its norm."""
    order = (*range(2, 2 + axes), 1, 0)
    renamer.copy(f"{ours}.convolution.kernel", f"{convolution}.weight", order)
    renamer.norm(f"{ours}.normalization", norm)
    for name in ("mean", "var"):
        renamer.copy(f"{ours}.normalization.{name}", f"{norm}.running_{name}")
