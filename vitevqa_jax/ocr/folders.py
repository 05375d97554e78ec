"""Takes a command through many videos: it shows progress, and goes on past a bad one."""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import tqdm

from videotext.errors import InputError, ModelError, listing
from videotext.io import files
from vitevqa_jax.ocr import reader
from vitevqa_jax.ocr.engines import languages
from vitevqa_jax.ocr.tracks import Reading

_log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")
Reader = Callable[[files.PathLike], Reading]


class PartlyDone(InputError):
    """Some videos could not be read. `result` is what the command found in the others."""

    result: Any = None


def reader_of(language: str | None, region: Sequence[float] | None) -> Reader:
    """`read_video` with these options. Wrong ones are refused now, before any video is read."""
    languages.checked(language)
    if region is not None:
        reader.checked_region(region)
    return lambda path: reader.read_video(path, language, region)


def each(
    videos: Mapping[str, Item], work: Callable[[str, Item], Result]
) -> tuple[dict[str, Result], list[str]]:
    """What `work` gives for each video by its id, and the faults of those where it failed."""
    reader.require_packages()  # A missing one is one fault, and not a fault of every video.
    results, faults = {}, []
    has_bar = sys.stderr.isatty()  # A log or a notebook gets a line for each video.
    with tqdm.tqdm(videos.items(), "Videos", leave=False, unit="video", disable=not has_bar) as bar:
        for number, (video_id, item) in enumerate(bar, start=1):
            bar.set_postfix_str(video_id[:40])
            if not has_bar:
                _log.info("Video %s of %s: %s", f"{number:,}", f"{len(videos):,}", video_id)
            try:
                results[video_id] = work(video_id, item)
            except ModelError:
                raise
            except InputError as error:
                _log.error("%s", error)  # at once, since the rest may take hours
                faults.append(str(error))
    return results, faults


def raise_faults(faults: Sequence[str], total: int, outcome: str, result: Any = None) -> None:
    """If there are any. `outcome` is a sentence on what became of the other videos."""
    if faults:
        outcome = outcome if len(faults) < total else "Nothing was written."
        causes = dict.fromkeys(faults)  # A missing program is the same fault for each.
        error = PartlyDone(
            f"{len(faults):,} of {total:,} videos could not be read. {outcome}\n{listing(causes)}"
        )
        error.result = result
        raise error
