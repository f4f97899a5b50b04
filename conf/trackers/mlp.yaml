mlp:
  _target_: ccjax.trackers.position.fit
  model: mlp
