# @package _global_
# The main job: the chart trackers and the cheap rivals, on the shipped Munich trace.
rivals: [adaptive, paper, markov, neighbour]
data: {validation_share: 0.125, test_share: 0.25}
