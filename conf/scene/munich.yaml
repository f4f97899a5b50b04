# A roof above a square in Munich, whose trace is shipped. It is the default, so nothing is set here.
