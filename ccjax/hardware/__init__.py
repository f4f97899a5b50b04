"""Bundles, device adapters and an emulated rig."""
