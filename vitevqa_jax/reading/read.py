"""`read`: videos in, the text of their screen, speech or subtitle track out."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from etils import epath

from videotext.errors import InputError
from videotext.features import ids
from videotext.io import files, own_files, tables
from vitevqa_jax.ocr import folders
from vitevqa_jax.ocr.captions import formats
from vitevqa_jax.ocr.tracks import Reading
from vitevqa_jax.reading import outputs
from vitevqa_jax.reading.channels import Channels

_log = logging.getLogger(__name__)

FORMATS = ("json", *formats.FORMATS)
_FOUND = {"screen": "text", "speech": "speech", "track": "track of text subtitles"}
_OTHERS = "{:,} other text(s), such as logos and signs"
_LEFT_OUT = f" Left out {_OTHERS}, which a .csv or .txt file would hold."


def read(
    video: files.PathLike | None = None,
    output: files.PathLike | None = None,
    videos: files.PathLike | None = None,
    language: str | None = None,
    region: Sequence[float] | None = None,
    format: str | None = None,
    overwrite: bool = False,
    channel: str = "screen",
    whisper: str | None = None,
) -> dict[str, Any] | str:
    """Writes the text of `video`, or of each of `videos`, and says so in a line.

    With no `output`, returns what the .json file for `video` would hold.
    """
    if (video is None) == (videos is None):
        raise InputError("Give either --video=FILE or --videos=DIR.")
    if format is not None and format not in FORMATS:
        raise InputError(f"--format={format} is unknown. Give one of {', '.join(FORMATS)}.")
    channels = Channels(channel, language, region, whisper)
    if len(channels.names) > 1:
        raise InputError("`read` writes one --channel at a time. Run it for each.")
    if videos is not None:
        if output is None or files.is_remote(output):
            raise InputError("With --videos, give a local folder as --output.")
        root = files.absolute(output)
        if not root.is_dir() and (kind := formats.of(root)) in formats.FORMATS:
            raise InputError(f"With --videos, give a folder as --output, and --format={kind}.")
        if format is not None:
            return _write_each(videos, root, format, channels, overwrite)
        if channels.screen is None:
            raise InputError(f"With --videos and --channel={channel}, give a --format such as srt.")
        from vitevqa_jax.ocr import training_folder  # which loads JAX

        found = ids.without_table(videos, training_folder.videos_of(root))
        return training_folder.write(found, root, channels.screen, overwrite)
    assert video is not None
    if format is not None and (output is None or formats.of(output) != format):
        raise InputError(f"With --video and --format={format}, give a .{format} file as --output.")
    if output is None:
        return channels.only(video).to_json()
    target = files.absolute(output)
    if target.is_dir() or formats.of(target) not in FORMATS or target == files.absolute(video):
        raise InputError(
            f"Cannot write the text to {output}. Give a .json file as --output for the tracks, "
            "or a .srt, .vtt, .csv or .txt file for the captions."
        )
    tables.check_output(output, [target.suffix.lower()])
    _protect({target: video}, overwrite)
    return _write(output, video, channels, overwrite).summary


def _protect(videos: Mapping[epath.Path, files.PathLike], overwrite: bool) -> None:
    """Refuses those of the outputs, each given with its video, that are a person's files."""
    own_files.refuse((x for x in videos if not outputs.is_ours(x, videos[x])), overwrite)


class _Written(NamedTuple):
    summary: str
    left_out: int = 0
    is_empty: bool = False


def _write(
    output: files.PathLike, video: files.PathLike, channels: Channels, overwrite: bool
) -> _Written:
    text = channels.only(video)
    _protect({(path := files.absolute(output)): video}, overwrite)  # It may be edited meanwhile.
    captions = outputs.save(output, text)
    own_files.record(path)
    if not (captions or (captions is None and text.lines)):
        [name] = channels.names
        summary = f"No {_FOUND[name]} was found, so {output} has no captions."
        if others := " or ".join(f"--channel={other}" for other in channels.others(video)):
            summary += f" For any words in the rest of {video}, give {others}."
        return _Written(summary, is_empty=True)
    if captions is None:
        count = len(text.tracks if isinstance(text, Reading) else text.lines)
        return _Written(f"Wrote {count:,} text tracks to {output}.")
    behind = sum(caption.is_background for caption in captions)
    done = f"Wrote {len(captions) - behind:,} caption(s) to {output}"
    if behind and formats.of(output) in formats.SUBTITLE_FORMATS:
        return _Written(f"{done}.{_LEFT_OUT.format(behind)}", behind)
    return _Written(f"{done}, and {_OTHERS.format(behind)}." if behind else f"{done}.")


def _write_each(
    videos: files.PathLike, root: epath.Path, kind: str, channels: Channels, overwrite: bool
) -> str:
    def write(name: str, path: Path) -> int:
        written = _write(root / f"{name}.{kind}", path, channels, overwrite)
        if written.is_empty or written.left_out:
            _log.info("%s", written.summary)
        return written.left_out

    found = ids.without_table(videos, {path.stem for path in root.glob(f"*.{kind}")})
    tables.check_output(root / f"{next(iter(found))}.{kind}", [f".{kind}"])
    _protect({root / f"{name}.{kind}": path for name, path in found.items()}, overwrite)
    left_out, faults = folders.each(found, write)
    folders.raise_faults(faults, len(found), f"The others are in {root}.")
    rest = _LEFT_OUT.format(behind) if (behind := sum(left_out.values())) else ""
    return f"Wrote {len(found):,} .{kind} file(s) to {root}.{rest}"
