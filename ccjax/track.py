"""Run a bundle on a rig, with a live panel and a log of every probe."""

from ccjax.cli.track import main

if __name__ == "__main__":
    main()
