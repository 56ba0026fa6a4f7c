site_name: tabcollate
site_dir: build/site
strict: true
theme: readthedocs
hooks: [docs/readme_hook.py]
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions: [tables, fenced_code, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true  # a recipe's docstring gets its inherited options at import
            heading_level: 3
            members: false
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
nav:
  - Overview: index.md
  - install.md
  - Guide:
      - guide/dataframe.md
      - guide/ray_train.md
      - guide/dataloader.md
      - guide/click_model.md
      - guide/next_item.md
      - guide/language_model.md
      - guide/serving.md
  - Reference:
      - recipes.md
      - labels.md
      - steps.md
      - fitting.md
      - describe.md
      - values.md
      - bad_rows.md
      - files.md
      - loading.md
      - ray.md
      - subclassing.md
      - extend.md
      - nested.md
      - api.md
      - modules.md
      - saved_format.md
      - packed_batches.md
      - performance.md
      - changelog.md
  - Switching:
      - switching/michelangelo.md
      - switching/torch_brain.md
      - switching/batchtensor.md
      - switching/cvnets.md
  - Development: [architecture.md, development.md]
