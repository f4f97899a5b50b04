lstm:
  _target_: ccjax.trackers.rivals.lstm.fit
