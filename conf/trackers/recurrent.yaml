# The defaults serve every site. The last four are for ablations.
recurrent:
  _target_: ccjax.trackers.recurrent.fit.fit
  steps: null
  hidden: 96
  axes: 16
  learning_rate: 0.006
  triplet: 0.1
  history: true
  closed_loop: true
  table: true
