"""A WitMotion WT901 posture sensor."""

import struct
import time
from typing import Any, Literal

import numpy as np

from ccjax.hardware.serial_array import SerialLine, discard_input
from ccjax.radio.beams import rotation
from ccjax.settings import Count, Positive, Settings

HEAD = b"\x55\x53"  # of an angle frame, in the WT901's protocol
FRAME_BYTES = 11  # the head, three angles, a version and a checksum
RADIANS_PER_STEP = np.pi / 32768  # an angle is a signed 16-bit fraction of a half turn
Sign = Literal[-1, 1]


class PostureSettings(Settings):
    port: str
    baud: Count = 9600
    signs: tuple[Sign, Sign, Sign] = (1, 1, 1)  # of roll, pitch and yaw; models differ
    mounting_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)  # of the array on the sensor
    max_age_s: Positive = 0.25  # two frames at the factory's 10 Hz, and some to spare
    timeout_s: Positive = 0.25


def encode(angles: np.ndarray) -> bytes:
    """The frame for (roll, pitch, yaw) in radians."""
    steps = np.round(angles / RADIANS_PER_STEP).astype(int) % 2**16
    body = HEAD + struct.pack("<4H", *steps, 0)
    return body + bytes([sum(body) % 256])


def latest(stream: bytes) -> np.ndarray | None:
    """(roll, pitch, yaw) in radians of the last whole and correct posture frame, if any."""
    at = len(stream) - FRAME_BYTES + len(HEAD)
    while at >= len(HEAD) and (at := stream.rfind(HEAD, 0, at)) >= 0:
        if sum(stream[at : at + 10]) % 256 == stream[at + 10]:
            return np.array(struct.unpack_from("<3h", stream, at + 2)) * RADIANS_PER_STEP
    return None


class Wt901(SerialLine):
    def __init__(self, settings: PostureSettings) -> None:
        super().__init__(settings.port, settings.baud, settings.timeout_s)
        self.settings = settings
        self._polled_at = self._sent_after = -np.inf
        self._unfinished, self._latest = b"", np.zeros(3)
        self._reference: np.ndarray | None = None

    def _take(self, received: bytes, sent_after: float) -> None:
        stream = self._unfinished + received
        self._unfinished = stream[1 - FRAME_BYTES :]
        if (angles := latest(stream)) is not None:
            self._latest, self._sent_after = angles, sent_after

    def _angles(self, port: Any) -> np.ndarray | None:
        """The latest frame. Only if that may be older than `max_age_s` does it wait for another."""
        now, settings = time.monotonic(), self.settings
        if now - self._polled_at > settings.max_age_s:
            discard_input(port)
            self._unfinished = b""
        self._take(port.read(port.in_waiting), self._polled_at)
        oldest = now - settings.max_age_s
        while self._sent_after < oldest and time.monotonic() < now + settings.timeout_s:
            self._take(port.read(max(port.in_waiting, 1)), now)
        self._polled_at = time.monotonic()
        return self._latest if self._sent_after >= oldest else None

    def turn(self) -> np.ndarray | None:
        """The array's rotation [3, 3] since the first call, or None if it is not known."""
        angles = self.use(self._angles)
        if angles is None:
            return None
        mounting = rotation(*np.deg2rad(self.settings.mounting_deg)[::-1])
        posture = rotation(*(angles * self.settings.signs)[::-1]) @ mounting
        if self._reference is None:
            self._reference = posture
        return self._reference.T @ posture
