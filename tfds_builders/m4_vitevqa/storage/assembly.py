"""Makes one video's record from its files, naming every one of them that is faulty."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from etils import epath
from jaxtyping import Float32

from tfds_builders import folders
from tfds_builders.m4_vitevqa.source import alignment, arrays, layout, ocr, sampling
from tfds_builders.m4_vitevqa.storage import records, transcripts
from videotext.errors import InputError
from videotext.io.video import probe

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
    first = 0 if 0 in frames else 1
    tracks = ocr.merge_tracks(one for frame in frames.values() for one in frame)
    kept = {track.readings[0].track_id for track in tracks}
    listed = max(frames, default=first) - first + 1
    # These stand if the source has no videos, or for checking the other files if this one is bad.
    count, step, digest = listed, 1.0, ""
    pictures, jpegs = np.zeros((0, 0, 0, 3), np.uint8), dict[int, bytes]()

    def frame_of(number: int) -> int:
        return round((number - first) * step)

    def shown_by_frame() -> Frames:
        return {frame_of(n): [x for x in frames[n] if x.track_id in kept] for n in frames}

    with noting_faults():
        if "video" not in found.lacks:
            path = found.path("frames" if "frames" in found.paths else "video")
            with sampling.local_copy(path) as local:
                info = probe(local)
                step = alignment.step(found.ocr_fps, listed, info, found.frames_fps)
                ids = {frame: [x.track_id for x in xs] for frame, xs in shown_by_frame().items()}
                previews = sampling.preview_frames(ids)
                count, pictures, jpegs = sampling.sample(local, info.frame_count, side, previews)
                decoded, digest = (info.width, info.height), sampling.digest(local)
            if listed * step > count + alignment.SPARE_FRAMES * step:
                rate = f" at {found.ocr_fps} a second" if found.ocr_fps > 0 else ""
                raise InputError(
                    f"{found.path('ocr')} goes on to frame {max(frames)}{rate}, but {path} has "
                    f"only {count} frames. Use the video that the OCR was made from."
                )
            size = alignment.size_of_boxes(path, found.sizes, decoded)
        elif found.sizes:
            decoded = size = alignment.size_of_boxes(found.video_id, found.sizes, found.sizes[0])
        else:
            usual = layout.USUAL_PATHS["video"].format(found.video_id)
            raise InputError(
                f"{usual} is missing. Add it, or give its questions video_width and video_height."
            )
    middle = [one for one in frames.get(round(count // 2 / step) + first, []) if one.text]
    middle = [middle[index] for index in ocr.reading_order([one.box for one in middle])]
    best = [track.best for track in tracks]

    objects = clips = None
    with noting_faults():
        appearance = _appearance(found, frames, [*best, *middle])
    if "objects" in expected:
        with noting_faults():
            objects = _objects(found.path("objects"), count // 2 + first)
    if "clips" in expected:
        with noting_faults():
            clips = _matrix(found.path("clips"))
    if faults:
        raise InputError("\n".join(faults))

    def fractions(boxes: Sequence[Sequence[float]] | Matrix) -> Float32[np.ndarray, "boxes 4"]:
        scaled = np.reshape(boxes, (-1, 4)) / (size * 2)
        return scaled.clip(0, 1).astype(np.float32)

    def largest_area(track: ocr.Track) -> float:
        boxes = fractions([one.box for one in track.readings])
        return float((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).max())

    def frame_indices(readings: Sequence[ocr.Reading]) -> np.ndarray:
        return np.array([min(frame_of(one.number), count - 1) for one in readings], np.int32)

    shown = shown_by_frame()
    starts, ends = ([track.readings[end] for track in tracks] for end in (0, -1))
    video = records.Video(
        video_id=found.video_id,
        width=decoded[0],
        height=decoded[1],
        frame_count=count,
        frames=pictures,
        tracks=records.Tracks(
            texts=tuple(one.text for one in best),
            ids=tuple(one.track_id for one in best),
            appearance=appearance[: len(best)],
            first_boxes=fractions([one.box for one in starts]),
            last_boxes=fractions([one.box for one in ends]),
            first_frames=frame_indices(starts),
            last_frames=frame_indices(ends),
            largest_areas=np.array([largest_area(track) for track in tracks], np.float32),
            frame_counts=np.array(
                [len({one.number for one in track.readings}) for track in tracks], np.int32
            ),
        ),
        middle=records.FrameText(
            frame=count // 2,
            texts=tuple(one.text for one in middle),
            ids=tuple(one.track_id for one in middle),
            boxes=fractions([one.box for one in middle]),
            appearance=appearance[len(best) :],
        ),
        previews=tuple(
            records.Preview(
                frame=frame,
                jpeg=jpeg,
                ids=tuple(one.track_id for one in shown.get(frame, [])),
                boxes=fractions([one.box for one in shown.get(frame, [])]),
            )
            for frame, jpeg in jpegs.items()
        ),
        objects=records.Objects(fractions(objects[0]), objects[1]) if objects else None,
        clips=clips,
    )

    def placed(word: transcripts.Word) -> transcripts.Word:
        box = [round(edge, 4) for edge in fractions([word.box])[0].tolist()]
        return word._replace(frames=[min(frame_of(one), count - 1) for one in word.frames], box=box)

    lines = [list(map(placed, line)) for line in transcripts.of_tracks(tracks)]
    all_boxes = [one.box for frame in frames.values() for one in frame]
    signs = {"outside": alignment.lie_outside(all_boxes, size), "resized": size != decoded}
    if not found.ocr_fps or round(step, 1) != 1:  # else the folder's name says that it fits
        lists_all = len(frames) == listed and not all(frames.values())
        signs |= alignment.signs_of_rate(listed * step, count, lists_all, bool(found.ocr_fps))
    return Assembled(video, digest, lines, [sign for sign in signs if signs[sign]])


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
