"""The Signal operators, against LiteRT for Microcontrollers. Integers match to the bit."""

import numpy as np
import pytest

from writers.running import integers, start
from writers.tflite import Subgraph, Tensor, given, write
from writers.tflite_custom import custom, frames, front_end, gain_table, int16s, rfft

runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")


def compare(subgraph, calls=None, tolerance=0):
    contents = write(subgraph)
    peer, session = runtime.Interpreter.from_bytes(contents, arena_size=1 << 20), start(contents)
    for inputs in calls or [subgraph.examples()]:
        for index, x in enumerate(inputs):
            peer.set_input(x, index)
        peer.invoke()
        for index, got in enumerate(session.run(*inputs)):
            want = peer.get_output(index)
            if tolerance:
                np.testing.assert_allclose(got, want, atol=tolerance, strict=True)
            else:
                np.testing.assert_array_equal(got, want, f"output {index}", strict=True)


def of_every_size(dtype):
    """Random numbers of each bit length, and those beside each power of two."""
    bits = np.iinfo(dtype).bits
    spread = integers(0, 2**63 - 1, 40, bits, dtype=np.uint64) * np.uint64(2) >> np.arange(
        64 - bits, 64, dtype=np.uint64
    )
    edges = [2**n + step for n in range(bits) for step in (-1, 0, 1)]
    return np.array([*spread.flat, *edges, 2**bits - 1], dtype)


@pytest.mark.parametrize("clamping", [False, True])
def test_the_front_end_follows_a_stream(clamping):
    stream = [*frames(30), *reversed(frames(20))]
    compare(front_end(given(stream[0]), clamping=clamping), [[frame] for frame in stream])


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32])
@pytest.mark.parametrize("length", [4, 16, 64, 256, 1024])
def test_rfft(dtype, length):
    most = 1 if dtype == np.float32 else np.iinfo(dtype).max
    x = given(integers(-most, most, 3, length - 1, dtype=dtype))
    compare(Subgraph([rfft(x, length)]), tolerance=1e-4 * (dtype == np.float32))


@pytest.mark.parametrize("samples", [[0, 0, 0], [1, -3, 2], [5, -32768, 9], [9, 7, -32768]])
def test_fft_auto_scale_at_its_edges(samples):
    outputs = [Tensor("int16", (3,)), Tensor("int32")]
    compare(Subgraph([custom("SignalFftAutoScale", [given(np.int16(samples))], outputs)]))


def test_square_root():
    x = given(of_every_size(np.uint64))
    root = custom("SignalFilterBankSquareRoot", [x, given(0)], Tensor("uint32", x.shape))
    compare(Subgraph([root]))


def test_pcan():
    x = of_every_size(np.uint32)
    inputs = [given(x[::-1].copy() >> 12), given(x), int16s(gain_table())]
    compare(Subgraph([custom("SignalPCAN", inputs, Tensor("uint32", x.shape), snr_shift=6)]))


@pytest.mark.parametrize("scale", [64, 1600])
def test_log(scale):
    x = given(of_every_size(np.uint32))
    options = {"input_correction_bits": 1, "output_scale": scale}
    compare(Subgraph([custom("SignalFilterBankLog", [x], Tensor("int16", x.shape), **options)]))
