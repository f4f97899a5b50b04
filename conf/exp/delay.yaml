# @package _global_
# Accuracy against the feedback delay.
defaults:
  - override /mobility: vehicle

tracker: paper
rivals: [markov]
data: {period_s: 0.04}
all_in: false
in_service: false
report: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      feedback_delay: 0,1,2,4
  callbacks:
    gather:
      x: feedback_delay
      y: [accuracy_within.8, probes_at.0.95]
