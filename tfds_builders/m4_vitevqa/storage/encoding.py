"""A video's stored form: a tf.train.Example that TFDS can decode, and that we decode faster."""

import dataclasses
import json
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.proto import tf_example_pb2

from tfds_builders.m4_vitevqa.storage import records

_NUMBERS = ("width", "height", "frame_count", "middle/frame")
_TEXT_LISTS = ("tracks/texts", "tracks/ids", "middle/texts", "middle/ids")


@dataclasses.dataclass(frozen=True)
class Widths:
    """The sizes that all of a set's records share; 0 for features that it lacks."""

    side: int
    appearance: int
    objects: int
    clips: int

    def arrays(self) -> dict[str, tuple[type[np.generic], tuple[int, ...]]]:
        """Each array's type, and its shape after the first axis."""
        arrays: dict[str, tuple[type[np.generic], tuple[int, ...]]] = {
            "frames": (np.uint8, (self.side, self.side, 3)),
            "tracks/appearance": (np.float32, (self.appearance,)),
            "tracks/first_boxes": (np.float32, (4,)),
            "tracks/last_boxes": (np.float32, (4,)),
            "tracks/first_frames": (np.int32, ()),
            "tracks/last_frames": (np.int32, ()),
            "tracks/largest_areas": (np.float32, ()),
            "tracks/frame_counts": (np.int32, ()),
            "middle/boxes": (np.float32, (4,)),
            "middle/appearance": (np.float32, (self.appearance,)),
        }
        if self.objects:
            arrays["objects/boxes"] = (np.float32, (4,))
            arrays["objects/features"] = (np.float32, (self.objects,))
        if self.clips:
            arrays["clips"] = (np.float32, (self.clips,))
        return {name: kind for name, kind in arrays.items() if all(kind[1])}


def features(widths: Widths) -> tfds.features.FeaturesDict:
    """Describes what `encode` writes, for TFDS."""
    flat: dict[str, Any] = {
        "video_id": tfds.features.Text(),
        "previews/jpegs": tfds.features.Tensor(shape=(None,), dtype=np.str_),
        "previews/tracks": tfds.features.Text(doc="JSON: each preview's frame, ids and boxes"),
        **dict.fromkeys(_NUMBERS, np.int64),
        **{name: tfds.features.Tensor(shape=(None,), dtype=np.str_) for name in _TEXT_LISTS},
        **{
            name: tfds.features.Tensor(shape=(None, *shape), dtype=dtype, encoding="bytes")
            for name, (dtype, shape) in widths.arrays().items()
        },
    }
    return tfds.features.FeaturesDict(_nested(flat))


def encode(video: records.Video) -> bytes:
    """Needs no widths, so a worker can encode a video before the set's widths are known."""
    flat = {**vars(video)}
    for group in ("tracks", "middle", "objects"):
        if (part := flat.pop(group)) is not None:
            flat |= {f"{group}/{name}": value for name, value in vars(part).items()}
    example = tf_example_pb2.Example()
    stored = example.features.feature
    for name, value in flat.items():
        if isinstance(value, np.ndarray):
            stored[name].bytes_list.value.append(value.tobytes())
    for name in _NUMBERS:
        stored[name].int64_list.value.append(flat[name])
    shown = [[one.frame, one.ids, one.boxes.tolist()] for one in video.previews]
    texts = {"video_id": [video.video_id], "previews/tracks": [json.dumps(shown)]}
    for name, values in (texts | {name: flat[name] for name in _TEXT_LISTS}).items():
        stored[name].bytes_list.SetInParent()  # An empty list still has to say its type.
        stored[name].bytes_list.value.extend(text.encode() for text in values)
    stored["previews/jpegs"].bytes_list.value.extend(one.jpeg for one in video.previews)
    return example.SerializeToString(deterministic=True)


def decode(record: bytes, widths: Widths) -> records.Video:
    """The arrays are read-only views of the record's bytes."""
    stored = tf_example_pb2.Example.FromString(record).features.feature
    flat: dict[str, Any] = {name: stored[name].int64_list.value[0] for name in _NUMBERS}
    for name in _TEXT_LISTS:
        flat[name] = tuple(map(bytes.decode, stored[name].bytes_list.value[:]))
    for name, (dtype, shape) in widths.arrays().items():
        flat[name] = np.frombuffer(stored[name].bytes_list.value[0], dtype).reshape(-1, *shape)
    flat.setdefault("frames", np.zeros((0, 0, 0, 3), np.uint8))
    for group in ("tracks", "middle"):
        blank = np.zeros((len(flat[f"{group}/texts"]), 0), np.float32)
        flat.setdefault(f"{group}/appearance", blank)
    fields = _nested(flat)
    shown = json.loads(stored["previews/tracks"].bytes_list.value[0])
    jpegs = stored["previews/jpegs"].bytes_list.value
    return records.Video(
        video_id=stored["video_id"].bytes_list.value[0].decode(),
        tracks=records.Tracks(**fields.pop("tracks")),
        middle=records.FrameText(**fields.pop("middle")),
        objects=records.Objects(**fields.pop("objects")) if widths.objects else None,
        previews=tuple(
            records.Preview(frame, jpeg, tuple(ids), np.array(boxes, np.float32).reshape(-1, 4))
            for (frame, ids, boxes), jpeg in zip(shown, jpegs, strict=True)
        ),
        **fields,
    )


def _nested(flat: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        group, _, leaf = name.rpartition("/")
        (nested.setdefault(group, {}) if group else nested)[leaf] = value
    return nested
