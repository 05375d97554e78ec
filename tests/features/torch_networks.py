"""I3D and R(2+1)D-18 in PyTorch, from their papers, as functions of a state_dict that they draw."""

import torch
from torch.nn import functional as F

INCEPTION = {
    "3b": (64, 96, 128, 16, 32, 32),
    "3c": (128, 128, 192, 32, 96, 64),
    "4b": (192, 96, 208, 16, 48, 64),
    "4c": (160, 112, 224, 24, 64, 64),
    "4d": (128, 128, 256, 24, 64, 64),
    "4e": (112, 144, 288, 32, 64, 64),
    "4f": (256, 160, 320, 32, 128, 128),
    "5b": (256, 160, 320, 32, 128, 128),
    "5c": (384, 192, 384, 48, 128, 128),
}


class Drawn(dict):
    """Layers that draw their weights and statistics as they run, at a scale that keeps a signal."""

    def conv(self, x, name, outputs, size, stride=1, padding=0):
        weight = torch.randn(outputs, x.shape[1], *size)
        self[f"{name}.weight"] = weight = weight * (1.5 / weight[0].numel()) ** 0.5
        return F.conv3d(x, weight, None, stride, padding)

    def norm(self, x, name, epsilon=1e-5):
        mean, bias = 0.2 * torch.randn(2, x.shape[1])
        var, scale = 0.5 + torch.rand(2, x.shape[1])
        drawn = {"running_mean": mean, "running_var": var, "weight": scale, "bias": bias}
        self.update({f"{name}.{key}": value for key, value in drawn.items()})
        self[f"{name}.num_batches_tracked"] = torch.tensor(7)
        return F.batch_norm(x, mean, var, scale, bias, eps=epsilon)


def padded_as_tensorflow(x, size, stride):
    pads = []
    for length, side, step in zip(x.shape[2:], size, stride, strict=True):
        total = max(side - (length % step or step), 0)
        pads = [total // 2, total - total // 2, *pads]
    return F.pad(x, pads)


def i3d(clip, port):
    """The features of a uint8 clip, and the weights under that port's names."""
    state, first = Drawn(), port == "piergiaj"
    branches = ["b0", "b1a", "b1b", "b2a", "b2b", "b3b"]
    if not first:
        branches = [f"branch_{at}" for at in ("0", "1.0", "1.1", "2.0", "2.1", "3.1")]

    def unit(x, name, outputs, side, stride=1):
        name, size = name if first else name.lower(), (side,) * 3
        x = padded_as_tensorflow(x, size, (stride,) * 3)
        x = state.conv(x, f"{name}.conv3d", outputs, size, stride)
        return state.norm(x, *((f"{name}.bn", 1e-3) if first else (f"{name}.batch3d",))).relu()

    def pool(x, size, stride):
        return F.max_pool3d(padded_as_tensorflow(x, size, stride), size, stride)

    x = torch.tensor(clip).permute(3, 0, 1, 2)[None] / 255 * 2 - 1
    x = pool(unit(x, "Conv3d_1a_7x7", 64, 7, 2), (1, 3, 3), (1, 2, 2))
    x = unit(unit(x, "Conv3d_2b_1x1", 64, 1), "Conv3d_2c_3x3", 192, 3)
    x = pool(x, (1, 3, 3), (1, 2, 2))
    for module, widths in INCEPTION.items():
        if module in ("4b", "5b"):
            x = pool(x, (3 if module == "4b" else 2,) * 3, (2, 2, 2))
        a, b, c, d, e, f = zip([f"Mixed_{module}.{at}" for at in branches], widths, strict=True)
        parts = [unit(x, *a, 1), unit(unit(x, *b, 1), *c, 3), unit(unit(x, *d, 1), *e, 3)]
        x = torch.cat([*parts, unit(pool(x, (3, 3, 3), (1, 1, 1)), *f, 1)], 1)
    return x.mean((0, 2, 3, 4)).numpy(), dict(state)


def r2plus1d(clip):
    """The features of a uint8 clip, and the weights under torchvision's names."""
    state = Drawn()

    def factored(x, name, middle, outputs, side, stride, time_stride):
        space = ((1, side, side), (1, stride, stride), (0, side // 2, side // 2))
        x = state.norm(state.conv(x, f"{name}.0", middle, *space), f"{name}.1").relu()
        return state.conv(x, f"{name}.3", outputs, (3, 1, 1), (time_stride, 1, 1), (1, 0, 0))

    mean, std = torch.tensor([[0.43216, 0.394666, 0.37645], [0.22803, 0.22145, 0.216989]])
    x = ((torch.tensor(clip) / 255 - mean) / std).permute(3, 0, 1, 2)[None]
    x = state.norm(factored(x, "stem", 45, 64, 7, 2, 1), "stem.4").relu()
    for stage, middles in enumerate([(144, 144), (230, 288), (460, 576), (921, 1152)]):
        for block, middle in enumerate(middles):
            name, width = f"layer{stage + 1}.{block}", 64 << stage
            stride = 2 if stage and not block else 1
            y = factored(x, f"{name}.conv1.0", middle, width, 3, stride, stride)
            y = state.norm(y, f"{name}.conv1.1").relu()
            y = state.norm(
                factored(y, f"{name}.conv2.0", middle, width, 3, 1, 1), f"{name}.conv2.1"
            )
            if stride == 2:
                x = state.conv(x, f"{name}.downsample.0", width, (1, 1, 1), 2)
                x = state.norm(x, f"{name}.downsample.1")
            x = (x + y).relu()
    return x.mean((0, 2, 3, 4)).numpy(), dict(state)
