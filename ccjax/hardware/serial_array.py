"""A phased array that switches beams by index over a serial line."""

import errno
import re
import time
from functools import reduce
from operator import xor
from typing import Annotated, Any

import serial
from pydantic import Field, field_validator

from ccjax.base.errors import InputError
from ccjax.settings import Count, NonNegative, Positive, Settings


def render(template: str, index: int) -> bytes:
    """A frame: text with `{index}` in it, or hex bytes among which `lo` and `hi` are the index's
    bytes, and `sum` and `xor` are checksums of all that precedes them."""
    if template.startswith("text:"):
        return template.removeprefix("text:").format(index=index).encode()
    frame = bytearray()
    for token in template.lower().split():
        named = {
            "lo": index % 256,
            "hi": index // 256,
            "sum": sum(frame) % 256,
            "xor": reduce(xor, frame, 0),
        }
        frame.append(named[token] if token in named else int(token, 16))
    return bytes(frame)


class ArraySettings(Settings):
    port: str
    baud: Count = 115_200
    frame: str = "A5 5A 01 lo hi 00 00 sum"
    acknowledgement: str = "06 lo hi"  # empty if the array sends none
    index_base: Annotated[int, Field(ge=0, le=1)] = 0
    settling_s: NonNegative = 2e-4
    timeout_s: Positive = 0.05
    attempts: Count = 2

    @field_validator("frame", "acknowledgement")
    @classmethod
    def _renders(cls, template: str) -> str:
        try:
            render(template, 0)
        except ValueError, LookupError:
            raise ValueError(
                "should be hex bytes with lo, hi, sum or xor; or text:… with {index}"
            ) from None
        return template


class SerialLine:
    """A serial port that nothing else may hold. It is opened again after it has failed."""

    def __init__(self, port: str, baud: int, timeout_s: float) -> None:
        try:
            self._port = serial.Serial(
                port, baud, timeout=timeout_s, write_timeout=timeout_s, exclusive=True
            )
        except serial.SerialException as error:
            if error.errno != errno.EWOULDBLOCK:
                raise
            raise InputError(f"port={port}: another device or program has it open") from error

    def use(self, action: Any) -> Any:
        """The result of `action(port)`, or None if the line is down."""
        try:
            if not self._port.is_open:
                self._port.open()
            return action(self._port)
        except OSError:
            self.close()
            return None

    def close(self) -> None:
        self._port.close()


def discard_input(port: Any) -> None:
    """Drop what has been received. Reading it raises OSError on a dead line; a flush does not."""
    while waiting := port.in_waiting:
        port.read(waiting)


def _stands_alone(before: bytes, reply: bytes, after: bytes) -> bool:
    """Whether a reply is neither the end of a longer line nor the start of a longer word."""
    line, joint = re.split(rb"[\r\n]", before + reply[:1])[-1][:-1], reply[-1:] + after[:1]
    return not re.search(rb"\w", line) and not re.fullmatch(rb"\w\w", joint)


class SerialArray(SerialLine):
    def __init__(self, settings: ArraySettings) -> None:
        super().__init__(settings.port, settings.baud, settings.timeout_s)
        self.settings = settings
        self._beam: int | None = None

    def _command(self, port: Any, beam: int) -> bool:
        settings = self.settings
        frame, reply = (
            render(t, beam + settings.index_base)
            for t in (settings.frame, settings.acknowledgement)
        )
        discard_input(port)
        port.write(frame)
        if not reply:
            time.sleep(10 * len(frame) / settings.baud + settings.settling_s)
            return True
        heard = port.read_until(reply)
        time.sleep(settings.settling_s)
        confirmed = heard.endswith(reply)
        if confirmed and settings.acknowledgement.startswith("text:"):
            before = heard.removesuffix(reply).replace(frame.strip(), b"", 1)  # less any echo
            confirmed = _stands_alone(before, reply, port.read(port.in_waiting))
        if not confirmed:
            time.sleep(settings.timeout_s)  # so that a late reply is not taken for the next one's
        return bool(confirmed)

    def steer(self, beam: int) -> bool:
        """Switch to a 0-based beam. True once the array has confirmed it and has settled."""
        if beam != self._beam:
            self._beam = None
            if any(
                self.use(lambda port: self._command(port, beam))
                for _ in range(self.settings.attempts)
            ):
                self._beam = beam
        return beam == self._beam

    def forget(self) -> None:
        """Send the next beam even if it seems to be set, in case the array has restarted."""
        self._beam = None
