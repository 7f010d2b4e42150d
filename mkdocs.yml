site_name: Tercet
site_description: A language model proposes; a simulator or solver checks.
strict: true
use_directory_urls: false  # so that site/index.html also opens from disk
hooks: [tools/docs_pages.py]
not_in_nav: datasets/
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false  # nothing is fetched from another host
  icon:
    logo: material/triangle-outline
  features: [content.code.copy, navigation.sections, navigation.footer]
  palette:
    primary: blue grey
    accent: blue
extra_css: [site.css]
extra:
  generator: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.snippets: {check_paths: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_labels: false
            show_if_no_docstring: true
            separate_signature: true
            show_signature_annotations: true
            line_length: 80

nav:
  - index.md
  - install.md
  - Tutorials:
      - Dispatch: dispatch-tutorial.md
      - Re-planning: depot-tutorial.md
      - OpenDSS: opendss-tutorial.md
      - Evolve: evolve-tutorial.md
      - Coach: coach-tutorial.md
  - How to:
      - console.md
      - own-feeder.md
      - switching.md
      - opendss.md
      - own-environment.md
      - evaluating.md
      - screening.md
      - models.md
      - fine-tuning.md
      - ui.md
      - cluster.md
      - runs.md
  - Manuals:
      - dispatch.md
      - requests.md
      - sentences.md
      - specs.md
      - formats.md
      - devices.md
      - method.md
      - agents.md
      - evolve.md
      - coach.md
      - agent.md
      - drills.md
      - sandbox.md
  - Results:
      - results.md
      - evolve-results.md
      - coach-results.md
      - papers.md
  - Reference:
      - commands.md
      - stored-formats.md
      - api.md
      - architecture.md
      - contributing.md
