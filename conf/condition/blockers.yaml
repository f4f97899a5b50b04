# Four people and four vans move through a 40 m square around the terminal.
blockers: 8
