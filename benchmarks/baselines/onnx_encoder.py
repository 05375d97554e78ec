"""RoBERTa in ONNX Runtime with int8, made by the recipe that the runtime's makers give."""

import tempfile
from collections.abc import Callable

import torch
from torch import Tensor, nn

from videotext import extras
from videotext.io import cpu


class _Traceable(nn.Module):
    """transformers' weights in the plain form whose patterns the runtime's optimiser fuses."""

    def __init__(self, roberta: nn.Module) -> None:
        super().__init__()
        self.layers, self.heads = roberta.encoder.layer, roberta.config.num_attention_heads

    def forward(self, x: Tensor, is_word: Tensor) -> Tensor:
        for layer in self.layers:
            parts = [getattr(layer.attention.self, name) for name in ("query", "key", "value")]
            weight, bias = (
                torch.cat([p.weight for p in parts]).T,
                torch.cat([p.bias for p in parts]),
            )
            x = layer.attention.output(_Attention.apply(x, weight, bias, is_word, self.heads), x)
            x = layer.output(layer.intermediate(x), x)
        return x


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


def int8_encoder(roberta: nn.Module) -> Callable[[Tensor, Tensor], Tensor]:
    """`(ids, is_word) -> states`, with fused operators and dynamic quantisation."""
    runtime = extras.require("onnxruntime", "video")
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers import optimizer

    example = torch.zeros(2, 5, roberta.config.hidden_size), torch.ones(2, 5, dtype=torch.int32)
    axes = {name: {0: "comments", 1: "tokens"} for name in ("x", "is_word", "states")}
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # PyTorch goes on next
    with tempfile.TemporaryDirectory() as folder:
        plain, rounded = f"{folder}/float32.onnx", f"{folder}/int8.onnx"
        names = {"input_names": ["x", "is_word"], "output_names": ["states"], "dynamic_axes": axes}
        torch.onnx.export(_Traceable(roberta).eval(), example, plain, dynamo=False, **names)
        sizes = roberta.config.num_attention_heads, roberta.config.hidden_size
        optimizer.optimize_model(plain, "bert", *sizes, opt_level=0).save_model_to_file(plain)
        floats = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        narrow = not cpu.sums_int8_safely()
        quantize_dynamic(
            plain, rounded, per_channel=True, reduce_range=narrow, extra_options=floats
        )
        session = runtime.InferenceSession(rounded, options, ["CPUExecutionProvider"])

    def encode(ids: Tensor, is_word: Tensor) -> Tensor:
        inputs = {"x": roberta.embeddings(ids).numpy(), "is_word": is_word.int().numpy()}
        return torch.from_numpy(session.run(None, inputs)[0])

    return encode
