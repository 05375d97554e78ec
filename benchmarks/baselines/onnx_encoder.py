"""RoBERTa and SigLIP in ONNX Runtime, made by the recipe that the runtime's makers give."""

import tempfile
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from videotext import extras
from videotext.layers.int8 import sums_safely


class _Traceable(nn.Module):
    """transformers' weights in the plain form whose patterns the runtime's optimiser fuses."""

    def __init__(self, roberta: nn.Module) -> None:
        super().__init__()
        self.layers, self.heads = roberta.encoder.layer, roberta.config.num_attention_heads

    def forward(self, x: Tensor, is_word: Tensor) -> Tensor:
        for layer in self.layers:
            parts = [getattr(layer.attention.self, name) for name in ("query", "key", "value")]
            x = layer.attention.output(_attend(parts, self.heads, x, is_word), x)
            x = layer.output(layer.intermediate(x), x)
        return x


class _TraceableSiglip(nn.Module):
    def __init__(self, tower: nn.Module) -> None:
        super().__init__()
        self.layers, self.heads = tower.encoder.layers, tower.config.num_attention_heads

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            attention = layer.self_attn
            parts = [attention.q_proj, attention.k_proj, attention.v_proj]
            x = x + attention.out_proj(_attend(parts, self.heads, layer.layer_norm1(x)))
            x = x + layer.mlp(layer.layer_norm2(x))
        return x


def _attend(parts: list[nn.Linear], heads: int, x: Tensor, *mask: Tensor) -> Tensor:
    weight, bias = torch.cat([p.weight for p in parts]).T, torch.cat([p.bias for p in parts])
    return _Attention.apply(x, weight, bias, *mask, heads)


class _Attention(torch.autograd.Function):
    """The runtime's fused attention, which its optimiser no longer finds in transformers' graph."""

    @staticmethod
    def forward(context: object, x: Tensor, *_: object) -> Tensor:
        return x.clone()  # only its shape is traced

    @staticmethod
    def symbolic(graph: torch.Graph, *inputs: torch.Value) -> torch.Value:
        *tensors, heads = inputs
        node = graph.op("com.microsoft::Attention", *tensors, num_heads_i=heads)
        return node.setType(tensors[0].type())


def session(module: nn.Module, example: dict[str, Tensor], config: Any, int8: bool) -> Any:
    """`module` with fused operators, and with dynamic quantisation if `int8` is set."""
    runtime = extras.require("onnxruntime", "video")
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers import optimizer

    axes = {name: {0: "rows", 1: "tokens"} for name in (*example, "states")}
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # PyTorch goes on next
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.onnx"
        names = {"input_names": list(example), "output_names": ["states"], "dynamic_axes": axes}
        torch.onnx.export(module.eval(), tuple(example.values()), path, dynamo=False, **names)
        sizes = config.num_attention_heads, config.hidden_size
        optimizer.optimize_model(path, "bert", *sizes, opt_level=0).save_model_to_file(path)
        if int8:
            floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            narrow = not sums_safely()
            quantize_dynamic(
                path, path, per_channel=True, reduce_range=narrow, extra_options=floats
            )
        return runtime.InferenceSession(path, options, ["CPUExecutionProvider"])


def int8_encoder(roberta: nn.Module) -> Callable[[Tensor, Tensor], Tensor]:
    """`(ids, is_word) -> states`."""
    x, is_word = torch.zeros(2, 5, roberta.config.hidden_size), torch.ones(2, 5, dtype=torch.int32)
    blocks = session(_Traceable(roberta), {"x": x, "is_word": is_word}, roberta.config, int8=True)

    def encode(ids: Tensor, is_word: Tensor) -> Tensor:
        inputs = {"x": roberta.embeddings(ids).numpy(), "is_word": is_word.int().numpy()}
        return torch.from_numpy(blocks.run(None, inputs)[0])

    return encode


def siglip_blocks(tower: nn.Module, int8: bool) -> Callable[[Tensor], Tensor]:
    """`x -> states`, for the blocks of transformers' SigLIP vision model."""
    x = torch.zeros(2, 5, tower.config.hidden_size)
    blocks = session(_TraceableSiglip(tower), {"x": x}, tower.config, int8)
    return lambda x: torch.from_numpy(blocks.run(None, {"x": x.numpy()})[0])
