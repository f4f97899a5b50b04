bfs:
  _target_: ccjax.trackers.rivals.bfs.fit
