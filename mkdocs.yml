site_name: ntc
# The pages link to the README, the grammars and the examples, so the site is made from the root.
docs_dir: .
site_dir: build/site
exclude_docs: |
  /*/
  !/docs/
  !/grammars/
  !/examples/
  !/data/
  !/benchmarks/
  !/editors/
  __pycache__/
  /docs/hooks.py
strict: true
validation: { anchors: warn, unrecognized_links: warn, omitted_files: warn }
not_in_nav: /editors/
plugins: [search, same-dir]
hooks: [docs/hooks.py]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as on GitHub.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

nav:
  - Start: README.md
  - Guides:
      - docs/guides/law.md
      - docs/guides/table.md
      - docs/guides/forecast.md
      - docs/guides/recordings.md
      - docs/guides/search-space.md
      - docs/guides/device.md
  - Grammars:
      - docs/reference/language.md
      - docs/reference/operators.md
      - docs/reference/settings.md
      - docs/reference/grammars.md
      - docs/reference/editor.md
  - Data:
      - docs/reference/data.md
      - docs/reference/recordings.md
      - docs/reference/forecasting.md
      - docs/reference/wild-values.md
      - docs/reference/folds.md
      - data/README.md
  - Running:
      - docs/reference/cli.md
      - docs/reference/api.md
      - docs/reference/search.md
      - docs/reference/decisions.md
      - docs/reference/fine-tuning.md
      - docs/reference/runs.md
  - Results:
      - docs/reference/report.md
      - docs/reference/explaining.md
      - docs/reference/laws.md
      - docs/reference/exports.md
      - docs/reference/c.md
  - How it works:
      - docs/internals/architecture.md
      - docs/internals/trees.md
      - docs/internals/growth.md
      - docs/internals/laws.md
      - docs/internals/networks.md
      - docs/internals/forecasts.md
      - docs/internals/learning.md
      - docs/internals/screening.md
      - docs/internals/effects.md
      - docs/internals/grammars.md
      - docs/internals/runs.md
      - docs/internals/exports.md
      - docs/papers/zhang-joung.md
      - docs/papers/wong.md
  - docs/benchmarks.md
  - docs/glossary.md
  - CHANGELOG.md
