defaults:
  - job
  - _self_

hydra:
  output_subdir: null
  run:
    dir: .
