# @package _global_
# A hoarding 16 m wide goes up in front of the Munich site after training.
study: {name: change}
scene:
  obstacles: [[14, 36, 20, 16, 0.5, 14]]
data: {validation_share: 0.125, test_share: 0.25}
all_in: false
in_service: false
