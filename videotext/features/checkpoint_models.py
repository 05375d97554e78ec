"""I3D and R(2+1)D as backbones, from a PyTorch checkpoint whose weights' names tell which it is."""

import functools
from collections.abc import Callable
from pathlib import Path

from flax import nnx
from jaxtyping import Array, Float

from videotext.errors import InputError
from videotext.features import backbone, framings, windows
from videotext.features.jitted import Clips, JittedBackbone
from videotext.features.records import Extractor
from videotext.pretrained import i3d, loading, r2plus1d, torch_checkpoint

# As in github.com/v-iashin/video_features; R(2+1)D's is also torchvision's own.
_I3D_FRAMING = framings.ByPillow(windows.WINDOW, 224, 224, 256)
_R2PLUS1D_FRAMING = framings.Stretched(windows.WINDOW, 112, 112, 128, (128, 171))


class CheckpointBackbone(JittedBackbone):
    def __init__(self, path: Path) -> None:
        self._origin = origin = str(path)
        source = torch_checkpoint.read_state_dict(path)
        self._build: Callable[..., nnx.Module]
        if port := next((port for port in i3d.PORTS if port.first_weight in source), None):
            kind, width, self.framing = "i3d", i3d.WIDTH, _I3D_FRAMING
            self._build = functools.partial(i3d.I3D, port.epsilon)
            self._weights = i3d.rename_weights(source, port, origin)
        elif r2plus1d.TELLING_WEIGHT in source:
            kind, width, self.framing = "r2plus1d", r2plus1d.WIDTH, _R2PLUS1D_FRAMING
            self._build = r2plus1d.R2Plus1D
            self._weights = r2plus1d.rename_weights(source, origin)
        else:
            raise InputError(
                f"{path} is not the state_dict of an I3D (piergiaj/pytorch-i3d's or "
                "v-iashin/video_features') or of torchvision's r2plus1d_18: its first weights are "
                f"{', '.join(map(str, list(source)[:3])) or 'missing'}. Give one of those, the "
                "folder of a DINOv2 or a VideoMAE, or any other model exported as an .onnx file."
            )
        digest = backbone.digest_of([path], self.framing, kind)
        self.extractor = Extractor(digest, width, kind, path.name)

    def _model(self) -> nnx.Module:
        return loading.with_weights(
            lambda rngs: self._build(rngs=rngs),
            self._weights,
            self._origin,
            implied_by="the standard network",
            cure="Export a network of other sizes as an .onnx file",
        )

    def _pooled(self, model: Callable[[Clips], Array], clips: Clips) -> Float[Array, "batch width"]:
        return model(clips)
