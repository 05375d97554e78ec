"""From a model's answers to scores, reports, bounds and the paper's tables."""
