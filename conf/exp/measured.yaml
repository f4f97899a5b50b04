# @package _global_
# Your own survey: give data.path.
rivals: [paper, markov, neighbour]
target_accuracy: 0.95
data:
  path: ""
