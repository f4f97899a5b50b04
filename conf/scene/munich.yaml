# A roof above a square in Munich. These are the defaults, and the trace that is shipped.
name: munich
