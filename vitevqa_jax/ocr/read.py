"""`read`: videos in, their text tracks or captions out."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from videotext.errors import InputError
from videotext.features import ids
from videotext.io import files, tables
from videotext.io.video import find_videos
from vitevqa_jax.ocr import folders, release_layout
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
        root = Path(files.absolute(output))
        if not root.is_dir() and (kind := _format_of(root)) in formats.FORMATS:
            raise InputError(f"With --videos, give a folder as --output, and --format={kind}.")
        if format is None:
            return _write_layout(videos, root, read_one)
        return _write_each(videos, root, format, read_one)
    assert video is not None
    if format is not None and (output is None or _format_of(output) != format):
        raise InputError(f"With --video and --format={format}, give a .{format} file as --output.")
    if output is None:
        return read_one(video).to_json()
    target = files.absolute(output)
    if target.is_dir() or _format_of(target) not in FORMATS or target == files.absolute(video):
        raise InputError(
            f"Cannot write the text to {output}. Give a .json file as --output for the tracks, "
            "or a .srt, .vtt, .csv or .txt file for the captions."
        )
    tables.check_output(output, [target.suffix.lower()])
    return _write(output, read_one(video))


def _format_of(path: files.PathLike) -> str:
    return files.absolute(path).suffix.lower().removeprefix(".")


def _write(output: files.PathLike, reading: Reading) -> str:
    if (kind := _format_of(output)) == "json":
        files.write_json(output, reading.to_json())
        return f"Wrote {len(reading.tracks):,} text tracks to {output}."
    captions = captions_of(reading)
    formats.write(output, captions)
    if not captions:
        return f"No text was found, so {output} has no captions."
    behind = sum(caption.is_background for caption in captions)
    done = f"Wrote {len(captions) - behind:,} caption(s) to {output}"
    others = f"{behind:,} other text(s), such as logos and signs"
    if behind and kind in formats.SUBTITLE_FORMATS:
        return f"{done}. Left out {others}, which a .csv or .txt file would hold."
    return f"{done}, and {others}." if behind else f"{done}."


def _write_each(
    videos: files.PathLike, root: Path, kind: str, read_one: Callable[[Path], Reading]
) -> str:
    found = ids.without_table(videos)
    tables.check_output(root / f"{next(iter(found))}.{kind}", [f".{kind}"])
    # A video's own subtitles, and its downloader's notes, lie beside it under these very names.
    beside = [name for name, path in found.items() if path.parent.resolve() == root.resolve()]
    if taken := [name for name in beside if (root / f"{name}.{kind}").exists()]:
        raise InputError(
            f"{root / taken[0]}.{kind} lies beside its video, and would be overwritten. "
            "Remove it, or give another folder as --output."
        )
    _, faults = folders.each(
        found, lambda name, path: _write(root / f"{name}.{kind}", read_one(path))
    )
    folders.raise_faults(faults, len(found), f"The others are in {root}.")
    return f"Wrote {len(found):,} .{kind} file(s) to {root}."


def _write_layout(videos: files.PathLike, root: Path, read_one: Callable[[Path], Reading]) -> str:
    from vitevqa_jax.ocr import appearance

    def write(video_id: str, path: Path) -> None:
        reading = read_one(path)
        features = appearance.features(path, reading)
        release_layout.place_video(root, video_id, path)
        release_layout.write(root, video_id, reading, features)

    found = find_videos(videos)
    folders.require_reader()
    appearance.fetch_model()
    release_layout.claim(root, appearance.EXTRACTOR)
    _, faults = folders.each(found, write)
    folders.raise_faults(faults, len(found), f"The others are in {root}.")
    return (
        f"Wrote the OCR and features of {len(found):,} videos to {root}. To train on them, put "
        f"questions.json there and use --config=configs/t5_vitevqa.py:custom,small "
        f"--config.data.source={root}"
    )
