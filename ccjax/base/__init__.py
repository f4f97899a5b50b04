"""Errors, files, progress and parallel work. Nothing here knows of radio."""
