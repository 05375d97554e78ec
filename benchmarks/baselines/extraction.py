"""SigLIP's features by transformers, with its blocks in PyTorch or in ONNX Runtime."""

import numpy as np
import torch
import transformers

from benchmarks.baselines import onnx_encoder, running
from benchmarks.measuring import Result, again_and_again, time_each
from benchmarks.options import EXTRACTED_STEPS, Options
from videotext.features import backbone_kinds, ids, windows

_CPU_BATCH, _GPU_BATCH = 4, 128


def extraction(options: Options, precision: str = "float32", onnx: bool = False) -> Result:
    """It decodes and scales frames as we do, in a thread, and encodes every one."""
    framing = backbone_kinds.open_backbone().framing
    model = transformers.SiglipVisionModel.from_pretrained(backbone_kinds.DEFAULT).eval()
    blocks = onnx_encoder.siglip_blocks(model, precision == "int8") if onnx else None
    model.to(running.device())
    paths, found = ids.without_table(options.videos).values(), {}

    def pooled(frames: torch.Tensor) -> torch.Tensor:
        pixels = frames.permute(0, 3, 1, 2) / 127.5 - 1
        if blocks is None:
            return model(pixels).pooler_output
        return model.head(model.post_layernorm(blocks(model.embeddings(pixels))))

    @torch.inference_mode()
    @running.autocast(precision)
    def extract() -> int:
        videos = running.load_ahead(
            lambda path: np.concatenate(list(windows.clips(path, framing, EXTRACTED_STEPS))), paths
        )
        size = _CPU_BATCH if running.on_cpu() else _GPU_BATCH
        batches = (batch for frames in videos for batch in running.place(frames).split(size))
        found["features"] = torch.cat(list(map(pooled, batches))).tolist()
        return len(found["features"])

    return time_each(again_and_again(extract), options.repeats) | found
