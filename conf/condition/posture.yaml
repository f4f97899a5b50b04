# The terminal turns by up to 30 degrees. Its sensor, 2 degrees out, realigns the beam.
rotation_deg: 30
posture_error_deg: 2
