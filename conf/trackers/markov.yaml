markov:
  _target_: ccjax.trackers.markov.fit
