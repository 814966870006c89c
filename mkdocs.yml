site_name: splatscore
site_description: Exact, fast and comparable scores for radiance fields

theme:
  name: readthedocs
  # Highlighting would load a script from another host.
  highlightjs: false

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - index.md
  - install.md
  - tutorial.md
  - Trainers:
      - guides/inria.md
      - guides/gsplat.md
      - guides/nerfstudio.md
      - guides/other-trainers.md
  - Tasks:
      - guides/python.md
      - guides/explain-a-number.md
      - guides/comparing.md
      - guides/regression-gate.md
      - guides/compression.md
      - guides/results-table.md
      - guides/report-and-figures.md
      - guides/poses.md
      - guides/surfaces.md
  - Benchmarks:
      - guides/sparse-views.md
      - guides/feed-forward.md
      - guides/dynamic-scenes.md
      - guides/masked-benchmarks.md
      - guides/in-the-wild.md
      - guides/slam.md
  - Reference:
      - The command line: reference/command-line.md
      - The Python API: reference/api.md
      - reference/protocols.md
      - Metrics: reference/metric-list.md
      - reference/regions.md
      - reference/checkpoints.md
      - reference/datasets.md
      - reference/runs.md
      - reference/results.md
      - reference/diagnosis.md
      - reference/auditing.md
      - reference/comparing.md
      - reference/curves-costs-splits.md
      - reference/profiling.md
      - reference/tables.md
      - reference/suites.md
      - reference/reports.md
      - reference/poses.md
      - reference/meshing.md
      - reference/geometry.md
      - reference/limits.md
      - reference/performance.md
      - reference/gpu.md
      - reference/glossary.md
  - architecture.md
