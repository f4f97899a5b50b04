hierarchical:
  _target_: ccjax.trackers.hierarchical.fit
