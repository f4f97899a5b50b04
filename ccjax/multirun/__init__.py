"""Gathering the jobs of a Hydra multirun into a table and a figure."""
