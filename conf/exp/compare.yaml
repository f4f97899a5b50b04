# @package _global_
# Every tracker. Those that need what the survey lacks are left out.
rivals:
  [recurrent, paper, paper_literal, markov, lstm, neighbour, ekf, bfs, hierarchical, hold,
   exhaustive, fingerprint2, fingerprint, mlp, forest]
