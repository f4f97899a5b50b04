"""A bundle's folder of C: the step, its starting state, and an example host that checks itself."""

from typing import Any

import numpy as np

from ccjax.deploy.flat_step import Buffers
from ccjax.deploy.replay import Call
from ccjax.native.build import MEANING, SPEED, Build
from ccjax.native.protocol import LINK, SITE, Asked, Sweep
from ccjax.native.source import TEMPLATES
from ccjax.survey.survey import runs


def _runs(buffer: np.ndarray) -> list[tuple[int, int]]:
    """Each run of equal 32-bit words, as the word and their number."""
    start, length = runs(words := buffer.view("u4"))
    return list(zip(words[start].tolist(), length.tolist(), strict=True))


def _listed(asked: Asked) -> np.ndarray:
    return asked.pairs[: 0 if asked.sweep == Sweep.FULL else None]


def _literal(value: float) -> str:
    special = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}
    return special.get(text := str(np.float32(value)), f"{text}f")


def _recorded(calls: list[Call]) -> dict[str, Any]:
    rows, probes = [], []
    for call in calls:
        measured, asked = _listed(call.measured), _listed(call.asked)
        given = call.opens, call.measured.sweep, len(measured)
        rows.append([*map(int, (*given, call.over, *call.served, call.asked.sweep, len(asked)))])
        probes += [np.column_stack([measured, call.places]), np.pad(asked, ((0, 0), (0, 1)))]
    return {
        "calls": rows,
        "probes": np.concatenate(probes).ravel().tolist(),
        "power_db": [_literal(value) for call in calls for value in call.power_db],
    }


def c_files(build: Build, start: Buffers, calls: list[Call]) -> dict[str, str]:
    """The text of each file."""
    given = {
        "start.c": {"runs": {name: _runs(start[name]) for name in (*LINK, *SITE)}},
        "recorded.h": _recorded(calls),
        "host.c": {},
        "Makefile": {"meaning": MEANING, "speed": SPEED, "parts": [*build.graphs]},
    }
    own = {name: TEMPLATES.get_template(f"{name}.j2").render(x) for name, x in given.items()}
    return build.sources | own
