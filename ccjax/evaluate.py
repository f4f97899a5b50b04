"""Score a run's saved models on other data or conditions, without training."""

from ccjax.cli.evaluate import main

if __name__ == "__main__":
    main()
