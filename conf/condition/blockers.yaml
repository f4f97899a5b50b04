# Four people and four cars of TR 38.901 move through a 40 m square around the terminal.
blockers: 8
