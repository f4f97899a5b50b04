"""From JAX to a rig: the exported step, its beam table, and the emulator's channel."""
