recurrent:
  _target_: ccjax.trackers.recurrent.fit.fit
  steps: null
