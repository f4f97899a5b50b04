"""What the benchmarks share: a clock that keeps compiling apart, and their table."""

import argparse
import json
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from ccjax.report.text import print_table

Row = dict[str, Any]
_compiling_s: list[float] = []


def _on_event(event: str, duration_secs: float, **_: Any) -> None:
    if event.endswith(("backend_compile_duration", "jaxpr_to_mlir_module_duration")):
        _compiling_s.append(duration_secs)


jax.monitoring.register_event_duration_secs_listener(_on_event)


class Timing(NamedTuple):
    seconds: float
    warm_up_s: float = 0.0  # what the first call took beyond that
    result: Any = None


def _once(work: Callable[[], Any]) -> tuple[float, float, Any]:
    _compiling_s.clear()
    began = time.perf_counter()
    result = work()
    jax.block_until_ready(result if isinstance(result, tuple | jax.Array) else None)
    return time.perf_counter() - began, sum(_compiling_s), result


def timed(work: Callable[[], Any], repeats: int = 5) -> Timing:
    """The median time of `work` after a first call, less any time that XLA spends compiling."""
    first_s, _, result = _once(work)
    seconds = float(np.median([np.subtract(*_once(work)[:2]) for _ in range(repeats)]))
    return Timing(seconds, max(first_s - seconds, 0), result)


def row(name: str, ours: Timing, peers: dict[str, Timing], per: int = 1) -> Row:
    """Ours beside the fastest peer, in seconds for each of `per` items."""
    times = {peer: timing.seconds / per for peer, timing in peers.items()}
    peer = min(times, key=times.__getitem__, default=None)
    figures = {"ours_s": ours.seconds / per, "peer_s": times.get(peer), "peer": peer}
    return {"name": name, **figures, "compile_s": ours.warm_up_s, "peers_s": times}


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    power = int(np.clip(np.floor(np.log10(max(seconds, 1e-9) * 1.001) / 3), -3, 0))
    return f"{seconds / 1000.0**power:.3g} {('s', 'ms', 'µs', 'ns')[-power]}"


def _memory(found: Row) -> str:
    if "growth_gb" in found:
        return f"grew by {1000 * found['growth_gb']:.1f} MB"
    return f"{found['peak_gb']:.2f} GB" if "peak_gb" in found else ""


def main(rows: Callable[[], Iterable[Row]], description: str | None) -> None:
    """Run a benchmark as a script."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", action="store_true", help="print the rows as JSON")
    as_json, found = parser.parse_args().json, list(rows())
    if as_json:
        print(json.dumps(found, indent=1))
        return
    shown = [
        {
            "Work": r["name"],
            "Ours": _duration(r["ours_s"]),
            "Peer": f"{_duration(r['peer_s'])} {r['peer'] or ''}",
            "Ratio": f"{r['peer_s'] / r['ours_s']:.3g}×" if r["peer_s"] else "",
            "Also": _memory(r),
        }
        for r in found
    ]
    print_table(pd.DataFrame(shown), description or "")
