recurrent:
  _target_: ccjax.trackers.recurrent.fit.fit
