momentum:
  _target_: momentum.fit
