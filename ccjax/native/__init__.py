"""An exported step as C: its source, from ONNX graphs, and the library that a driver runs."""
