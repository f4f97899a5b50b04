# @package _global_
# Accuracy against the window of eq. 10.
defaults:
  - override /mobility: vehicle

tracker: paper
rivals: []
data: {period_s: 0.04}
all_in: false
in_service: false
report: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      trackers.paper.features.window: 1,2,4,8
  callbacks:
    gather:
      x: trackers.paper.features.window
      y: [accuracy_within.8, probes_at.0.95]
