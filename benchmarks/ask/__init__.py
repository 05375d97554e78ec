"""The benchmark of `ask`: questions about real clips, plain baselines, and fitting the rankers."""
