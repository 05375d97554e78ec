"""Makes one video's record from its files, naming every one of them that is faulty."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from etils import epath
from jaxtyping import Float32

from tfds_builders import folders
from tfds_builders.m4_vitevqa.source import arrays, layout, ocr
from tfds_builders.m4_vitevqa.source.footage import Footage
from tfds_builders.m4_vitevqa.storage import records, transcripts
from videotext.errors import InputError

Matrix = Float32[np.ndarray, "rows width"]
Frames = dict[int, list[ocr.Reading]]

_EMPTY = np.zeros((0, 0), np.float32)


@dataclasses.dataclass(frozen=True)
class Assembled:
    """A video's record, with what preparing keeps beside it."""

    video: records.Video
    digest: str
    """Of the video file."""
    transcript: transcripts.Transcript
    signs: Sequence[str] = ()
    """That the OCR may not fit the video; see `alignment`."""


def assemble(found: layout.VideoFiles, side: int, expected: Collection[str]) -> Assembled:
    """`expected` lists the optional roles to read. Its error has a line for each faulty file."""
    faults: list[str] = []

    @contextlib.contextmanager
    def noting_faults() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            faults.append(str(error))
        except OSError as error:
            faults.append(f"A file of video {found.video_id} cannot be read: {error}.")

    frames: Frames = {}
    with noting_faults():
        frames = ocr.read_ocr(found.path("ocr"))
    if faults and "appearance" not in (*found.paths, *found.lacks):
        folder = layout.USUAL_PATHS["appearance"].format(found.video_id)
        faults.append(f"{folder} is missing. Add it, unless the video has no text.")
    footage = Footage(frames)
    with noting_faults():
        footage.read(found, side)
    tracks = ocr.merge_tracks(one for frame in frames.values() for one in frame)
    halfway = footage.count // 2
    middle = [x for x in frames.get(round(halfway / footage.step) + footage.first, []) if x.text]
    middle = [middle[index] for index in ocr.reading_order([one.box for one in middle])]

    objects = clips = None
    with noting_faults():
        appearance = _appearance(found, frames, [*(track.best for track in tracks), *middle])
    if "objects" in expected:
        with noting_faults():
            objects = _objects(found.path("objects"), halfway + footage.first)
    if "clips" in expected:
        with noting_faults():
            clips = _matrix(found.path("clips"))
    if faults:
        raise InputError("\n".join(faults))

    video = records.Video(
        found.video_id,
        *footage.size,
        frame_count=footage.count,
        frames=footage.pictures,
        tracks=_tracks(tracks, appearance[: len(tracks)], footage),
        middle=records.FrameText(
            frame=halfway,
            texts=tuple(one.text for one in middle),
            ids=tuple(one.track_id for one in middle),
            boxes=footage.fractions([one.box for one in middle]),
            appearance=appearance[len(tracks) :],
        ),
        previews=tuple(_previews(footage)),
        objects=records.Objects(footage.fractions(objects[0]), objects[1]) if objects else None,
        clips=clips,
    )
    lines = [[_placed(word, footage) for word in line] for line in transcripts.of_tracks(tracks)]
    return Assembled(video, footage.digest, lines, footage.signs(found.ocr_fps))


def _tracks(tracks: list[ocr.Track], appearance: Matrix, footage: Footage) -> records.Tracks:
    best = [track.best for track in tracks]
    starts, ends = ([track.readings[end] for track in tracks] for end in (0, -1))
    boxes = (footage.fractions([one.box for one in track.readings]) for track in tracks)
    return records.Tracks(
        texts=tuple(one.text for one in best),
        ids=tuple(one.track_id for one in best),
        appearance=appearance,
        first_boxes=footage.fractions([one.box for one in starts]),
        last_boxes=footage.fractions([one.box for one in ends]),
        first_frames=np.array(footage.frames_of([one.number for one in starts]), np.int32),
        last_frames=np.array(footage.frames_of([one.number for one in ends]), np.int32),
        largest_areas=np.array([(x[:, 2:] - x[:, :2]).prod(1).max() for x in boxes], np.float32),
        frame_counts=np.array([len({x.number for x in one.readings}) for one in tracks], np.int32),
    )


def _previews(footage: Footage) -> Iterator[records.Preview]:
    shown = footage.shown()
    for frame, jpeg in footage.jpegs.items():
        readings = shown.get(frame, [])
        boxes = footage.fractions([one.box for one in readings])
        yield records.Preview(frame, jpeg, tuple(one.track_id for one in readings), boxes)


def _placed(word: transcripts.Word, footage: Footage) -> transcripts.Word:
    box = [round(edge, 4) for edge in footage.fractions([word.box])[0].tolist()]
    return word._replace(frames=footage.frames_of(word.frames), box=box)


def _matrix(path: epath.Path) -> Matrix:
    return arrays.as_matrix(arrays.read_npy(path), path)


def _numbered_files(folder: epath.Path) -> dict[int, str]:
    names = [name for name in folders.names_in(folder) if name.lower().endswith(".npy")]
    return {number: name for name in names if (number := ocr.frame_number(name)) is not None}


def _appearance(found: layout.VideoFiles, frames: Frames, wanted: list[ocr.Reading]) -> Matrix:
    """One row for each wanted reading. Only their frames' files are opened."""
    if not any(frames.values()):
        return _EMPTY
    if "appearance" in found.lacks:
        return np.zeros((len(wanted), 0), np.float32)
    folder = found.path("appearance")
    names = _numbered_files(folder)
    rows: dict[ocr.Reading, np.ndarray] = {}
    faults = [
        f"{folder / f'{number}.npy'} is missing. Add it."
        for number, readings in frames.items()
        if readings and number not in names
    ]
    for number in sorted({one.number for one in wanted} & names.keys()):
        try:
            matrix = _matrix(folder / names[number])
            if len(matrix) != len(frames[number]):
                raise InputError(
                    f"{folder / names[number]} has {len(matrix)} rows for the frame's "
                    f"{len(frames[number])} OCR entries. Extract it again from this OCR."
                )
            rows |= {one: matrix[one.row].copy() for one in wanted if one.number == number}
        except InputError as error:
            faults.append(str(error))
    if len(widths := {len(row) for row in rows.values()}) > 1:
        faults.append(f"{folder} mixes the widths {sorted(widths)}. Extract it again.")
    if faults:
        raise InputError("\n".join(faults))
    return np.stack([rows[one] for one in wanted]) if wanted else _EMPTY


def _objects(folder: epath.Path, number: int) -> tuple[Matrix, Matrix]:
    """Pixel boxes and features from the file nearest to a frame; not every frame need have one."""
    names = _numbered_files(folder)
    if not names:
        raise InputError(f"{folder} has no files such as {number}.npy. Add them.")
    path = folder / names[min(names, key=lambda other: (abs(other - number), other))]
    content = arrays.read_npy(path)
    if isinstance(content, dict) and "objects_id" in content and "features" not in content:
        return _EMPTY, _EMPTY  # Names and boxes are all that TEA needs; no model here reads them.
    if not isinstance(content, dict) or not {"boxes", "features"} <= content.keys():
        raise InputError(f"{path} is not a dict with boxes and features. Extract it again.")
    boxes, features = (arrays.as_matrix(content[key], path) for key in ("boxes", "features"))
    if boxes.size != 4 * len(features) or len(boxes) != len(features):
        raise InputError(
            f"{path} has boxes {boxes.shape} for {len(features)} objects. Extract it again."
        )
    return boxes, features
