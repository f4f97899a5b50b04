"""Why a link sweeps. A rig's host shows this, so it needs no JAX."""

from enum import IntEnum


class Reason(IntEnum):
    """A bundle gives it by number, and a log by its name in lower case."""

    UNKNOWN = 0
    ACQUIRING = 1
    LOSS = 2
    OUTAGE = 3
    AUDIT = 4
    PERIODIC = 5
    FAILURES = 6


IN_WORDS = {
    Reason.UNKNOWN: "no reason was given",
    Reason.ACQUIRING: "the link was coming up",
    Reason.LOSS: "it suspected a better pair",
    Reason.OUTAGE: "it heard only noise",
    Reason.AUDIT: "an audit was due",
    Reason.PERIODIC: "its period had passed",
    Reason.FAILURES: "readings kept failing",
}
