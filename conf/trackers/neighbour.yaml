neighbour:
  _target_: ccjax.trackers.neighbour.fit
