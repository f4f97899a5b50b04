fingerprint2:
  _target_: ccjax.trackers.fingerprint2.fit
