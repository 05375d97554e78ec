"""No files import each other in a circle, even inside functions."""

import graphlib

import grimp


def test_no_files_import_each_other_in_a_circle():
    packages = ("videotext", "csmv_jax", "vitevqa_jax", "tfds_builders", "ml_collections_configs")
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200
