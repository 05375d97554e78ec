"""Small videos, and ONNX models whose outputs can be worked out by hand."""

import json
from fractions import Fraction

import av
import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}


def write_video(path, pictures, times_ms=None, fps=24):
    """Lossless in .mkv. `pictures` are arrays, or colours for a plain frame."""
    lossless = str(path).endswith(".mkv")
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1" if lossless else "mpeg4", fps)
        stream.pix_fmt = "bgr0" if lossless else "yuv420p"
        stream.bit_rate = 2_000_000
        base = Fraction(1, fps if times_ms is None else 1000)
        stream.codec_context.time_base = base
        for index, picture in enumerate(pictures):
            pixels = picture if np.ndim(picture) == 3 else np.full((24, 32, 3), picture)
            if not index:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels.astype(np.uint8), "rgb24")
            frame.pts, frame.time_base = index if times_ms is None else times_ms[index], base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_sound(path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux([*stream.encode(silence), *stream.encode()])


def write_bad_videos(folder):
    """By id, what the message about each must say."""
    whole = write_video(folder / "cut.mkv", range(96)).read_bytes()
    (folder / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    (folder / "empty.mp4").touch()
    write_sound(folder / "song.mp4")
    return {"cut": "cut short", "empty": "is empty", "song": "only sound"}


def write_model(path, shape=("n", 3, 16, 8, 8), axes=(2, 3, 4), scale=1.0, keeps=0, **settings):
    """`scale` times the mean over `axes`: by default, each colour's mean."""
    external, kind = settings.pop("external", False), settings.pop("kind", TensorProto.FLOAT)
    graph = helper.make_graph(
        [
            helper.make_node("Cast", ["clip"], ["floats"], to=TensorProto.FLOAT),
            helper.make_node("ReduceMean", ["floats"], ["mean"], axes=axes, keepdims=keeps),
            helper.make_node("Mul", ["mean", "scale"], ["features"]),
        ],
        "means",
        [helper.make_tensor_value_info("clip", kind, shape)],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.array([scale], np.float32), "scale")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    path.parent.mkdir(parents=True, exist_ok=True)
    apart = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    save(model, path, **(apart if external else {}))
    plain = {"mean": 0, "std": 1} if kind == TensorProto.FLOAT else {}
    path.with_suffix(".json").write_text(json.dumps(plain | settings))
    return path


def write_project(folder, videos=12):
    """Videos of one colour each, and labels.csv, whose opinions only the colour can tell."""
    opinions = {"red": "Negative", "green": "POSITIVE", "blue": "neutral"}
    rows = []
    for number in range(videos):
        colour = list(COLOURS)[number % 3]
        shade = np.add(COLOURS[colour], number)
        write_video(folder / f"videos/v{number}.mkv", [shade] * (32 + 16 * (number % 2)))
        rows += [(f"v{number}", text, opinions[colour]) for text in ("look", "oh my", "that one")]
    lines = ["Video ID;Comment;Opinion", *map(";".join, rows)]
    (folder / "labels.csv").write_text("\n".join(lines))
    return rows
