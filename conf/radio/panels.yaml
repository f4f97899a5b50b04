# The paper's hardware (Table II): 4 x 16 panels at both ends, so 4,096 pairs.
tx: {rows: 4, columns: 16, spacing_m: 0.0054}
rx: {rows: 4, columns: 16, spacing_m: 0.0054}
