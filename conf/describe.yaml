defaults:
  - train
  - _self_

hydra:
  output_subdir: null
  run:
    dir: .
