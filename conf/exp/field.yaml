# @package _global_
# Fig. 11: the 4 x 16 panels and a turning receiver, through a bundle and the emulated rig.
defaults:
  - override /radio: panels
  - override /condition: posture

study: {name: field}
data: {validation_share: 0.125, test_share: 0.25}
target_accuracy: 0.95
in_service: false
