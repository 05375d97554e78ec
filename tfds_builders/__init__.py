"""TFDS builders. Importing this package registers them; it imports neither JAX nor TensorFlow."""

from tensorflow_datasets.core import file_adapters
from tensorflow_datasets.core.data_sources import parquet
from tensorflow_datasets.core.utils import gcs_utils

from tfds_builders import csmv, m4_vitevqa, multiclimate, mvsa, newsvideoqa, rows, sroie
from tfds_builders.preparing import prepare

# These sets are not in TFDS's public bucket, and asking it stalls on a machine that is offline.
gcs_utils._is_gcs_disabled = True
# Not in our builders, since TFDS passes them by for NAME:VERSION and `builder_from_directory`.
parquet.ParquetDataSource.__post_init__ = rows.open_slices
file_adapters.ParquetFileAdapter.make_tf_data = staticmethod(rows.shard_dataset)

# A subclass of base.SourcedBuilder is known to `prepare` once its package is imported above.
__all__ = ["csmv", "m4_vitevqa", "multiclimate", "mvsa", "newsvideoqa", "prepare", "sroie"]
