"""I3D and R(2+1)D against PyTorch, with random weights, and the files that they come in."""

import collections
import functools
import io
import pickle
import struct

import numpy as np
import pytest
import safetensors.torch
import torch

from tests.features import torch_networks
from videotext.errors import InputError
from videotext.features import backbone_kinds
from videotext.pretrained import torch_checkpoint

CLIP = np.random.default_rng(0).integers(256, size=(16, 40, 34, 3), dtype=np.uint8)
save_legacy = functools.partial(torch.save, _use_new_zipfile_serialization=False)


def save_safetensors(state, path):
    safetensors.torch.save_file({name: x.clone() for name, x in state.items()}, path)


@pytest.mark.parametrize(
    ("network", "name", "save"),
    [
        (functools.partial(torch_networks.i3d, port="piergiaj"), "a.pt", save_legacy),
        (functools.partial(torch_networks.i3d, port="v-iashin"), "a.safetensors", save_safetensors),
        (torch_networks.r2plus1d, "a.pth", torch.save),
    ],
    ids=["piergiaj", "v-iashin", "torchvision"],
)
def test_a_checkpoint_agrees_with_pytorch(tmp_path, network, name, save):
    torch.manual_seed(0)
    theirs, state = network(CLIP)
    save(state, tmp_path / name)
    backbone = backbone_kinds.open_backbone(tmp_path / name)
    ours = backbone.encode(CLIP)
    print(f"Largest difference: {np.abs(ours - theirs).max():.1e}, of {theirs.max():.1f}")
    np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)
    assert backbone.extractor.width == len(theirs)
    assert np.abs(backbone.encode(CLIP[::-1]) - ours).max() > 1e-2  # the pixels still count


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"Conv3d_1a_7x7.conv3d.weight": (64, 2, 7, 7, 7)}, "optical flow. Give its RGB"),
        ({"conv3d_1a_7x7.conv3d.weight": (64, 3, 7, 7, 7)}, "lacks conv3d_1a_7x7.batch3d"),
        ({"stem.3.weight": (1,), "layer1.2.conv1.1.bias": (1,)}, "deeper R"),
        ({"stem.0.weight": (1,)}, "not the state_dict of an I3D .* are stem.0.weight. Give"),
    ],
)
def test_another_network_is_refused(tmp_path, state, message):
    torch.save({name: torch.zeros(shape) for name, shape in state.items()}, tmp_path / "a.pt")
    with pytest.raises(InputError, match=message):
        backbone_kinds.open_backbone(tmp_path / "a.pt").encode(CLIP)


def test_weights_of_another_size_and_a_missing_file_are_refused(tmp_path):
    with pytest.raises(InputError, match="no backbone at"):
        backbone_kinds.open_backbone("absent.pth")
    _, state = torch_networks.i3d(CLIP[:, :2, :2], "piergiaj")
    torch.save(state | {"Mixed_3b.b0.bn.bias": torch.zeros(5)}, tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"do not fit the standard network.* other sizes"):
        backbone_kinds.open_backbone(tmp_path / "a.pt").encode(CLIP)


@pytest.mark.parametrize("save", [torch.save, save_legacy])
def test_both_formats_are_read_and_nothing_in_them_is_run(tmp_path, save):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    whole, path = torch.arange(24.0).reshape(4, 6), tmp_path / "a.pt"
    state = {"view": whole[1:, 2:].T, "half": whole.half(), "count": torch.tensor(3)}
    save({"state_dict": state, "other": torch.ones(3).short(), "trap": Trap()}, path)
    read = torch_checkpoint.read_state_dict(path)
    assert {k: x.tolist() for k, x in read.items()} == {k: x.tolist() for k, x in state.items()}
    assert not (tmp_path / "ran").exists()
    content = path.read_bytes()
    for damaged in (content[:-3], content[:200], b"", pickle.dumps({}), b"version https://git-lfs"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="nor a whole PyTorch checkpoint"):
            torch_checkpoint.read_state_dict(path)


@pytest.mark.filterwarnings("ignore:TypedStorage is deprecated")
def test_the_tensors_of_early_versions_are_read_as_pytorch_reads_them(tmp_path):
    """Before 0.4 they were rebuilt by another function, and a storage could be part of another."""
    storage = object()

    class Tensor:
        def __reduce__(self):
            return torch._utils._rebuild_tensor, (storage, 1, (2, 2), (2, 1))

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            identity = ("storage", torch.FloatStorage, "7", "cuda:0", 8, ("9", 2, 6))
            return identity if value is storage else None

    file, state = io.BytesIO(), collections.OrderedDict(weight=Tensor())
    for part in (torch.serialization.MAGIC_NUMBER, 1001, {}, state, ["7"]):
        Pickler(file, 2).dump(part)
    (tmp_path / "a.pt").write_bytes(file.getvalue() + struct.pack("<q8f", 8, *range(8)))
    theirs = torch.load(tmp_path / "a.pt", "cpu")["weight"].tolist()
    assert torch_checkpoint.read_state_dict(tmp_path / "a.pt")["weight"].tolist() == theirs
