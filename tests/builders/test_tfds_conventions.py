"""TFDS's own test case of a builder, on small generated copies of the two releases."""

import unittest

import pytest
import tensorflow_datasets as tfds

from tfds_builders import m4_vitevqa
from tfds_builders.csmv.builder import Csmv
from tfds_builders.m4_vitevqa.builder import M4Vitevqa

pytestmark = pytest.mark.slow  # it imports TensorFlow


def check(builder_class, source, configs, splits, **options):
    pytest.importorskip("tensorflow")

    class Case(tfds.testing.DatasetBuilderTestCase):
        DATASET_CLASS, EXAMPLE_DIR = builder_class, source
        BUILDER_CONFIG_NAMES_TO_TEST, SPLITS = configs, splits

        def _make_builder(self, config=None):
            return builder_class(data_dir=self.tmp_dir, config=config, source=source, **options)

    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(Case).run(result)
    assert result.wasSuccessful(), "\n".join(text for _, text in result.errors + result.failures)
    assert result.testsRun - len(result.skipped) >= 5


def test_csmv(source, monkeypatch):
    monkeypatch.setattr(Csmv, "_may_be_default", lambda _: True)  # as the whole release may
    check(Csmv, source, ["comments", "i3d"], {"train": 16, "validation": 8, "test": 16})


def test_m4_vitevqa(tmp_path, monkeypatch):
    monkeypatch.setattr(M4Vitevqa, "_may_be_default", lambda _: True)
    m4_vitevqa.write_demo(tmp_path, videos=5, appearance_width=4, processes=1)
    configs = ["task1split1_annotations", "task1split1"]
    check(M4Vitevqa, tmp_path, configs, {"train": 18, "validation": 6, "test": 6}, workers=1)
