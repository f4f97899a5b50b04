"""No setting is accepted and then ignored.

One that would change what is scored, but cannot, is refused. A harmless one gets a note.
"""

import sys
from pathlib import Path

from hydra.core.hydra_config import HydraConfig

from ccjax.base.errors import InputError
from ccjax.settings import Job, Source

Reasons = dict[str, str]
"""Why each key, with all the keys under it, has no effect."""


def overridden_keys() -> list[str]:
    """The keys that were set on the command line."""
    return [item.lstrip("+~").split("=")[0] for item in HydraConfig.get().overrides.task]


def is_under(key: str, *groups: str) -> bool:
    return any(key == group or key.startswith(f"{group}.") for group in groups)


def because(reason: str, *keys: str) -> Reasons:
    return dict.fromkeys(keys, reason)


def unused_by_source(source: Source) -> Reasons:
    """The settings that belong to another kind of survey."""
    of_a_file = "data.unit", "data.beam_book", "data.array"
    if (path := source.data.path) is None:
        if source.scene.name == "urban":
            others = because("scene=urban is not ray-traced", "scene.depth", "scene.rays")
        else:
            others = because("it shapes scene=urban alone", "geometric")
        return others | because("it describes a file, and there is no data.path", *of_a_file)
    reasons = because(
        f"the survey is the file {path}; set data.path=null to simulate a scene",
        *("scene", "geometric", "mobility"),
    )
    from ccjax.survey.readers.npz import holds_paths  # pandas is slow to load

    if holds_paths(Path(path).expanduser()):
        return reasons | because(f"{path} holds paths, which are swept with radio", *of_a_file)
    return reasons | because(f"{path} holds powers, which its own arrays measured", "radio")


def idle_trackers(job: Job, trained: tuple[str, ...]) -> Reasons:
    """The options of the trackers that a command does not train."""
    idle = [f"trackers.{name}" for name in job.trackers if name not in trained]
    return because("that tracker is not trained here", *idle)


def _given(reasons: Reasons, spared: tuple[str, ...] = ()) -> list[str]:
    return [
        f"{key} has no effect: {reason}"
        for key in overridden_keys()
        for group, reason in reasons.items()
        if is_under(key, group) and not is_under(key, *spared)
    ]


def refuse(reasons: Reasons, spared: tuple[str, ...] = ()) -> None:
    """Stop if any of these keys was given, unless it is `spared`."""
    if given := _given(reasons, spared):
        raise InputError(given[0])


def mention(reasons: Reasons) -> None:
    """Say which of these keys were given."""
    for line in _given(reasons):
        print(f"Note: {line}.", file=sys.stderr)
