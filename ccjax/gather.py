"""Gather a sweep into a table and a figure, with the mean and an interval over seeds."""

from ccjax.cli.gather import main

if __name__ == "__main__":
    main()
