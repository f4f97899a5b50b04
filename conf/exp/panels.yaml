# @package _global_
# The main job with the paper's 4 x 16 panels.
defaults:
  - raytrace
  - override /radio: panels
