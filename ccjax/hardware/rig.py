"""A rig: arrays, a meter and perhaps a posture sensor, behind the driver's `measure`."""

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import yaml
import zmq

from ccjax.base.checks import checked
from ccjax.base.errors import InputError
from ccjax.hardware import own_devices
from ccjax.hardware.own_devices import OwnDevice, OwnSettings, or_own
from ccjax.hardware.serial_array import ArraySettings, SerialArray
from ccjax.hardware.wt901 import PostureSettings, Wt901
from ccjax.hardware.zmq_meter import MeterSettings, ZmqMeter
from ccjax.radio.beams import BeamBook, realign
from ccjax.settings import Count, Settings
from ccjax.survey.readers.beam_book import read_beam_book

GIVE_UP_AFTER = 3  # silent probes in a row; each costs a time-out, and a sweep has thousands
TRIGGER_TIMEOUT_MS = 10_000  # long enough for a positioner to move


Array = Annotated[ArraySettings | OwnSettings, or_own(ArraySettings)]
Meter = Annotated[MeterSettings | OwnSettings, or_own(MeterSettings)]


class RigSettings(Settings):
    """`trigger` is a ZMQ REP socket, such as a positioner's. It is sent home, then each slot."""

    beams: tuple[Count, Count]
    meter: Meter | None = None
    tx: Array | None = None
    rx: Array | None = None
    measure: OwnSettings | None = None  # in place of the three above
    posture: PostureSettings | None = None
    beam_book: str | None = None  # relative to the rig's file
    trigger: str | None = None


def read_rig(path: str | Path) -> tuple[RigSettings, BeamBook]:
    """A rig's YAML file, and the beam book that it names."""
    try:
        settings = checked(RigSettings, yaml.safe_load(Path(path).read_bytes()), f"{path}: ")
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not YAML: {' '.join(str(error).split())}") from error
    if settings.measure and (settings.meter or settings.tx or settings.rx):
        raise InputError(f"{path}: measure takes the place of meter, tx and rx; leave those out")
    if not (settings.measure or settings.meter):
        raise InputError(f"{path}: meter is missing; give it, or your own class as measure")
    for end, beams in zip(("tx", "rx"), settings.beams, strict=True):
        if beams > 1 and not (settings.measure or getattr(settings, end)):
            raise InputError(f"{path}: {end} is missing, and it has {beams} beams to switch")
    own_devices.search_beside(Path(path))
    if settings.posture and not settings.beam_book:
        raise InputError(f"{path}: beam_book is missing, and posture needs the beams' angles")
    book = settings.beam_book and str(Path(path).parent / settings.beam_book)
    return settings, read_beam_book(book, settings.beams)


class Rig:
    """Receive beams are numbered as they pointed when the rig was opened, however it turns."""

    def __init__(self, settings: RigSettings, book: BeamBook) -> None:
        self.book = book
        self._rx_beam = np.arange(settings.beams[1])
        self.posture_is_stale = False
        """If so, the receive beams cannot be told apart, and every reading of the slot fails."""
        with ExitStack() as stack:

            def opened(kind: Any, device: Any, method: str = "") -> Any:
                kind = partial(OwnDevice, method) if isinstance(device, OwnSettings) else kind
                return device and stack.enter_context(closing(kind(device)))

            ends = settings.tx, settings.rx
            self._arrays = [opened(SerialArray, end, own_devices.ARRAY) for end in ends]
            self._meter = opened(ZmqMeter, settings.meter, own_devices.METER)
            self._whole = opened(None, settings.measure, own_devices.MEASURE)
            self._posture = opened(Wt901, settings.posture)
            self._trigger = opened(_requester, settings.trigger)
            self._announce(home=True)
            if self._posture and self._posture.turn() is None:
                raise InputError("posture: the sensor sends no angles; check its port and baud")
            self.close = stack.pop_all().close

    def _announce(self, **message: int) -> None:
        if self._trigger:
            self._trigger.send_json(message)
            if not self._trigger.poll(TRIGGER_TIMEOUT_MS):
                raise InputError("trigger: no answer in 10 s")
            self._trigger.recv()

    def begin_slot(self, route: int, slot: int) -> None:
        """Announce a slot, and realign the receive beams to the present posture."""
        self._announce(route=route, slot=slot)
        for array in self._arrays:
            if isinstance(array, SerialArray):
                array.forget()
        turn = self._posture and self._posture.turn()
        self.posture_is_stale = bool(self._posture) and turn is None
        if turn is not None:
            side = self.book.rx
            self._rx_beam[side.index] = side.index[realign(side, turn)]

    def serve(self, tx: int, rx: int) -> bool:
        """Steer both arrays. False if either did not confirm."""
        beams = tx, int(self._rx_beam[rx])
        if self._whole:
            return bool(self._whole.serve(*beams))
        return all(end.steer(beam) for end, beam in zip(self._arrays, beams, strict=True) if end)

    def measure(self, pairs: np.ndarray) -> np.ndarray:
        """Powers in dB, with NaN for failures. It gives up on a batch once a device seems dead."""
        power_db, silent = np.full(len(pairs), np.nan), 0
        if self.posture_is_stale:
            return power_db
        if self._whole:
            return self._whole.measure(np.column_stack([pairs[:, 0], self._rx_beam[pairs[:, 1]]]))
        for index, (tx, rx) in enumerate(pairs.tolist()):
            if steered := self.serve(tx, rx):
                power_db[index] = self._meter.power_db()
            silent = 0 if steered and self._meter.streaming else silent + 1
            if silent == GIVE_UP_AFTER:
                break
        return power_db


def _requester(address: str) -> zmq.Socket:
    socket: zmq.Socket = zmq.Context.instance().socket(zmq.REQ)
    socket.linger = 0
    socket.connect(address)
    return socket
