"""Ray-traced surveys. Only this package imports Sionna."""
