site_name: bayeslin
site_dir: build/site
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - Start:
      - tutorial.md
      - migrating.md
      - examples.md
  - Bring your data:
      - files.md
      - formulas.md
      - sparse.md
  - Choose a model:
      - error-bars.md
      - groups.md
      - smooths.md
      - noise.md
      - priors.md
      - penalties.md
  - Check it:
      - checking.md
  - Get the answer:
      - answers.md
      - tables.md
      - plots.md
  - Put it to work:
      - updating.md
      - scikit-learn.md
  - Learn the theory:
      - textbook.md
      - bias-variance.md
      - methods.md
  - Look it up:
      - reference.md
      - limits.md
      - quality.md
      - benchmarks.md
      - architecture.md
validation:
  omitted_files: warn
  anchors: warn
