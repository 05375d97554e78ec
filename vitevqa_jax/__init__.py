"""Questions about the text in videos: T5-ViteVQA, M4C and M4-ViteVQA's metrics.

Importing this package, `metrics` or `evaluation.scoring` does not load JAX.
"""
