# For commands that keep a run folder. A sweep (-m) ends by gathering its jobs.
defaults:
  - job
  - _self_

hydra:
  callbacks:
    gather:
      _target_: ccjax.gather.AfterSweep
