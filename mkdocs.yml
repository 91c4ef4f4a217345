site_name: dis-framework
theme:
  name: mkdocs
  highlightjs: false
nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Input:
      - conventions.md
      - file-formats.md
      - tables.md
      - simulation.md
  - Reconstruction:
      - methods.md
      - kinematic-fit.md
      - network.md
  - Unfolding:
      - unfolding.md
      - from-tunfold.md
  - Analyses:
      - analysis-file.md
      - cross-sections.md
      - results.md
      - clusters.md
  - Interface:
      - plugins.md
      - reference.md
      - development.md
  - Evidence:
      - validation.md
      - speed.md
