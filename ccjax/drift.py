"""Say whether a site has changed enough to update the model, from two logs of its tracker."""

from ccjax.cli.drift import main

if __name__ == "__main__":
    main()
