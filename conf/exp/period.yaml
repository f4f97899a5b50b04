# @package _global_
# Accuracy against the tracking period.
tracker: paper
rivals: [markov]
all_in: false
in_service: false
report: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      mobility: pedestrian,vehicle
      data.period_s: 0.02,0.04,0.06,0.08,0.1
  callbacks:
    gather:
      x: data.period_s
      y: [accuracy_within.8, probes_at.0.95]
