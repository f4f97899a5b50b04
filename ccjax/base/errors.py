"""The errors that commands print as a line instead of a traceback."""


class InputError(ValueError):
    """A setting or a file cannot be used. The message names the place and the cause."""


class NotApplicable(InputError):
    """A tracker needs something that this survey lacks. As a rival, it is left out."""
