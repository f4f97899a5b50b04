forest:
  _target_: ccjax.trackers.position.fit
  model: forest
