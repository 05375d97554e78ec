"""`read`: videos in, their text tracks or captions out."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from etils import epath

from videotext.errors import InputError
from videotext.features import ids
from videotext.io import files, own_files, tables
from videotext.io.video import find_videos, probe
from vitevqa_jax.ocr import folders, reader, release_layout
from vitevqa_jax.ocr.captions import captions_of, formats
from vitevqa_jax.ocr.tracks import Reading

FORMATS = ("json", *formats.FORMATS)


def read(
    video: files.PathLike | None = None,
    output: files.PathLike | None = None,
    videos: files.PathLike | None = None,
    language: str | None = None,
    region: Sequence[float] | None = None,
    format: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any] | str:
    """Writes the text of `video`, or of each of `videos`, and says so in a line.

    With no `output`, returns what the .json file for `video` would hold.
    """
    if (video is None) == (videos is None):
        raise InputError("Give either --video=FILE or --videos=DIR.")
    if format is not None and format not in FORMATS:
        raise InputError(f"--format={format} is unknown. Give one of {', '.join(FORMATS)}.")
    read_one = folders.reader_of(language, region)
    if videos is not None:
        if output is None or files.is_remote(output):
            raise InputError("With --videos, give a local folder as --output.")
        root = files.absolute(output)
        if not root.is_dir() and (kind := formats.of(root)) in formats.FORMATS:
            raise InputError(f"With --videos, give a folder as --output, and --format={kind}.")
        if format is None:
            return _write_layout(videos, root, read_one, overwrite)
        return _write_each(videos, root, format, read_one, overwrite)
    assert video is not None
    if format is not None and (output is None or formats.of(output) != format):
        raise InputError(f"With --video and --format={format}, give a .{format} file as --output.")
    if output is None:
        return read_one(video).to_json()
    target = files.absolute(output)
    if target.is_dir() or formats.of(target) not in FORMATS or target == files.absolute(video):
        raise InputError(
            f"Cannot write the text to {output}. Give a .json file as --output for the tracks, "
            "or a .srt, .vtt, .csv or .txt file for the captions."
        )
    tables.check_output(output, [target.suffix.lower()])
    _protect({target: video}, overwrite)
    return _write(output, video, read_one(video), overwrite)


def _protect(videos: Mapping[epath.Path, files.PathLike], overwrite: bool) -> None:
    """Refuses those of the outputs, each given with its video, that are a person's files."""
    foreign = filter(own_files.is_foreign, videos)
    own_files.refuse((path for path in foreign if not _is_cached(path, videos[path])), overwrite)


def _is_cached(path: epath.Path, video: files.PathLike) -> bool:
    """Whether a file that has lost its record is just what a cached reading gives."""
    with tempfile.TemporaryDirectory() as folder:
        again = Path(folder, path.name)
        for reading in reader.cached_readings(video):
            _save(again, reading)
            if again.read_bytes() == path.read_bytes():
                return True
    return False


def _write(output: files.PathLike, video: files.PathLike, reading: Reading, overwrite: bool) -> str:
    _protect({(path := files.absolute(output)): video}, overwrite)  # It may be edited meanwhile.
    summary = _save(output, reading)
    own_files.record(path)
    return summary


def _save(output: files.PathLike, reading: Reading) -> str:
    if (kind := formats.of(output)) == "json":
        files.write_json(output, reading.to_json())
        return f"Wrote {len(reading.tracks):,} text tracks to {output}."
    formats.write(output, captions := captions_of(reading))
    if not captions:
        return f"No text was found, so {output} has no captions."
    behind = sum(caption.is_background for caption in captions)
    done = f"Wrote {len(captions) - behind:,} caption(s) to {output}"
    others = f"{behind:,} other text(s), such as logos and signs"
    if behind and kind in formats.SUBTITLE_FORMATS:
        return f"{done}. Left out {others}, which a .csv or .txt file would hold."
    return f"{done}, and {others}." if behind else f"{done}."


def _write_each(
    videos: files.PathLike, root: epath.Path, kind: str, read_one: folders.Reader, overwrite: bool
) -> str:
    found = ids.without_table(videos, {path.stem for path in root.glob(f"*.{kind}")})
    tables.check_output(root / f"{next(iter(found))}.{kind}", [f".{kind}"])
    _protect({root / f"{name}.{kind}": path for name, path in found.items()}, overwrite)
    _, faults = folders.each(
        found, lambda name, path: _write(root / f"{name}.{kind}", path, read_one(path), overwrite)
    )
    folders.raise_faults(faults, len(found), f"The others are in {root}.")
    return f"Wrote {len(found):,} .{kind} file(s) to {root}."


def _write_layout(
    videos: files.PathLike, root: epath.Path, read_one: folders.Reader, overwrite: bool
) -> str:
    from vitevqa_jax.ocr import appearance

    def write(video_id: str, path: Path) -> None:
        probe(path)  # What is no video is not linked.
        release_layout.place_video(Path(root), video_id, path)
        reading = read_one(path)
        features = appearance.features(path, reading)
        own_files.refuse(release_layout.edited(root, [video_id]), overwrite)
        release_layout.write(Path(root), video_id, reading, features)
        for part in release_layout.parts(root, video_id):
            own_files.record(part, root)

    found = find_videos(videos)
    folders.require_reader()
    kept = {one for one in found if not overwrite and release_layout.is_unrecorded(root, one)}
    wanted = {video_id: path for video_id, path in found.items() if video_id not in kept}
    own_files.refuse(release_layout.edited(root, wanted), overwrite)
    appearance.fetch_model()
    release_layout.claim(Path(root), appearance.EXTRACTOR, found if overwrite else ())
    _, faults = folders.each(wanted, write)
    folders.raise_faults(faults, len(found), f"The others are in {root}.")
    others = f", and kept those of {len(kept):,} (--overwrite reads them again)" if kept else ""
    return (
        f"Wrote the OCR and features of {len(wanted):,} videos to {root}{others}. To train on "
        "them, put questions.json there and use --config=configs/t5_vitevqa.py:custom,small "
        f"--config.data.source={root}"
    )
