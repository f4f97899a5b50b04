# @package _global_
# The paper's tracker with Table III in full.
tracker: paper
trackers:
  paper: {epochs: 200, learning_rate: 1e-4, decay: false}
