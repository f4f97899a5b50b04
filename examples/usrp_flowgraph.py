"""Feed ccjax's power meter from a USRP. Run it with the Python that GNU Radio is installed for.

    /usr/bin/python3 examples/usrp_flowgraph.py --device addr=YOUR_USRP --frequency 3e9

`--tone` publishes a tone in place of the USRP, whose amplitude it reads from standard input, so
that the meter can be checked without a radio.
"""

import argparse
import sys

from gnuradio import analog, blocks, gr, zeromq

MESSAGE_SAMPLES = 512  # short messages keep the latency low


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--device", help="UHD's device arguments")
    source.add_argument("--tone", type=float, help="the tone's first amplitude")
    parser.add_argument("--frequency", type=float, default=3e9, help="the IF, in Hz")
    parser.add_argument("--rate", type=float, default=1e6, help="samples a second")
    parser.add_argument("--gain", type=float, default=20, help="in dB; keep it fixed")
    parser.add_argument("--address", default="tcp://127.0.0.1:5555")
    given = parser.parse_args()

    graph = gr.top_block()
    sink = zeromq.pub_sink(gr.sizeof_gr_complex, 1, given.address, 100, False)
    if given.device:
        from gnuradio import uhd

        radio = uhd.usrp_source(given.device, uhd.stream_args(cpu_format="fc32", channels=[0]))
        radio.set_samp_rate(given.rate)
        radio.set_center_freq(given.frequency)
        radio.set_gain(given.gain)
        graph.connect(radio, sink)
        graph.run(MESSAGE_SAMPLES)
        return
    tone = analog.sig_source_c(given.rate, analog.GR_COS_WAVE, given.rate / 10, 1.0)
    level = blocks.multiply_const_cc(given.tone)
    graph.connect(tone, blocks.throttle(gr.sizeof_gr_complex, given.rate), level, sink)
    graph.start(MESSAGE_SAMPLES)
    for line in sys.stdin:
        level.set_k(float(line))
        print("set", flush=True)
    graph.stop()
    graph.wait()


if __name__ == "__main__":
    main()
