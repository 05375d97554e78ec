"""From a model's outputs to calibrated scores, reports, controls and the paper's tables."""
