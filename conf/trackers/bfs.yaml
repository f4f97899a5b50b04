bfs:
  _target_: ccjax.trackers.bfs.fit
  steps: 800
