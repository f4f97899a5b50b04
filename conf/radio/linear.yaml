# Linear arrays with 64 x 16 DFT beams. These are the defaults.
tx: {columns: 64}
rx: {columns: 16}
