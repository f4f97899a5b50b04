"""The closed loop, its metrics, and the choice of operating points."""
