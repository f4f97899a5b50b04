hold:
  _target_: ccjax.trackers.hold.fit
