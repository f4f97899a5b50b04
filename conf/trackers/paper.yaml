paper:
  _target_: ccjax.trackers.paper.fit
  features:
    _target_: ccjax.chart.features.Vector
