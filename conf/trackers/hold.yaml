hold:
  _target_: ccjax.trackers.rivals.hold.fit
