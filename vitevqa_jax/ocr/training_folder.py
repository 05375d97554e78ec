"""Reads videos and pictures into a folder that the option `custom` trains on."""

from collections.abc import Mapping
from pathlib import Path

from etils import epath

from videotext.io import own_files, video
from vitevqa_jax.ocr import appearance, folders, reader, release_layout


def videos_of(root: epath.Path) -> set[str]:
    """The ids of those that the folder has OCR of."""
    return {path.stem for path in (root / release_layout.OCR).glob("*.json")}


def write(
    found: Mapping[str, Path], root: epath.Path, read_one: folders.Reader, overwrite: bool = False
) -> str:
    """Writes the OCR and the features of `found`, which is by id, and says so in a line."""
    extractor = release_layout.extractor_of(Path(root))  # so that a folder grows as it began
    if extractor not in appearance.EXTRACTORS:
        extractor = appearance.EXTRACTOR

    def write_one(video_id: str, path: Path) -> None:
        video.probe(path)  # What is no video is not linked.
        release_layout.place_video(Path(root), video_id, path)
        reading = read_one(path)
        features = appearance.features(path, reading, extractor)
        own_files.refuse(release_layout.edited(root, [video_id]), overwrite)
        release_layout.write(Path(root), video_id, reading, features)
        for part in release_layout.parts(root, video_id):
            own_files.record(part, root)

    reader.require_packages()
    kept = {one for one in found if not overwrite and release_layout.is_unrecorded(root, one)}
    wanted = {video_id: path for video_id, path in found.items() if video_id not in kept}
    own_files.refuse(release_layout.edited(root, wanted), overwrite)
    appearance.fetch_model()
    release_layout.claim(Path(root), extractor, found if overwrite else ())
    _, faults = folders.each(wanted, write_one)
    folders.raise_faults(faults, len(found), f"The others are in {root}.")
    others = f", and kept those of {len(kept):,} (--overwrite reads them again)" if kept else ""
    return (
        f"Wrote the OCR and features of {len(wanted):,} videos to {root}{others}. To train on "
        "them, put questions.json there and use --config=configs/t5_vitevqa.py:custom,small "
        f"--config.data.source={root}"
    )
