# For commands that keep no run folder. `settings` is the command's defaults, defined in Python.
defaults:
  - settings
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
