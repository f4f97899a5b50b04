# Linear arrays with 64 x 16 DFT beams. These are the defaults, so nothing is set here.
