"""A power meter on the complex samples of a GNU Radio ZMQ PUB sink."""

import time

import numpy as np
import zmq

from ccjax.base.errors import InputError
from ccjax.settings import Count, NonNegative, Positive, Settings

IDLE_S = 0.01  # after a longer pause, subscribing afresh is quicker than draining the backlog
RATE_TOLERANCE = 1.05  # on `sample_rate_hz`, for clocks that disagree
BURSTS = 2  # readings in a row that a backlog may flood, once the stream has kept its rate
TAG_HEADER = b"\xf0\x5f\x01"  # how a message begins when the sink passes tags


class MeterSettings(Settings):
    address: str
    sample_rate_hz: Positive = 1e6
    samples: Count = 256
    latency_s: NonNegative = 0.02  # the longest that a sample takes from the antenna to the sink
    timeout_s: Positive = 0.25
    full_scale: Positive = 1.0
    offset_db: float = 0.0


class ZmqMeter:
    """It never reads samples from before the call.

    After a pause it subscribes afresh, which drops the backlog at both ends. It then skips what
    the flowgraph may still hold, and starts over if samples come faster than they can be made.
    """

    def __init__(self, settings: MeterSettings) -> None:
        self.settings = settings
        self._socket = self._subscribe()
        self._read_at = -np.inf
        self._received = self._bursts_left = 0

    def _subscribe(self) -> zmq.Socket:
        socket: zmq.Socket = zmq.Context.instance().socket(zmq.SUB)
        socket.linger, socket.reconnect_ivl = 0, 10
        socket.subscribe(b"")
        try:
            socket.connect(self.settings.address)
        except zmq.ZMQError as error:
            socket.close()
            raise InputError(
                f"meter.address={self.settings.address}: should be like tcp://127.0.0.1:5555"
            ) from error
        return socket

    def _receive(self) -> np.ndarray:
        message = self._socket.recv_multipart()[-1]
        if len(message) % 8 or (message.startswith(TAG_HEADER) and not any(message[13:19])):
            raise InputError(
                f"{self.settings.address}: expected plain complex64 samples; switch off "
                "the sink's Pass Tags"
            )
        self._received += len(message) // 8
        return np.frombuffer(message, "<c8")

    def _fresh_samples(self) -> np.ndarray | None:
        settings = self.settings
        skip = round(settings.latency_s * settings.sample_rate_hz)
        began = time.monotonic()
        deadline = (
            began
            + settings.timeout_s
            + settings.latency_s
            + settings.samples / settings.sample_rate_hz
        )
        while self._socket.poll(0) and time.monotonic() < deadline:
            self._receive()
        blocks: list[np.ndarray] = []
        count = 0
        while (left := deadline - time.monotonic()) > 0 and self._socket.poll(1 + int(1000 * left)):
            blocks.append(self._receive())
            count += len(blocks[-1])
            made = (time.monotonic() - began) * settings.sample_rate_hz
            if count > RATE_TOLERANCE * made + skip + len(blocks[-1]):
                blocks, count, began = [], 0, time.monotonic()
            elif count >= skip + settings.samples and made >= skip:
                return np.concatenate(blocks)[-settings.samples :]
        return None

    def _check_rate(self, rate_hz: float) -> None:
        """After a time-out. A stream that is too fast looks like a backlog that never ends."""
        if rate_hz > RATE_TOLERANCE * self.settings.sample_rate_hz:
            self._bursts_left -= 1
            if self._bursts_left < 0:
                raise InputError(
                    f"meter.sample_rate_hz={self.settings.sample_rate_hz:g}: the stream is faster, "
                    f"at about {rate_hz:.2g} samples a second; give the flowgraph's rate"
                )

    def power_db(self) -> float:
        """The mean power of new samples. NaN after a time-out, clipping, or empty samples."""
        if time.monotonic() - self._read_at > IDLE_S:
            self._socket.close()
            self._socket = self._subscribe()
        began, self._received = time.monotonic(), 0
        if (samples := self._fresh_samples()) is None:
            self._check_rate(self._received / (time.monotonic() - began))
        else:
            self._bursts_left = BURSTS
        self._read_at = -np.inf if samples is None else time.monotonic()
        if (
            samples is None
            or not 0 < np.abs(samples.view("<f4")).max() < 0.999 * self.settings.full_scale
        ):
            return np.nan
        return float(
            10 * np.log10(np.mean(np.abs(samples.astype(complex)) ** 2)) + self.settings.offset_db
        )

    @property
    def streaming(self) -> bool:
        """Whether the last reading got its samples, usable or not."""
        return self._read_at > -np.inf

    def close(self) -> None:
        self._socket.close()
