# @package _global_
# Drives of 10 s at 30 to 50 km/h, traced every 20 ms. data.period_s sets the tracking period.
scene: {speed_mps: [8.3, 13.9], slot_s: 0.02, slots: 500, routes: 160}
