"""`read`: videos in, their text tracks out."""

import logging
from pathlib import Path
from typing import Any

import tqdm

from videotext import extras
from videotext.errors import InputError, listing
from videotext.io import files, tables
from videotext.io.video import find_videos
from vitevqa_jax.ocr import reader, release_layout

_log = logging.getLogger(__name__)


def read(
    video: files.PathLike | None = None,
    output: files.PathLike | None = None,
    videos: files.PathLike | None = None,
) -> dict[str, Any] | str:
    """Writes the tracks of `video`, or the release's layout for `videos`, and says so in a line.

    With no `output`, returns what the file for `video` would hold.
    """
    if (video is None) == (videos is None):
        raise InputError("Give either --video=FILE or --videos=DIR.")
    if videos is not None:
        if output is None or files.is_remote(output):
            raise InputError("With --videos, give a local folder as --output.")
        return _read_all(videos, Path(files.absolute(output)))
    assert video is not None
    if output is None:
        return reader.read_video(video).to_json()
    target = files.absolute(output)
    if target.is_dir() or target.suffix.lower() != ".json" or target == files.absolute(video):
        raise InputError(f"Cannot write the tracks to {output}. Give a .json file as --output.")
    tables.check_output(output, (".json",))
    reading = reader.read_video(video)
    files.write_json(target, reading.to_json())
    return f"Wrote {len(reading.tracks):,} text tracks to {output}."


def _read_all(videos: files.PathLike, root: Path) -> str:
    from vitevqa_jax.ocr import appearance

    found, faults = find_videos(videos), []
    for module in ("av", *reader.OCR_MODULES):  # Else it would be a fault of every video.
        extras.require(module, "video")
    appearance.fetch_model()
    release_layout.claim(root, appearance.EXTRACTOR)
    for video_id, path in tqdm.tqdm(found.items(), "Videos", leave=False, disable=None):
        try:
            reading = reader.read_video(path)
            features = appearance.features(path, reading)
            release_layout.place_video(root, video_id, path)
            release_layout.write(root, video_id, reading, features)
        except InputError as error:
            _log.warning("%s", error)
            faults.append(error)
    if faults:
        raise InputError(
            f"{len(faults):,} of {len(found):,} videos could not be read. The others are in "
            f"{root}.\n{listing(faults)}"
        )
    return (
        f"Wrote the OCR and features of {len(found):,} videos to {root}. To train on them, put "
        f"questions.json there and use --config=configs/t5_vitevqa.py:custom,small "
        f"--config.data.source={root}"
    )
