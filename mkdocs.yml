site_name: rulewright
theme: readthedocs
strict: true
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core, databases, engine, plugins/learners, plugins/formats]
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            inherited_members: true
            merge_init_into_class: true
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
nav:
  - index.md
  - your-data.md
  - Jobs: [rule-list.md, model-errors.md, scorecards.md, rule-sets.md, counts-and-times.md, uplift.md, databases.md, deploy.md]
  - Research: [experiments.md, plugins.md, covering.md, rule-precision.md, random-rules.md]
  - Reference: [api.md, formats.md, components.md, data-sets.md, glossary.md]
  - Background: [methods.md, benchmarks.md, architecture.md]
