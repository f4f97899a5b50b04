exhaustive:
  _target_: ccjax.trackers.exhaustive.fit
