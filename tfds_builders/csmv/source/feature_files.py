"""Finds one kind of CSMV's features: in folders, in zips as Drive gives them, or on the hub."""

import dataclasses
import glob
import logging
import re
import zipfile
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import huggingface_hub
from etils import epath

from tfds_builders import folders
from tfds_builders.csmv.source import layout
from videotext.errors import InputError, listing
from videotext.io import files, hub_errors

logger = logging.getLogger(__name__)

REPOSITORY = "jackynix/CSMV_visual"
WIDTHS = {"i3d": 1024, "r21d": 512, "videomae": 1408}
BY_HAND = (
    f"download them by hand, as {layout.HOMEPAGE} describes, and name their folder or zips with "
    "--source (in training, --config.data.source)"
)
# Drive cuts a folder into NAME-001.zip, NAME-002.zip and so on, which unpack to such folders.
_PART = re.compile(r"(-\d{3})?(\.zip)?$", re.IGNORECASE)


class NoFeaturesError(InputError):
    """The source has none of the kind."""


@dataclasses.dataclass(frozen=True)
class Found:
    """One set of features."""

    files: list[epath.Path]  # the .npy files, or the zips
    arrays: dict[str, Any]  # by a .npy file's name, something with `read_bytes`


class _Array(NamedTuple):
    place: tuple[str, ...]  # the folders and zips between the source and it
    file: epath.Path
    content: epath.Path | zipfile.Path


def find(source: epath.Path, kind: str) -> Found:
    """The nearest set whose path names the kind, or else one that names none. "": any kind."""
    root, paths = source.parent, [source]
    if source.is_dir():
        walk = folders.walk(source, layout.MAX_DEPTH)
        root, paths = source, [folder / name for folder, _, names in walk for name in names]
    places = {path: path.parts[len(root.parts) :] for path in paths}
    loose = [_Array(places[path][:-1], path, path) for path in paths if path.suffix == ".npy"]
    named = {kind} if kind else {*WIDTHS, ""}
    for kinds in (named, {""}):
        found = [array for array in loose if _kind_named(array.place) in kinds]
        for path in _parts_still_packed(paths, found) if found else paths:
            if path.suffix.lower() == ".zip" and _kind_named(places[path]) in kinds:
                members = _members(path, places[path])
                found += [array for array in members if _kind_named(array.place) in kinds | named]
        if found:
            return _nearest_set(root, found)
    raise NoFeaturesError(
        f"{source} holds no {kind or 'video'} features. Name a folder that has their .npy files, "
        "as the release's visual_feature has, or their zips."
    )


def _parts_still_packed(paths: Sequence[epath.Path], loose: Sequence[_Array]) -> list[epath.Path]:
    """Such as NAME-002.zip beside the folder NAME-001. Other zips may hold what is unpacked."""
    unpacked = {name for array in loose for name in array.place}
    in_parts = set(_without_parts(tuple(unpacked))) - unpacked
    return [x for x in paths if x.stem not in unpacked and _PART.sub("", x.name) in in_parts]


def _members(path: epath.Path, place: tuple[str, ...]) -> list[_Array]:
    with layout.reading_zip(path):
        archive = zipfile.ZipFile(path.open("rb") if files.is_remote(path) else path)
    archive = zipfile.Path(archive).root  # once, or each member's path would index it anew
    inner = {name: PurePosixPath(name.replace("\\", "/")) for name in archive.namelist()}
    return [
        _Array((*place, *at.parent.parts), path, zipfile.Path(archive, name))
        for name, at in inner.items()
        if at.suffix == ".npy" and not at.name.startswith(".")
    ]


def _nearest_set(root: epath.Path, found: Sequence[_Array]) -> Found:
    several = layout.SEVERAL.format("features")
    sets = {array.place: root.joinpath(*_without_parts(array.place)) for array in found}
    nearest = folders.nearest(set(sets.values()), several)
    found = [array for array in found if sets[array.place] == nearest]
    if not files.is_remote(root):
        # A broken link matters only if a comment needs it, and then it is listed as missing.
        found = [array for array in found if array.file.exists()] or found
    arrays: dict[str, _Array] = {}
    for array in found:
        first = arrays.setdefault(array.content.name.rpartition("\\")[2], array)
        if first is not array:
            raise InputError(f"{several}:\n{listing([first.content, array.content])}")
    paths = list(dict.fromkeys(array.file for array in found))
    return Found(paths, {name: array.content for name, array in arrays.items()})


def download(kind: str, folder: epath.Path) -> epath.Path:
    """A source with the hub's files of one kind, in `folder`; or in the cache, for a bucket."""
    with hub_errors.explained(f"The {kind} features in {REPOSITORY}", BY_HAND):
        hub = huggingface_hub.HfApi()
        commit = hub.dataset_info(REPOSITORY).sha
        tree = hub.list_repo_tree(REPOSITORY, recursive=True, revision=commit, repo_type="dataset")
        sizes = {PurePosixPath(x.path): x.size for x in tree if hasattr(x, "size")}
        chosen = _chosen(list(sizes), kind)
        local = files.cache_dir("downloads/csmv") if files.is_remote(folder) else folder
        # A warning, since a program that sets up no logging sees nothing less.
        logger.warning(
            "Downloading CSMV's %s features from %s to %s: %s in %s file(s). "
            "Preparing them takes as much room again.",
            *(kind, REPOSITORY, local, f"{sum(map(sizes.__getitem__, chosen)) / 1e9:.2f} GB"),
            f"{len(chosen):,}",
        )
        patterns = {
            glob.escape(str(path))
            if path.suffix != ".npy"
            else f"{glob.escape(str(path.parent))}/*.npy"
            for path in chosen
        }
        snapshot = huggingface_hub.snapshot_download(
            REPOSITORY,
            repo_type="dataset",
            revision=commit,
            cache_dir=str(local),
            allow_patterns=sorted(patterns),
        )
    return epath.Path(snapshot)


def _chosen(paths: Sequence[PurePosixPath], kind: str) -> list[PurePosixPath]:
    """One set of zips, or else one folder of .npy files, whose path names the kind."""
    zips = {path: path.parts for path in paths if path.suffix.lower() == ".zip"}
    loose = {path: path.parent.parts for path in paths if path.suffix == ".npy"}
    for places in (zips, loose):
        chosen = [path for path, place in places.items() if _kind_named(place) == kind]
        if len({_without_parts(places[path]) for path in chosen}) == 1:
            return chosen
    held = sorted({str(path.parent if path in loose else path) for path in paths})
    raise InputError(
        f"{REPOSITORY} on the Hugging Face hub has no one folder or set of zips that is named for "
        f"the {kind} features, so {BY_HAND}. It holds:\n{listing(held)}"
    )


def _without_parts(place: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(_PART.sub("", name) for name in place)


def _kind_named(place: tuple[str, ...]) -> str:
    for name in reversed(place):
        letters = re.sub(r"[^a-z0-9]|plus", "", name.lower())  # R(2+1)D, r2plus1d -> r21d
        for kind in WIDTHS:
            if kind in letters:
                return kind
    return ""
