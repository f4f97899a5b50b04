adaptive:
  _target_: ccjax.trackers.adaptive.fit.fit
