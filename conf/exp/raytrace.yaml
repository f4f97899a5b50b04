# @package _global_
# The main job: both chart trackers and the cheap rivals, on the shipped Munich trace.
rivals: [paper, markov, neighbour]
data: {validation_share: 0.125, test_share: 0.25}
