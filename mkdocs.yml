site_name: videotext-jax
strict: true
use_directory_urls: false  # so that the site also opens from a folder
hooks: [scripts/docs_hooks.py]

theme:
  name: material
  font: false  # web fonts would need the network
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_if_no_docstring: true
            show_source: false
            show_signature_annotations: true
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_", "^__call__$"]

nav:
  - index.md
  - Tutorials:
      - tutorials/first-run.md
      - tutorials/your-labels.md
      - tutorials/your-videos.md
      - tutorials/new-model.md
  - How-to guides:
      - how-to/train.md
      - how-to/predict.md
      - how-to/own-labels.md
      - how-to/python.md
      - how-to/extract.md
      - how-to/read.md
      - how-to/ask.md
      - how-to/share.md
      - how-to/add-dataset.md
      - how-to/reproduce.md
      - how-to/accelerators.md
  - Results:
      - results/comments.md
      - results/questions.md
      - results/reading.md
      - results/speech.md
      - results/speed.md
      - results/checks.md
  - Models:
      - models/vc-csa.md
      - models/context.md
      - models/csmv-baselines.md
      - models/t5-vitevqa.md
      - models/vitevqa-baselines.md
      - models/text-reader.md
      - models/ocr.md
      - models/zero-shot.md
  - Datasets:
      - datasets/csmv.md
      - datasets/mvsa.md
      - datasets/multiclimate.md
      - datasets/m4-vitevqa.md
      - datasets/newsvideoqa.md
      - datasets/sroie.md
  - Reference:
      - reference/commands.md
      - reference/configs.md
      - reference/api.md
      - reference/tables.md
      - reference/videos.md
      - reference/workdir.md
      - reference/glossary.md
  - Contributing:
      - architecture.md
      - development.md

not_in_nav: /repository/
