"""Train a tracker and its rivals, score them, and write the run's folder."""

from ccjax.cli.train import main

if __name__ == "__main__":
    main()
