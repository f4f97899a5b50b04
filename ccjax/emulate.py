"""Play traced routes as a rig, until Ctrl-C. It writes `rig.yaml` into `out`."""

from ccjax.cli.emulate import main

if __name__ == "__main__":
    main()
