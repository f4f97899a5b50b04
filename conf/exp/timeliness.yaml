# @package _global_
# Fig. 7 and 8: train on 6 paths, tune on 2, and follow the next 24 while the channel ages.
defaults:
  - override /scene: urban

study: {name: timeliness}
tracker: paper
scene: {routes: 32, slots: 2004, slot_s: 1, speed_mps: [1, 1]}
data: {validation_share: 0.0625, test_share: 0.75}
