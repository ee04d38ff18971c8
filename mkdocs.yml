site_name: bayeslin
site_dir: build/site
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - tutorial.md
  - Models:
      - error-bars.md
      - formulas.md
      - groups.md
      - smooths.md
      - priors.md
      - penalties.md
      - noise.md
  - Understanding a fit:
      - answers.md
      - tables.md
      - checking.md
      - textbook.md
      - bias-variance.md
      - plots.md
  - Data:
      - files.md
      - sparse.md
      - updating.md
  - Other libraries:
      - scikit-learn.md
      - migrating.md
  - Look-up:
      - methods.md
      - reference.md
      - limits.md
      - benchmarks.md
      - quality.md
      - architecture.md
validation:
  omitted_files: warn
  anchors: warn
