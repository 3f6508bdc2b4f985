"""The custom operators of .tflite files that Pteron knows."""

import struct
from typing import Any

import numpy as np

from writers.tflite import Array, Operator, Subgraph, Tensor, constant, custom_options

SAME, VALID = 1, 2  # As the C structs have them.
FRAME, FFT_LENGTH, CHANNELS = 480, 512, 12
BINS = FFT_LENGTH // 2 + 1


def custom(name: str, inputs: Any, outputs: Any, version: int = 1, /, **options: Any) -> Operator:
    outputs = outputs if isinstance(outputs, list) else [outputs]
    return Operator(name, inputs, outputs, custom_options(options), version=version)


def with_struct(name: str, inputs: Any, outputs: Any, *fields: int) -> Operator:
    options = custom_options(struct.pack(f"<{len(fields)}i", *fields))
    return Operator(name, inputs, outputs, options)


def pool_and_unpool(x: Tensor, height: int, width: int) -> Subgraph:
    n, rows, columns, channels = x.shape
    pooled, places = (Tensor(shape=(n, rows // height, columns // width, channels)) for _ in "ab")
    window = width, height, width, height, 0, 0, 0, 0, 0
    spread = Tensor(shape=x.shape)
    return Subgraph(
        [
            with_struct("MaxPoolingWithArgmax2D", [x], [pooled, places], SAME, *window),
            with_struct("MaxUnpooling2D", [pooled, places], [spread], VALID, *window),
        ],
        [pooled, spread],
    )


def post_process(offsets: Tensor, scores: Tensor, anchors: Tensor, **options: Any) -> Operator:
    scales = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    outputs = [Tensor() for _ in range(4)]
    name = "TFLite_Detection_PostProcess"
    return custom(name, [offsets, scores, anchors], outputs, **scales, **options)


def int16s(values: Any) -> Tensor:
    return constant(np.array(values).astype(np.int16))


def rfft(x: Tensor, length: int) -> Operator:
    bins = Tensor(x.dtype, (*x.shape[:-1], length + 2))
    kind = {"float32": 0, "int32": 2, "int16": 7}[x.dtype]
    return custom("SignalRfft", [x], bins, T=kind, fft_length=length)


def filter_bank_tables() -> list[Array]:
    """Falling and rising weights, then each band's first bin, first weight and width."""
    edges = np.geomspace(4, 240, CHANNELS + 2).astype(int)
    widths = np.diff(edges)
    falling = np.concatenate([np.linspace(4096, 0, n, endpoint=False) for n in widths]).astype(int)
    return [falling, 4096 - falling, edges[:-1], edges[:-1] - edges[0], widths]


def gain_table() -> Array:
    """Falls with the noise, and has arbitrary curves within an octave."""
    table = np.random.default_rng(0).integers(-300, 300, 125)
    table[:3] = 32000, 31000, 30000
    table[2::4] = np.geomspace(30000, 700, 31)
    return table


NOISE_OPTIONS = {
    "alternate_one_minus_smoothing": 15401,
    "alternate_smoothing": 983,
    "clamping": False,
    "min_signal_remaining": 819,
    "num_channels": CHANNELS,
    "one_minus_smoothing": 15975,
    "smoothing": 409,
    "smoothing_bits": 10,
    "spectral_subtraction_bits": 14,
}
HANN = np.round(4096 * np.hanning(FRAME)).astype(int)


def front_end(samples: Tensor, **noise_options: Any) -> Subgraph:
    """All nine Signal operators, from a frame of samples to its features. Each result is output."""
    steps: list[Operator] = []

    def step(name: str, inputs: Any, *outputs: tuple[Any, ...], **options: Any) -> list[Tensor]:
        results = [Tensor(dtype, shape) for dtype, *shape in outputs]
        steps.append(custom(f"Signal{name}", inputs, results, **options))
        return results

    channels = "uint32", CHANNELS
    windowed = step("Window", [samples, int16s(HANN)], ("int16", FRAME), shift=12)
    scaled, bits = step("FftAutoScale", windowed, ("int16", FRAME), ("int32",))
    steps.append(rfft(scaled, FFT_LENGTH))
    energy = step("Energy", steps[-1].outputs, ("uint32", BINS), start_index=0, end_index=BINS)
    inputs = [*energy, *map(int16s, filter_bank_tables())]
    bank = step("FilterBank", inputs, ("uint64", CHANNELS), num_channels=CHANNELS)
    roots = step("FilterBankSquareRoot", [*bank, bits], channels)
    options = NOISE_OPTIONS | noise_options
    cleaned = step("FilterBankSpectralSubtraction", roots, channels, channels, **options)
    levelled = step("PCAN", [*cleaned, int16s(gain_table())], channels, snr_shift=6)
    step("FilterBankLog", levelled, ("int16", CHANNELS), input_correction_bits=3, output_scale=64)
    return Subgraph(steps, [t for operator in steps for t in operator.outputs])


def frames(count: int) -> list[Array]:
    """Noise that grows from silence to clipping."""
    levels = np.array([0, *np.geomspace(1, 60000, count - 1)])[:, None]
    noise = levels * np.random.default_rng(count).standard_normal((count, FRAME))
    return list(noise.clip(-32768, 32767).astype(np.int16))
