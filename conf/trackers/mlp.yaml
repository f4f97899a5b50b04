mlp:
  _target_: ccjax.trackers.rivals.position.fit
  model: mlp
