"""What `ccjax.track` shows while it runs."""

from math import isnan

from rich.panel import Panel
from rich.table import Table

from ccjax.hardware.log import RECENT_SLOTS, Log
from ccjax.trackers.reasons import IN_WORDS


def _last_sweep(log: Log) -> str:
    if not (sweep := log.last_sweep):
        return "none yet"
    return f"{sweep.pairs} pairs in slot {sweep.at_slot}: {IN_WORDS[sweep.reason]}"


def panel(
    log: Log, pair: tuple[int, int] | None, estimate: float | None, posture_is_stale: bool
) -> Panel:
    """The link after its latest slot. There is no `pair` until one has been read."""
    rows = {
        "Served pair": f"tx {pair[0]}, rx {pair[1]}" if pair else "none yet",
        "Its power": "no reading" if isnan(log.served_db) else f"{log.served_db:.1f} dB",
        "Probes per slot": (
            f"{log.recent_cost:.2f} in the last {min(log.slots, RECENT_SLOTS)} slots, "
            f"{log.probes / max(log.slots, 1):.2f} in all"
        ),
        "Estimated accuracy": "none" if estimate is None else f"{estimate:.1%} within 1 dB",
        "Last sweep": _last_sweep(log),
    }
    if posture_is_stale:
        rows["Fault"] = "the posture sensor is silent"
    table = Table.grid(padding=(0, 2))
    for row in rows.items():
        table.add_row(*row)
    return Panel(table, title=f"{log.slots} slots", title_align="left", width=80)
