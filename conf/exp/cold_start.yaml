# @package _global_
# No survey: serve every route in order from an empty table, and draw how the tracker learns.
study: {name: cold_start}
tracker: adaptive
# The first three learn online here. Any other rival is trained on the survey, and drawn as a line.
rivals: [markov, bandit, neighbour, recurrent]
data: {validation_share: 0.125, test_share: 0.25}
