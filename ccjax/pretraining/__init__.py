"""Pretraining of `adaptive`, from simulation alone."""
