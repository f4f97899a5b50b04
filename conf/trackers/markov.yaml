markov:
  _target_: ccjax.trackers.rivals.markov.fit
