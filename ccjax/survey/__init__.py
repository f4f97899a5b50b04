"""Surveys: reading them, splitting them, and sweeping them."""
