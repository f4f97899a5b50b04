# A lamp post by the Baptistery in Florence: street level, with much NLOS.
name: florence
site_m: [-60, -50, 5]
bearing_deg: 0
