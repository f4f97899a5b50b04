fingerprint:
  _target_: ccjax.trackers.rivals.position.fit
  model: fingerprint
