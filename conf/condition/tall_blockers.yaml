# As `blockers`, but with vans that stand well above the terminal. They are not in the standard.
defaults:
  - blockers

vehicle_height_m: 2.5
