"""Record a survey from a rig: a full sweep in each slot."""

from ccjax.cli.record import main

if __name__ == "__main__":
    main()
