site_name: DeLL
site_description: A benchmark and a system for deployable lifelong reinforcement learning on Atari
site_dir: build/site
strict: true
hooks: [scripts/site_hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # so that the site asks nothing of another host
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            extensions: [scripts/site_api.py]
            filters: ["!^_"]
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_labels: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

nav:
  - Start:
      - What DeLL is: README.md
      - docs/start.md
      - docs/tutorial.md
  - How to:
      - docs/running.md
      - docs/reports.md
      - docs/plugins.md
      - docs/datasets.md
      - docs/encoders.md
      - docs/environments.md
      - docs/agents.md
      - docs/deployment.md
      - docs/consoles.md
  - Reference:
      - docs/results.md
      - benchmarks/leaderboard.md
      - docs/benchmark.md
      - docs/specs.md
      - docs/methods.md
      - docs/rivals.md
      - docs/screens.md
      - docs/commands.md
      - docs/api.md
      - docs/api-interfaces.md
      - docs/api-rl.md
      - The example plugin: plugins/example/README.md
      - docs/glossary.md
      - CHANGELOG.md
  - Why:
      - docs/default-agent.md
      - docs/lifelong.md
      - docs/statistics.md
      - docs/paper.md
      - docs/architecture.md
      - CONTRIBUTING.md
