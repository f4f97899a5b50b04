# @package _global_
# Fig. 9: the chart's inputs and width. The arrays are planar, so that elevation tells something.
study: {name: errors}
tracker: paper
radio:
  tx: {rows: 4, columns: 16}
  rx: {rows: 2, columns: 4}
data: {train_fraction: 0.25, validation_share: 0.05, test_share: 0.1}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      trackers.paper.features.angles: both,azimuth,elevation
      trackers.paper.hidden: 4,8,16,32,64,128,256,512
      seed: 0,1,2
  callbacks:
    gather:
      x: trackers.paper.hidden
      y: [positioning_error, prediction_error]
