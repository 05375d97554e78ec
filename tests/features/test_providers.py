"""Where ONNX models run. The runtime's list of providers is a mock; the models run on the CPU."""

from unittest import mock

import onnxruntime
import pytest

from tests.features.made_up import write_model
from videotext.features import backbone_kinds
from vitevqa_jax.ocr.engines import recognition

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
OPENERS = {
    "extraction": lambda folder: backbone_kinds.open_backbone(write_model(folder / "m.onnx")),
    "ocr": lambda _: recognition._session.__wrapped__(recognition.DETECTOR),
}


@pytest.mark.parametrize("opener", OPENERS)
@pytest.mark.parametrize("has_gpu", [False, True])
def test_the_gpu_comes_first_where_its_provider_is_installed(
    tmp_path, monkeypatch, opener, has_gpu
):
    real = onnxruntime.InferenceSession
    opening = mock.Mock(side_effect=lambda path, options, _: real(path, options, [CPU]))
    offered = ["AzureExecutionProvider", *[CUDA] * has_gpu, CPU]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: offered)
    monkeypatch.setattr(onnxruntime, "preload_dlls", preloading := mock.Mock())
    monkeypatch.setattr(onnxruntime, "InferenceSession", opening)
    OPENERS[opener](tmp_path)
    *first, last = opening.call_args.args[2]
    assert last == CPU and preloading.called == has_gpu
    assert [(name, options["use_tf32"]) for name, options in first] == [(CUDA, "0")] * has_gpu
