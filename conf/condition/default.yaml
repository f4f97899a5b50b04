# In simulation: reading error, a gain offset and position error. Nothing is set here.
