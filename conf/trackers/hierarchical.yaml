hierarchical:
  _target_: ccjax.trackers.rivals.hierarchical.fit
