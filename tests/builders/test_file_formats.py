"""`tfds.data_source`, `tfds.load` and training share one prepared set, whichever comes first."""

import itertools
import json

import pytest
import tensorflow_datasets as tfds

from tfds_builders import csmv


@pytest.fixture
def texts(tmp_path, data_dir):
    """The test split's comments, of a source in `tmp_path / "source"`."""
    csmv.write_demo(tmp_path / "source", videos=5)
    folder = tmp_path / "source" / "Comments_Anno"
    records = json.loads((folder / "lable_data_dict.json").read_text())
    return sorted(records[x]["comment"] for x in json.loads((folder / "test_set.json").read_text()))


def from_folder(source):
    return {"download_config": tfds.download.DownloadConfig(manual_dir=source)}


def training(source):
    return csmv.load("csmv", source).comments("test").texts


def data_source(source):
    rows = tfds.data_source("csmv", split="test", download_and_prepare_kwargs=from_folder(source))
    return [row["text"].decode() for row in rows]


def load(source):
    pytest.importorskip("tensorflow")
    rows = tfds.load("csmv", split="test", download_and_prepare_kwargs=from_folder(source))
    return [row["text"].decode() for row in tfds.as_numpy(rows)]


@pytest.mark.slow  # it imports TensorFlow
@pytest.mark.parametrize(
    "order",
    list(itertools.permutations([training, data_source, load])),
    ids=lambda order: "-".join(read.__name__ for read in order),
)
def test_in_any_order(texts, tmp_path, order):
    for read in order:
        assert sorted(read(tmp_path / "source")) == texts
    assert len(list(tmp_path.rglob("dataset_info.json"))) == 1


def test_rows_that_were_stored_as_array_records_are_read(texts, tmp_path):
    builder = tfds.builder("csmv", file_format="array_record")
    builder.download_and_prepare(**from_folder(tmp_path / "source"))
    assert not list(tmp_path.rglob("*.parquet*"))
    for read in (training, data_source):
        assert sorted(read(tmp_path / "source")) == texts
