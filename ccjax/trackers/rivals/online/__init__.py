"""Rivals that need no survey: they start empty, and learn from their own probes."""
