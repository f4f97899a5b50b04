# For commands that keep a run folder. A multirun (-m) ends by gathering its jobs.
defaults:
  - job
  - _self_

hydra:
  # The job writes .hydra itself, once it knows that the folder is free.
  output_subdir: null
  # The microseconds part jobs that start in the same second.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  callbacks:
    gather:
      _target_: ccjax.cli.gather.GatherAtEnd
