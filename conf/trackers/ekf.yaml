ekf:
  _target_: ccjax.trackers.ekf.fit
