# The site, which `tools/dev site` builds. hooks.py adds the README, the lab, a sample report and KaTeX.
site_name: deepnet
site_description: Train very deep transformers on a CPU, and see how the gradient flows through them.
docs_dir: ../../docs
site_dir: ../../build-site
use_directory_urls: false
hooks: [hooks.py]
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

theme:
  name: material
  font: false  # so that the site asks no other host for anything
  icon:
    logo: material/layers-triple
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: black
      toggle: {icon: material/weather-night, name: Dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: black
      toggle: {icon: material/weather-sunny, name: Light}

markdown_extensions:
  - md_in_html
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub's
extra_css: [katex/katex.min.css, site.css]
extra_javascript: [katex/katex.min.js, maths.js]

nav:
  - Home: index.md
  - Open the lab: lab.html
  - A sample report: report.html
  - Learn: [the-lab.md, gradient-flow.md, teaching.md, first-run.md, real-models.md, glossary.md]
  - Work: [install.md, your-model.md, translation.md, language-models.md, own-scheme.md, sweeps.md, export.md, mpi.md, recipes/index.md]
  - Program: [python.md, pytorch.md, library.md, examples/index.md, contributing.md]
  - Look up: [commands.md, flags.md, training.md, schemes.md, measurements.md, diagnosis.md, formats.md, changelog.md]
  - Results: [needed-depth.md, depth-laws.md, one-rate.md, speed.md]
