"""Export a run's tracker as a bundle for `ccjax.driver`."""

from ccjax.cli.export import main

if __name__ == "__main__":
    main()
