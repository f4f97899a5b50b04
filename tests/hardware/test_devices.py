import os
import select
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import zmq

from ccjax.base.errors import InputError
from ccjax.hardware import wt901
from ccjax.hardware.emulator import Pty
from ccjax.hardware.serial_array import ArraySettings, SerialArray, render
from ccjax.hardware.zmq_meter import MeterSettings, ZmqMeter

YAW_90 = bytes.fromhex("55 53 00 00 00 00 00 40 00 00 e8")


@pytest.fixture
def pty(tmp_path):
    device = Pty(tmp_path / "port")
    yield device
    device.unplug()


def test_frames_follow_their_templates():
    assert render("AA lo hi sum xor", 258).hex(" ") == "aa 02 01 ad 04"
    assert render("text:BEAM {index:03d}\r", 7) == b"BEAM 007\r"


def test_an_old_acknowledgement_does_not_confirm_a_new_beam(pty):
    settings = ArraySettings(
        port=str(pty.link), frame="lo", acknowledgement="06", index_base=1, attempts=1
    )
    with closing(SerialArray(settings)) as array:
        pty.write(b"\x06")
        time.sleep(0.1)
        assert not array.steer(4)
        assert os.read(pty.ends[0], 9) == b"\x05"


@pytest.mark.parametrize(
    ("reply", "confirmed"),
    [
        (b"OK", True),
        (b"\r\n> OK\r\n", True),
        (b"BEAM 4\r\nOK\r\n", True),
        (b"BEAM 4 OK\r\n", True),
        (b"NOT OK\r\n", False),
        (b"BEAM 4\r\nNOK", False),
        (b"OKAPI\r\n", False),
    ],
)
def test_a_reply_in_text_counts_only_if_it_stands_alone(pty, reply, confirmed):
    texts = {"frame": "text:BEAM {index}\r", "acknowledgement": "text:OK"}
    settings = ArraySettings(port=str(pty.link), attempts=1, timeout_s=0.5, **texts)

    def answer():
        select.select(pty.ends[:1], [], [], 5)
        pty.write(reply)

    with closing(SerialArray(settings)) as array:
        threading.Thread(target=answer).start()
        assert array.steer(4) == confirmed


def test_a_port_cannot_be_opened_twice(pty):
    settings = ArraySettings(port=str(pty.link))
    with closing(SerialArray(settings)), pytest.raises(InputError, match="has it open"):
        SerialArray(settings)
    SerialArray(settings).close()


def test_the_latest_posture_serves_until_it_is_stale(pty):
    settings = wt901.PostureSettings(port=str(pty.link), max_age_s=60, timeout_s=5)
    with closing(wt901.Wt901(settings)) as sensor:
        threading.Timer(0.3, pty.write, [wt901.encode(np.zeros(3)) + YAW_90[:5]]).start()
        np.testing.assert_allclose([sensor.turn() for _ in range(3)], [np.eye(3)] * 3)
        pty.write(YAW_90[5:])
        time.sleep(0.2)
        assert sensor.turn()[1, 0] == pytest.approx(1)
        sensor.settings = settings.model_copy(update={"max_age_s": 0.1, "timeout_s": 0.01})
        assert sensor.turn() is None


def test_posture_frames_are_found_among_others():
    assert wt901.encode(np.array([0, 0, np.pi / 2])) == YAW_90
    corrupt = YAW_90[:3] + b"\x01" + YAW_90[4:]
    np.testing.assert_allclose(
        wt901.latest(b"\x55\x51" + YAW_90 + corrupt + YAW_90[:6]), [0, 0, np.pi / 2]
    )
    assert wt901.latest(corrupt) is None


def test_the_sensor_skips_stale_frames_and_reports_the_turn(pty):
    with closing(
        wt901.Wt901(wt901.PostureSettings(port=str(pty.link), max_age_s=0.01, timeout_s=5))
    ) as sensor:
        turns = []
        for frame in (wt901.encode(np.zeros(3)), YAW_90):
            pty.write(wt901.encode(np.ones(3)))
            time.sleep(0.1)
            threading.Timer(0.3, pty.write, [frame]).start()
            turns.append(sensor.turn())
    np.testing.assert_allclose(turns, [np.eye(3), [[0, -1, 0], [1, 0, 0], [0, 0, 1]]], atol=1e-9)


@pytest.mark.parametrize(
    ("amplitude", "expected"), [(0.1, -20), (1.0, np.nan), (np.nan, np.nan), (0, np.nan)]
)
def test_the_meter_skips_its_backlog_and_fails_bad_samples(amplitude, expected):
    level, stop = [0.5], threading.Event()
    with zmq.Context.instance().socket(zmq.PUB) as sink:
        address = f"tcp://127.0.0.1:{sink.bind_to_random_port('tcp://127.0.0.1')}"

        def publish():
            while not stop.wait(0.001):
                sink.send(np.full(97, level[0], "<c8").tobytes())

        publisher = threading.Thread(target=publish)
        publisher.start()
        with closing(
            ZmqMeter(MeterSettings(address=address, sample_rate_hz=1e5, timeout_s=2))
        ) as meter:
            first = meter.power_db()
            time.sleep(0.3)
            level[0] = amplitude
            second = meter.power_db()
            stop.set()
            publisher.join()
            meter.settings = meter.settings.model_copy(update={"timeout_s": 0.05})
            np.testing.assert_allclose(
                [first, second, meter.power_db()], [-6.02, expected, np.nan], atol=0.01
            )


def test_the_meter_names_a_stream_that_is_too_fast():
    stop = threading.Event()
    with zmq.Context.instance().socket(zmq.PUB) as sink:
        address = f"tcp://127.0.0.1:{sink.bind_to_random_port('tcp://127.0.0.1')}"

        def publish():
            while not stop.wait(0.001):
                sink.send(np.full(1000, 0.1, "<c8").tobytes())

        publisher = threading.Thread(target=publish)
        publisher.start()
        settings = MeterSettings(address=address, sample_rate_hz=1e3, latency_s=1, timeout_s=0.1)
        try:
            with closing(ZmqMeter(settings)) as meter, pytest.raises(InputError, match="is faster"):
                meter.power_db()
        finally:
            stop.set()
            publisher.join()


def has_gnu_radio():
    python = Path("/usr/bin/python3")
    return (
        python.exists()
        and not subprocess.run(
            [python, "-c", "import gnuradio.zeromq"], capture_output=True
        ).returncode
    )


@pytest.mark.skipif(not has_gnu_radio(), reason="GNU Radio is not installed")
def test_the_meter_follows_a_real_flowgraph(tmp_path):
    address = f"ipc://{tmp_path}/s"
    flowgraph = Path(__file__).parents[2] / "examples" / "usrp_flowgraph.py"
    command = ["/usr/bin/python3", flowgraph, "--tone", "0.5", "--address", address]
    meter = ZmqMeter(MeterSettings(address=address, timeout_s=5))
    with (
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as graph,
        closing(meter),
    ):
        for amplitude, pause_s in [(0.1, 0.5), (0.01, 0), (0.3, 0), (0.02, 0.5), (0.2, 0.005)]:
            print(amplitude, file=graph.stdin, flush=True)
            graph.stdout.readline()
            assert meter.power_db() == pytest.approx(20 * np.log10(amplitude), abs=0.01)
            time.sleep(pause_s)
