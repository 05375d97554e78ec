"""Which of a video's screen, speech and subtitle track a command reads."""

import contextlib
import functools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

from videotext import extras
from videotext.errors import InputError
from videotext.io import files
from videotext.io.video import local_path
from vitevqa_jax.ocr import Reading, folders
from vitevqa_jax.ocr.captions import formats
from vitevqa_jax.reading import outputs
from vitevqa_jax.speech import reader
from vitevqa_jax.speech.transcripts import Transcript

_log = logging.getLogger(__name__)

CHANNELS = ("screen", "speech", "track")


class Channels:
    """Wrong options are refused now, before any video is read.

    `language` is the screen's. Without the screen, it is the speech's or the track's.
    """

    def __init__(
        self,
        channel: str | Sequence[str] | None = None,
        language: str | None = None,
        region: Sequence[float] | None = None,
        whisper: str | None = None,
    ) -> None:
        given = channel.split(",") if isinstance(channel, str) else channel
        self.names = set(CHANNELS) if given is None else {name.strip().lower() for name in given}
        if not self.names or self.names - set(CHANNELS):
            raise InputError(f"--channel={channel} is unknown. Give screen, speech or track.")
        if region is not None and "screen" not in self.names:
            raise InputError("--region is a part of the screen. Leave it or --channel out.")
        if whisper is not None and "speech" not in self.names:
            raise InputError("--whisper writes down the speech. Give --channel=speech with it.")
        self._is_default, self._whisper = given is None, whisper or reader.WHISPER
        self.screen = folders.reader_of(language, region) if "screen" in self.names else None
        self._language = language.strip().lower() if language and not self.screen else None
        self._subtitle_files = functools.cache(lambda folder: _subtitles().FilesIn(folder))

    def transcripts(self, video: files.PathLike) -> list[Transcript]:
        """By default, a whole track spares the speech, and a fault costs only its own channel."""
        path, found = local_path(video), []
        if "track" in self.names:
            try:
                found = [
                    one for one in self._tracks(path) if self._language in (None, one.language)
                ]
            except InputError as fault:
                self._tell(fault)
        if "speech" in self.names and not (
            self._is_default and any(not x.is_forced for x in found)
        ):
            found.append(speech := reader.speech_of(path, self._whisper, self._language))
            if speech.damaged_s is not None:
                self._tell(
                    InputError(
                        f"{video} has sound that cannot be decoded, from {speech.damaged_s:.1f} s. "
                        "Copy it again, or convert it: ffmpeg -i VIDEO -c:v copy repaired.mkv"
                    )
                )
        return found

    def only(self, video: files.PathLike) -> Reading | Transcript:
        """The text of the one channel that was chosen."""
        if self.screen:
            return self.screen(video)
        found = self.transcripts(video)
        if len(found := [one for one in found if not one.is_forced] or found) == 1:
            return found[0]
        if tracks := self._tracks(local_path(video)):
            codes = ", ".join(one.language for one in tracks)
            raise InputError(f"{video} has subtitles in {codes}. Give one of these as --language.")
        return Transcript("track", "und", ())

    def others(self, video: files.PathLike) -> Iterator[str]:
        """Those of the speech and the track that were not chosen, and are not empty."""
        for name, look in (("speech", reader.has_sound), ("track", self._tracks)):
            with contextlib.suppress(InputError):
                if name not in self.names and look(local_path(video)):
                    yield name

    def _tracks(self, path: Path) -> list[Transcript]:
        beside = (
            one
            for one in self._subtitle_files(path.parent).beside(path)
            if formats.of(one) not in formats.FORMATS
            or not outputs.is_ours(files.absolute(one), path)
        )
        return reader.tracks_of(path, beside)

    def _tell(self, fault: InputError) -> None:
        if not self._is_default:
            raise fault
        _log.warning("Going on with what can be read. %s", fault)


def _subtitles() -> ModuleType:
    return extras.require("videotext.io.video.subtitles", "video")
