"""Per-video features: as a user has them, and as a prepared set keeps them."""
