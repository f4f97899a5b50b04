"""Update a run's models with new sweeps, without training from scratch."""

from ccjax.cli.update import main

if __name__ == "__main__":
    main()
