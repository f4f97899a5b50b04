"""Millimetre-wave beam tracking with channel charts."""
