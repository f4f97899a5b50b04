fingerprint:
  _target_: ccjax.trackers.position.fit
  model: fingerprint
