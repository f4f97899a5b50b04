# In simulation: 0.5 dB reading error, a 3 dB gain offset, and 2 m position error.
blockers: 0
