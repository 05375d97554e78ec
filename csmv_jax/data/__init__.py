"""From a dataset's comments and features to the packs that a model takes."""
