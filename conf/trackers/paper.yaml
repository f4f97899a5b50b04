# A shorter schedule than Table III's, which +exp=paper runs in full.
paper:
  _target_: ccjax.trackers.paper.fit
  features:
    _target_: ccjax.chart.features.Vector
    angles: both
    time: true
    window: 1
    delay: 0
  method: triplet
  hidden: 256
  steps: 800
  epochs: null
  batch: 256
  learning_rate: 0.002
  decay: true
  sets: joint
  next_input: served
