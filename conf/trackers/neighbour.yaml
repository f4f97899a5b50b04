neighbour:
  _target_: ccjax.trackers.rivals.neighbour.fit
