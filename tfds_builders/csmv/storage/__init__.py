"""Per-video features, as a prepared set keeps them."""
