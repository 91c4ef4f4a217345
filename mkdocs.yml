site_name: dis-framework
theme:
  name: mkdocs
  highlightjs: false
extra_css:
  - style.css
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
            members_order: source
            separate_signature: false
nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - glossary.md
  - Events:
      - file-formats.md
      - tables.md
      - simulation.md
      - conventions.md
  - Methods:
      - methods.md
      - kinematic-fit.md
      - network.md
      - unfolding.md
      - from-tunfold.md
      - unbinned.md
  - Measure:
      - analysis-file.md
      - samples.md
      - corrections.md
      - calibration.md
      - systematics.md
      - cross-sections.md
      - hadrons.md
      - identification.md
      - spin.md
      - fixed-target.md
      - reruns.md
      - projections.md
      - epic.md
  - Publish:
      - results.md
      - paper.md
      - theory.md
      - comparing.md
      - predictions.md
  - Extend:
      - clusters.md
      - coffea.md
      - plugins.md
      - development.md
  - Look up:
      - reference.md
      - reference-plugins.md
      - validation.md
      - speed.md
