"""Labels and video features, as builders and models of comments share them. It needs no TFDS."""
