"""The hash table from chart points to beam pairs (eq. 25–36)."""
