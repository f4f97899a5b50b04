lstm:
  _target_: ccjax.trackers.lstm.fit
  hidden: 64
  steps: null
