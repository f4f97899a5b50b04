# `settings` is the defaults in ccjax/settings.py and ccjax/trackers/options.py.
# Each group below changes a few of them.
defaults:
  - settings
  - scene: munich
  - radio: linear
  - condition: default
  - mobility: null
  - trackers:
      [recurrent, adaptive, paper, paper_literal, exhaustive, hold, neighbour, hierarchical, ekf,
       bfs, markov, lstm, mlp, forest, fingerprint, fingerprint2]
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
