ekf:
  _target_: ccjax.trackers.rivals.ekf.fit
