"""Downloads the annotations of the release, at a pinned commit and with checksums."""

import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import download_manager

from tfds_builders.csmv.source import layout
from videotext.errors import InputError

HOMEPAGE = "https://github.com/IEIT-AGI/MSA-CRVI"
# What `annotations.fingerprint` gives for the files in checksums.tsv.
FINGERPRINT = "6d7b907a728af051ac2f6ef2e9e065a17e5fc3ab4632b7389d23c5c7f43739d8"
VIDEOS, COMMENTS = 8_210, 107_267


def download(dl_manager: tfds.download.DownloadManager, urls: list[str]) -> layout.AnnotationFiles:
    try:
        paths = dl_manager.download(urls)
    except download_manager.NonMatchingChecksumError as error:
        reason = " ".join(str(error).split("\n")[:3])
        raise _failure(f"a checksum is wrong. {reason}") from None
    except (OSError, tfds.download.DownloadError) as error:
        raise _failure(str(error)) from None
    found = {
        url.rpartition("/")[2]: (url, path.read_bytes())
        for url, path in zip(urls, paths, strict=True)
    }
    return layout.complete(found, "The download")


def _failure(reason: str) -> InputError:
    return InputError(
        f"Could not download the CSMV annotations: {reason}\nTry again, or get the folder "
        f"CSMV/Comments_Anno from {HOMEPAGE} and name it as the source."
    )
