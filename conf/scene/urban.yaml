# The geometric channel, which needs no ray tracing. The `geometric` settings shape it.
name: urban
site_m: [0, 0, 10]
bearing_deg: 0
radius_m: 100
