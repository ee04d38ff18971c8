site_name: bayeslin
site_dir: build/site
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - tutorial.md
  - examples.md
  - migrating.md
  - files.md
  - formulas.md
  - groups.md
  - noise.md
  - priors.md
  - checking.md
  - answers.md
  - plots.md
  - updating.md
  - scikit-learn.md
  - textbook.md
  - methods.md
  - reference.md
  - limits.md
  - quality.md
  - benchmarks.md
  - architecture.md
validation:
  omitted_files: warn
  anchors: warn
