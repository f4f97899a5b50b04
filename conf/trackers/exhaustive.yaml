exhaustive:
  _target_: ccjax.trackers.rivals.exhaustive.fit
