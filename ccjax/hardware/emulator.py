"""An emulated rig on ptys and loopback, which plays true powers through the real adapters.

The world moves on one slot at each trigger, so that slow sweeps do not smear it.
"""

import csv
import heapq
import itertools
import os
import select
import time
import tty
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import yaml
import zmq

from ccjax.base.errors import InputError
from ccjax.base.files import write_text
from ccjax.hardware import wt901
from ccjax.hardware.pacing import stop_requests
from ccjax.hardware.serial_array import ArraySettings, render
from ccjax.settings import Fault

SAMPLE_RATE_HZ = 250_000  # low enough for Python to make in real time
TICK_S = 2.5e-4  # of the event loop: about one array's settling time
STREAM_DELAY_S = 2.5e-4  # from antenna to sink, so that a careless reader gets stale samples
POSTURE_PERIOD_S = 0.005  # the WT901's fastest rate
FULL_SCALE_DBM = 10.0  # over any simulated power, so that only the fault clips
DROPPED_SHARE = 0.1  # of bytes, in a slot with that fault: about half of all frames
PORTS = "tx", "rx", "posture"  # links in the rig's folder to its ptys
TRUTH = "route", "slot", "served_dbm", "best_dbm", "yaw_deg", "line_of_sight", "fault"
"""The columns of `truth.csv`."""


class World(NamedTuple):
    """What the rig would measure, with receive beams as they sit on the turning array."""

    power_dbm: np.ndarray  # [route, slot, tx, rx]
    yaw: np.ndarray  # [route, slot]
    line_of_sight: np.ndarray  # [route, slot]
    noise_dbm: float


class Pty:
    """A serial device behind a link that stays put when it is plugged in again."""

    def __init__(self, link: Path) -> None:
        self.link, self.received = link, b""
        self.plug()

    def plug(self) -> None:
        self.ends: tuple[int, ...] = os.openpty()
        tty.setraw(self.ends[1])
        os.set_blocking(self.ends[0], False)
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(os.ttyname(self.ends[1]))

    def unplug(self) -> None:
        self.link.unlink(missing_ok=True)
        for end in self.ends:
            os.close(end)
        self.ends, self.received = (), b""

    def write(self, data: bytes) -> None:
        with suppress(BlockingIOError, IndexError):
            os.write(self.ends[0], data)


class Emulator:
    """`faults` maps a slot to what goes wrong during it. `truth.csv` logs what each slot served."""

    def __init__(self, folder: Path, world: World, faults: dict[int, Fault]) -> None:
        self.folder, self.world, self.faults = folder, world, faults
        self.array = ArraySettings(port="")
        self.ptys = [Pty(folder / name) for name in PORTS]
        self.commands = {
            render(self.array.frame, beam): beam for beam in range(max(world.power_dbm.shape[2:]))
        }
        self.context = zmq.Context()
        self.context.linger = 0
        self.stream, self.trigger = self.context.socket(zmq.PUB), self.context.socket(zmq.REP)
        self.rng, self.order = np.random.default_rng(0), itertools.count()
        self.beams, self.commanded, self.at = [0, 0], [0, 0], (0, 0)
        self.slot: dict[str, int] | None = None
        self.fault: Fault | None = None
        self.due: list[tuple[float, int, Callable[[], Any]]] = []
        self.streamed_to = time.monotonic()

    def describe(self) -> dict[str, Any]:
        """Bind the sockets, and return the rig's settings."""
        stream, trigger = (
            f"tcp://127.0.0.1:{s.bind_to_random_port('tcp://127.0.0.1')}"
            for s in (self.stream, self.trigger)
        )
        meter = {
            "sample_rate_hz": SAMPLE_RATE_HZ,
            "samples": 64,
            "latency_s": 1e-3,
            "offset_db": FULL_SCALE_DBM,
        }
        tx, rx, posture = ({"port": str(pty.link.absolute())} for pty in self.ptys)
        return {
            "beams": list(self.world.power_dbm.shape[2:]),
            "beam_book": "beams.csv",
            "tx": tx,
            "rx": rx,
            "posture": posture | {"baud": 115_200, "max_age_s": 1e-3},
            "meter": {"address": stream} | meter,
            "trigger": trigger,
        }

    def _later(self, when: float, action: Callable[[], Any]) -> None:
        heapq.heappush(self.due, (when, next(self.order), action))

    def _sample(self, until: float) -> None:
        """Make the samples up to a moment, with the beams as they are until then."""
        count = int((until - self.streamed_to) * SAMPLE_RATE_HZ)
        self.streamed_to += max(count, 0) / SAMPLE_RATE_HZ
        if count > 0 and self.fault not in ("stall", "disconnect"):
            levels = np.array([self.world.power_dbm[*self.at, *self.beams], self.world.noise_dbm])
            signal, noise = 10 ** ((levels - FULL_SCALE_DBM) / 20)
            parts = self.rng.normal(0, noise / np.sqrt(2), (count, 2))
            parts[:, 0] += 1.0 if self.fault == "clip" else signal
            self._later(
                until + STREAM_DELAY_S,
                partial(self.stream.send, parts.clip(-1, 1).astype("<f4").tobytes()),
            )

    def _send_posture(self) -> None:
        if self.fault != "stall":
            other = b"\x55\x51" + bytes(8) + b"\xa6"
            yaw = self.world.yaw[self.at] if self.slot else 0
            self.ptys[2].write(self._lossy(other + wt901.encode(np.array([0, 0, yaw]))))
        self._later(time.monotonic() + POSTURE_PERIOD_S, self._send_posture)

    def _lossy(self, data: bytes) -> bytes:
        return bytes(b for b in data if self.fault != "drop" or self.rng.random() > DROPPED_SHARE)

    def _listen(self, end: int) -> None:
        """Take in bytes. A whole command is acknowledged at the baud rate, and then settles."""
        pty, size = self.ptys[end], len(next(iter(self.commands)))
        pty.received += self._lossy(os.read(pty.ends[0], 4096))
        while len(pty.received) >= size:
            beam = self.commands.get(pty.received[:size])
            pty.received = pty.received[1 if beam is None else size :]
            if (
                beam is not None
                and beam < self.world.power_dbm.shape[2 + end]
                and self.fault != "stall"
            ):
                reply = render(self.array.acknowledgement, beam)
                answered = time.monotonic() + 10 * (size + len(reply)) / self.array.baud
                self.commanded[end] = beam
                self._later(answered, partial(pty.write, self._lossy(reply)))
                settled = answered + self.array.settling_s
                self._later(settled, partial(self._switch, settled, end, beam))

    def _switch(self, when: float, end: int, beam: int) -> None:
        self._sample(when)
        self.beams[end] = beam

    def _end_slot(self, log: Any) -> None:
        if self.slot:
            power = self.world.power_dbm[self.at]
            levels = (
                f"{power[*self.commanded]:.3f}",
                f"{power.max():.3f}",
                f"{np.rad2deg(self.world.yaw[self.at]):.2f}",
            )
            log.writerow(
                [
                    self.slot["route"],
                    self.slot["slot"],
                    *levels,
                    int(self.world.line_of_sight[self.at]),
                    self.fault or "",
                ]
            )

    def _begin_slot(self) -> None:
        asked: Any = self.trigger.recv_json()
        self.slot, self.fault = None if "home" in asked else asked, None
        if self.slot:
            routes, slots = self.world.yaw.shape
            there_and_back = abs((asked["slot"] + slots - 1) % (2 * slots - 2) - slots + 1)
            self.at = asked["route"] % routes, there_and_back
            self.fault = self.faults.get(asked["slot"])
        for pty in self.ptys:
            if self.fault == "disconnect":
                pty.unplug()
            elif not pty.ends:
                pty.plug()
        self.trigger.send(b"")

    def run(self, stop: Event) -> None:
        """Serve until `stop` is set. `rig.yaml` appears once the rig is ready."""
        self._send_posture()
        with (self.folder / "truth.csv").open("w", newline="", buffering=1) as file:
            log = csv.writer(file)
            log.writerow(TRUTH)
            write_text(self.folder / "rig.yaml", yaml.safe_dump(self.describe(), sort_keys=False))
            while not stop.is_set():
                arrays = {pty.ends[0]: end for end, pty in enumerate(self.ptys[:2]) if pty.ends}
                for ready in select.select(list(arrays), [], [], TICK_S)[0]:
                    self._listen(arrays[ready])
                now = time.monotonic()
                while self.due[0][0] <= now:
                    heapq.heappop(self.due)[2]()
                self._sample(now)
                if self.trigger.poll(0):
                    self._end_slot(log)
                    self._begin_slot()
            self._end_slot(log)
        (self.folder / "rig.yaml").unlink()
        for pty in self.ptys:
            pty.unplug()
        self.context.destroy()


def check_folder(folder: Path) -> None:
    """Refuse to replace files that no earlier emulator wrote."""
    with suppress(OSError), (folder / "truth.csv").open("rb") as file:
        if file.readline().strip() == ",".join(TRUTH).encode():
            return
    for name in ("rig.yaml", "beams.csv", "truth.csv", *PORTS):
        if (folder / name).exists():
            raise InputError(
                f"out={folder}: it holds {name}, which the emulator would replace; choose "
                "another folder"
            )


def serve(folder: Path, world: World, beams_csv: str, faults: dict[int, Fault]) -> None:
    """Be a rig in `folder`, until Ctrl-C or SIGTERM."""
    write_text(folder / "truth.csv", ",".join(TRUTH) + "\n")
    write_text(folder / "beams.csv", beams_csv)
    print(f"The rig is {folder / 'rig.yaml'}. Stop it with Ctrl-C.", flush=True)
    with stop_requests() as stop:
        Emulator(folder, world, faults).run(stop)
