fingerprint2:
  _target_: ccjax.trackers.rivals.fingerprint2.fit
