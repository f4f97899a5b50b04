"""Turn the log of a link into a report."""

from ccjax.cli.review import main

if __name__ == "__main__":
    main()
