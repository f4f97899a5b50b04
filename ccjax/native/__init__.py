"""From a bundle's graphs to C, and from that to a library in this process. It needs no JAX."""
