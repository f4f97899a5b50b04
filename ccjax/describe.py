"""Print what is in a survey, and how hard it is."""

from ccjax.cli.describe import main

if __name__ == "__main__":
    main()
