"""The commands: each one's settings, and what they share."""
