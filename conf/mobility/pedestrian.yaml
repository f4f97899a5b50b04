# @package _global_
# Walks of 10 s, traced every 20 ms. data.period_s sets the tracking period.
scene: {speed_mps: [0.8, 1.8], slot_s: 0.02, slots: 500, routes: 160}
