"""From a dataset's questions and videos to the packs that a model takes."""
