"""Every XNNPACK node, datatype and payload layout, against NumPy."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from operators import xnnpack as table
from writers import pte, xnnpack
from writers.flat import Table, i32, u16, vector
from writers.running import assert_close, floats, integers, refusal, start
from writers.xnnpack import NO_VALUE, Datatype, Graph, Layout, per_tensor, per_token

F32 = np.float32
IMAGE, OTHER = floats(2, 7, 6, 4), floats(6, 1)
POSITIVE = abs(IMAGE) + F32(0.5)
PADS = (1, 2, 0, 1)  # Top, right, bottom, left.
TRANSPOSE_WEIGHTS, TRANSPOSE_INPUT, TENSORFLOW, ALIGN_CORNERS = 1, 2, 4, 8


def run(graph, *inputs):
    return start(graph.program()).run(*inputs)


def padded(x, fill, pads=PADS):
    top, right, bottom, left = pads
    return np.pad(x, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=fill)


def windows(x, size, stride, dilation=(1, 1)):
    """[n, y, x, channel, window y, window x]"""
    span = [(s - 1) * d + 1 for s, d in zip(size, dilation, strict=True)]
    view = sliding_window_view(x, span, (1, 2))
    return view[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]


def convolve(x, w, stride=(1, 1), dilation=(1, 1), groups=1):
    taps = np.split(windows(x, w.shape[1:3], stride, dilation), groups, 3)
    parts = zip(taps, np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nyxcij,oijc->nyxo", *part) for part in parts], 3)


def convolve_transposed(x, w, stride, extra, groups):
    n, height, width, channels = x.shape
    spread = np.zeros((n, (height - 1) * stride + 1, (width - 1) * stride + 1, channels))
    spread[:, ::stride, ::stride] = x
    rows, columns = w.shape[1] - 1, w.shape[2] - 1
    pads = np.array([rows, columns + extra[1], rows + extra[0], columns]) - PADS
    return convolve(padded(spread, 0, pads), w[:, ::-1, ::-1], groups=groups)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def interpolate(x, positions):
    """`positions(outputs, inputs)` samples each of the two spatial axes, to 10 by 4."""
    for axis, outputs in [(1, 10), (2, 4)]:
        at, known = positions(outputs, x.shape[axis]), np.arange(x.shape[axis])
        x = np.apply_along_axis(
            lambda line, at=at, known=known: np.interp(at, known, line), axis, x
        )
    return x


def quantize(x, scale, zero, low=-128, high=127):
    return np.clip(np.round(x / scale) + zero, low, high)


def round_trip(x, axes):
    """What dynamic quantization over `axes` leaves of x."""
    low, high = x.min(axes, keepdims=True).clip(max=0), x.max(axes, keepdims=True).clip(0)
    scale = (high - low) / 255
    zero = np.round(-128 - low / scale)
    return (quantize(x, scale, zero) - zero) * scale


UNARY = {
    "Abs": np.abs,
    "ApproxGelu": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "Ceiling": np.ceil,
    "Clamp": lambda x: x,
    "Convert": lambda x: x,
    "Copy": lambda x: x,
    "Cos": np.cos,
    "Exp": np.exp,
    "Floor": np.floor,
    "Gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5)),
    "Hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "Negate": np.negative,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sin": np.sin,
    "Softmax": softmax,
    "Square": np.square,
    "Tanh": np.tanh,
}
OF_POSITIVES = {"Log": np.log, "SquareRoot": np.sqrt, "ReciprocalSquareRoot": lambda x: x**-0.5}
BINARY = {
    "Add": np.add,
    "Div": np.divide,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Multiply": np.multiply,
    "PReLU": lambda x, slope: np.where(x < 0, x * slope, x),
    "Subtract": np.subtract,
}

IN, OUT = object(), object()
W, BIAS, FILTER = floats(5, 4), floats(6), floats(6, 3, 2, 2)
KEY, VALUE, MASK, SCALE = floats(2, 7, 5, 4), floats(2, 7, 5, 3), floats(6, 5), floats(4)
PARTS = [floats(2, rows, 6, 4) for rows in range(1, 5)]
CONV = [*PADS, 3, 2, 2, 1, 1, 2]  # Size, stride and dilation.

# The node, its fields (arrays are constants), and its result for IMAGE.
CASES = [
    *[(name, [IN, OUT], f(IMAGE)) for name, f in UNARY.items()],
    *[(name, [POSITIVE, OUT], f(POSITIVE)) for name, f in OF_POSITIVES.items()],
    *[(name, [IN, OTHER, OUT], f(IMAGE, OTHER)) for name, f in BINARY.items()],
    ("LeakyReLU", [0.25, IN, OUT], np.where(IMAGE < 0, IMAGE / 4, IMAGE)),
    ("ELU", [1.5, IN, OUT], np.where(IMAGE < 0, 1.5 * np.expm1(IMAGE), IMAGE)),
    ("StaticTranspose", [4, [0, 3, 1, 2], IN, OUT], IMAGE.transpose(0, 3, 1, 2)),
    ("StaticReshape", [3, [3, 0, 2], IN, OUT], IMAGE.reshape(3, -1, 2)),
    ("StaticSlice", [4, [0, 2, 0, 1], [2, 3, 5, 3], IN, OUT], IMAGE[:, 2:5, :5, 1:]),
    ("StaticConstantPad", [[0, 1, 1, 0], [0, 0, 2, 0], 2.5, IN, OUT], padded(IMAGE, 2.5)),
    *[
        (
            f"Concatenate{n + 1}",
            [1, IN, *(PARTS[:n] + [NO_VALUE] * 3)[:3], OUT, 0, *PARTS[3:n]],
            np.concatenate([IMAGE, *PARTS[:n]], 1),
        )
        for n in range(1, 5)
    ],
    ("FullyConnected", [IN, W, BIAS[:5], OUT], IMAGE @ W.T + BIAS[:5]),
    ("FullyConnected", [IN, W.T, NO_VALUE, OUT, TRANSPOSE_WEIGHTS], IMAGE @ W.T),
    (
        "FullyConnected",
        [IN, floats(5, 24), NO_VALUE, OUT, TENSORFLOW],
        IMAGE.reshape(-1, 24) @ floats(5, 24).T,
    ),
    ("BatchMatrixMultiply", [IN, KEY, OUT, TRANSPOSE_WEIGHTS], IMAGE @ KEY.swapaxes(2, 3)),
    ("BatchMatrixMultiply", [IN, MASK, OUT, TRANSPOSE_INPUT], IMAGE.swapaxes(2, 3) @ MASK),
    (
        "ScaledDotProductAttention",
        [IN, KEY, VALUE, SCALE, MASK, OUT],
        softmax(IMAGE * SCALE @ KEY.swapaxes(2, 3) + MASK) @ VALUE,
    ),
    (
        "ScaledDotProductAttention",
        [IN, KEY[:, 0], VALUE[:, 0], SCALE, MASK, OUT],
        softmax(IMAGE * SCALE @ KEY[:, :1].swapaxes(2, 3) + MASK) @ VALUE[:, :1],
    ),
    (
        "Conv2d",
        [*CONV, 2, 3, 2, 0, 0, IN, FILTER, BIAS, OUT],
        convolve(padded(IMAGE, 0), FILTER, (2, 1), (1, 2), 2) + BIAS,
    ),
    (
        "Conv2d",
        [0, 0, 0, 0, 3, 2, 1, 1, 1, 1, 2, 3, 2, 0, 0, IN, FILTER, NO_VALUE, OUT, TENSORFLOW],
        convolve(padded(IMAGE, 0, (1, 1, 1, 0)), FILTER, groups=2),
    ),
    (
        "DepthwiseConv2d",
        [*CONV, 1, 2, 4, 0, 0, IN, floats(1, 3, 2, 8), NO_VALUE, OUT],
        convolve(padded(IMAGE, 0), floats(1, 3, 2, 8).swapaxes(0, 3), (2, 1), (1, 2), 4),
    ),
    (
        "ConvTranspose2d",
        [*PADS, 3, 2, 2, 2, 1, 1, 2, 3, 2, 1, 1, IN, FILTER, BIAS, OUT],
        convolve_transposed(IMAGE, FILTER, 2, (1, 1), 2) + BIAS,
    ),
    (
        "MaxPooling2d",
        [*CONV, IN, OUT],
        windows(padded(IMAGE, -np.inf), (3, 2), (2, 1), (1, 2)).max((4, 5)),
    ),
    (
        "AvgPooling2d",
        [*PADS, 2, 3, 2, 1, 0, 0, IN, OUT],
        np.nanmean(windows(padded(IMAGE, np.nan), (2, 3), (2, 1)), (4, 5)),
    ),
    ("GlobalAvgPooling2d", [IN, OUT], IMAGE.mean((1, 2), keepdims=True)),
    ("GlobalAvgPooling2d", [IN, OUT], IMAGE.mean((1, 2))),
    *[
        ("StaticResizeBilinear2D", [10, 4, IN, OUT, flags], interpolate(IMAGE, positions))
        for flags, positions in [
            (0, lambda outputs, inputs: (np.arange(outputs) + 0.5) * inputs / outputs - 0.5),
            (TENSORFLOW, lambda outputs, inputs: np.arange(outputs) * inputs / outputs),
            (ALIGN_CORNERS, lambda outputs, inputs: np.linspace(0, inputs - 1, outputs)),
        ]
    ],
]


@pytest.mark.parametrize("clamp", [None, (0.0, 0.75)], ids=["plain", "clamped"])
@pytest.mark.parametrize(("kind", "fields", "want"), CASES, ids=[case[0] for case in CASES])
def test_node(kind, fields, want, clamp):
    graph = Graph()
    x, y = graph.input(IMAGE.shape), graph.output(want.shape)

    def resolve(field):
        if isinstance(field, np.ndarray):
            return graph.constant(field)
        return x if field is IN else y if field is OUT else field

    graph.node(kind, *map(resolve, fields), clamp=clamp)
    assert_close(run(graph, IMAGE), [want.clip(*clamp) if clamp else want], 1e-4)


def test_argmax_pooling_counts_down_the_columns_of_each_window():
    taps = windows(padded(IMAGE, -np.inf), (2, 3), (2, 3)).swapaxes(4, 5).reshape(2, 4, 3, 4, 6)
    graph, shape = Graph(), taps.shape[:4]
    x, values, indices = graph.input(IMAGE.shape), graph.output(shape), graph.value(shape)
    graph.node("ArgMaxPooling2d", *PADS, 2, 3, x, values, indices)
    graph.node("Copy", indices, graph.output(shape, dtype=np.int64))
    assert_close(run(graph, IMAGE), [taps.max(4), taps.argmax(4)])


def test_every_node_of_the_importer_is_tested():
    assert list(table.sections()[0].supported) == xnnpack.NODES
    assert {case[0] for case in CASES} | {"ArgMaxPooling2d"} == set(xnnpack.NODES)


# ---- Layouts and arguments ----


def linear(layout):
    graph = Graph(layout)
    x, y = graph.input((3, 4)), graph.output((3, 5))
    graph.node("FullyConnected", x, graph.constant(W), graph.constant(BIAS[:5]), y)
    return graph


@pytest.mark.parametrize("layout", Layout)
def test_where_constants_are_kept(layout):
    assert_close(run(linear(layout), floats(3, 4)), [floats(3, 4) @ W.T + BIAS[:5]])


@pytest.mark.parametrize("old", [False, True])
def test_weights_in_a_ptd_file(old):
    program = linear(Layout.NAMED).program()
    weights, program.named_data = pte.ptd(program.named_data, old=old), {}
    assert_close(start(program, [weights]).run(floats(3, 4)), [floats(3, 4) @ W.T + BIAS[:5]])
    assert "pass the .ptd file" in refusal(program)


def test_shapes_are_inferred_again_below_their_bounds():
    graph = Graph()
    x, y, cut = graph.input((8, 6)), graph.output((16, 2)), graph.value((8, 4))
    graph.node("StaticSlice", 2, [0, 1], [8, 4], x, cut)
    graph.node("StaticReshape", 2, [0, 2], cut, y)
    session = start(graph.program(pte.BOUNDED))
    for rows in [8, 3]:
        assert_close(session.run(floats(rows, 6)), [floats(rows, 6)[:, 1:5].reshape(-1, 2)])


def test_rank_0_arguments_are_stored_as_one_element():
    graph = Graph()
    graph.node("Softmax", graph.input(()), graph.output(()))
    assert_close(run(graph, np.array(3, F32)), [1])


@pytest.mark.parametrize(
    ("shape", "in_payload", "axis"),
    [((2, 3, 4, 5), (2, 4, 5, 3), 1), ((2, 3, 3, 3), (2, 3, 3, 3), 1), ((2, 3, 1, 1),) * 2 + (3,)],
)
def test_channels_last_arguments_are_bound_in_their_memory_order(shape, in_payload, axis):
    graph, m = Graph(), pte.Program().method()
    graph.node("Softmax", graph.input(in_payload), graph.output(in_payload))
    x = m.input(F32, shape, dim_order=pte.CHANNELS_LAST)
    y = m.like(x, dim_order=pte.CHANNELS_LAST)
    graph.add_to(m, [x, y])
    m.output(y)
    want = softmax(floats(*shape).swapaxes(axis, 3)).swapaxes(axis, 3)
    assert_close(start(m.program).run(floats(*shape)), [want])


# ---- Datatypes ----


def test_fp16_is_computed_in_float32():
    graph, big = Graph(), np.array([2048, 60000], np.float16)
    x, y = graph.input((2,), Datatype.FP16), graph.output((2,), Datatype.FP16)
    total, constant = graph.value((2,), Datatype.FP16), graph.constant(big, Datatype.FP16)
    graph.node("Add", x, constant, total)
    graph.node("Subtract", total, constant, y)
    (got,) = run(graph, np.array([1, 8000], np.float16))
    assert (got.dtype, got.tolist()) == (np.float16, [1, 8000])


def test_bf16_weights():
    graph, w = Graph(), integers(-64, 64, 5, 4) / F32(16)
    x, y = graph.input((3, 4)), graph.output((3, 5))
    graph.node("FullyConnected", x, graph.constant(pte.to_bfloat16(w), Datatype.BF16), NO_VALUE, y)
    assert_close(run(graph, floats(3, 4)), [floats(3, 4) @ w.T])


@pytest.mark.parametrize(("datatype", "zero"), [(Datatype.QINT8, -3), (Datatype.QUINT8, 130)])
def test_convert_quantizes_and_dequantizes(datatype, zero):
    graph, low = Graph(), -128 if zero < 0 else 0
    x, q = graph.input(IMAGE.shape), graph.output(IMAGE.shape, datatype, per_tensor(1 / 64, zero))
    graph.node("Convert", x, q)
    graph.node("Convert", q, graph.output(IMAGE.shape))
    want = quantize(IMAGE, 1 / 64, zero, low, low + 255)
    assert_close(run(graph, IMAGE), [want, (want - zero) / 64])


@pytest.mark.parametrize("scale", [0.5, 2.0])
def test_moving_quantized_elements_requantizes_them_if_it_has_to(scale):
    graph, q = Graph(), integers(-128, 127, 3, 4) & ~3
    x = graph.input((3, 4), Datatype.QINT8, per_tensor(0.5, 4))
    y = graph.output((4, 3), Datatype.QINT8, per_tensor(scale, 4))
    graph.node("StaticTranspose", 2, [1, 0], x, y)
    assert_close(run(graph, q), [quantize((q.T - 4.0) / 2, scale, 4)])


@pytest.mark.parametrize("layout", [Layout.APPENDED, Layout.NAMED])
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("depthwise", [False, True])
def test_static_int8_convolution(layout, per_channel, depthwise):
    graph, groups = Graph(layout), 4 if depthwise else 1
    q, w = integers(-128, 127, *IMAGE.shape), integers(-127, 127, 8, 3, 2, 4 // groups)
    bias = integers(-3000, 3000, 8, dtype=np.int32)
    scales = np.linspace(0.01, 0.02, 8, dtype=F32) if per_channel else F32(0.01)
    real = convolve(padded(q - 5.0, 0), w, (2, 1), (1, 2), groups) + bias
    want = quantize((real * 0.02 * scales).clip(0), 0.1, -100)

    def constant(array, datatypes, scale, axis):
        quantization = graph.per_channel(scale, axis) if per_channel else per_tensor(scale)
        return graph.constant(array, datatypes[per_channel], quantization)

    x = graph.input(q.shape, Datatype.QINT8, per_tensor(0.02, 5))
    y = graph.output(want.shape, Datatype.QINT8, per_tensor(0.1, -100))
    axis = 3 if depthwise else 0
    weights = constant(w.swapaxes(0, axis), [Datatype.QINT8, Datatype.QCINT8], scales, axis)
    biases = constant(bias, [Datatype.QINT32, Datatype.QCINT32], scales * F32(0.02), 0)
    fields = [*CONV, 4 // groups, 8 // groups, groups, 0, 0, x, weights, biases, y]
    graph.node("DepthwiseConv2d" if depthwise else "Conv2d", *fields, clamp=(0.0, np.inf))
    (got,) = run(graph, q)
    assert abs(got - want).max() <= 1
    assert (got == want).mean() > 0.99


def quantized_weights(graph, datatype, depth):
    """A constant of 6 rows, and the numbers that it stands for."""
    limit, groups = 128 if datatype == Datatype.QCINT8 else 8, depth // 32
    w = integers(-limit, limit - 1, 6, depth)
    if datatype == Datatype.QBINT4:
        scales = integers(1, 100, 6, groups) / F32(512)
        return graph.constant(w, datatype, graph.per_group(scales, 32)), w * scales.repeat(32, 1)
    scales = integers(1, 100, 6) / F32(64 * limit)
    return graph.constant(w, datatype, graph.per_channel(scales)), w * scales[:, None]


@pytest.mark.parametrize("layout", [Layout.APPENDED, Layout.NAMED])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("datatype", "depth"),
    [(Datatype.QCINT8, 33), (Datatype.QCINT4, 34), (Datatype.QCINT4, 33), (Datatype.QBINT4, 96)],
)
def test_quantized_weights_with_float_or_dynamic_int8_activations(layout, dynamic, datatype, depth):
    graph, rows = Graph(layout), floats(2, 3, depth)
    x, y = graph.input(rows.shape), graph.output((2, 3, 6))
    if dynamic:
        graph.node("Convert", x, x := graph.value(rows.shape, Datatype.QDINT8, per_token()))
    weights, real = quantized_weights(graph, datatype, depth)
    graph.node("FullyConnected", x, weights, graph.constant(BIAS), y)
    want = (round_trip(rows, 2) if dynamic else rows) @ real.T + BIAS
    assert_close(run(graph, rows), [want], 1e-4)


def test_group_scales_in_the_deprecated_bf16_field():
    graph, w, scales = Graph(), integers(-8, 7, 6, 64), integers(1, 100, 6, 2) / F32(512)
    halves = vector(u16, pte.to_bfloat16(scales).view(np.uint16))
    quantization = xnnpack.Quantization(4, Table(None, i32(0), i32(32), halves))
    x, y = graph.input((3, 64)), graph.output((3, 6))
    graph.node("FullyConnected", x, graph.constant(w, Datatype.QBINT4, quantization), NO_VALUE, y)
    assert_close(run(graph, floats(3, 64)), [floats(3, 64) @ (w * scales.repeat(32, 1)).T], 1e-4)


def test_a_dynamically_quantized_convolution_has_a_scale_for_each_image():
    graph, w, scales = Graph(), integers(-127, 127, 6, 3, 2, 4), np.full(6, 0.01, F32)
    want = convolve(padded(round_trip(IMAGE, (1, 2, 3)), 0), w * 0.01, (2, 1), (1, 2))
    x, y = graph.input(IMAGE.shape), graph.output(want.shape)
    q = graph.value(IMAGE.shape, Datatype.QDINT8, per_token(3))
    weights = graph.constant(w, Datatype.QCINT8, graph.per_channel(scales))
    graph.node("Convert", x, q)
    graph.node("Conv2d", *CONV, 4, 6, 1, 0, 0, q, weights, NO_VALUE, y)
    assert_close(run(graph, IMAGE), [want], 1e-4)


def test_the_first_form_of_dynamic_quantization_has_one_scale_for_an_input():
    graph, rows = Graph(Layout.BARE), floats(3, 32)
    x, y = graph.input(rows.shape, quantize_to=Datatype.QINT8), graph.output((3, 6))
    weights, real = quantized_weights(graph, Datatype.QCINT8, 32)
    graph.node("FullyConnected", x, weights, NO_VALUE, y)
    assert_close(run(graph, rows), [round_trip(rows, (0, 1)) @ real.T], 1e-4)


# ---- Bad payloads ----

FAULTS = {
    "node 0 (Abs): value 9 is not in the payload": lambda g, x, y: g.node("Abs", 9, y),
    "used before it is computed": lambda g, x, y: g.node("Abs", y, y),
    "constant 9 is out of range": lambda g, x, y: g.node("Abs", g.value((1,), constant=9), y),
    "uses argument 9": lambda g, x, y: g.node("Abs", g.value((1,), argument=9, flags=1), y),
    "unknown datatype": lambda g, x, y: g.value((1,), 99),
    "for rank 3": lambda g, x, y: g.node("StaticTranspose", 3, [0, 1, 2], x, y),
    "wanted rank 4": lambda g, x, y: g.node("MaxPooling2d", *CONV, x, y),
    "groups of 3": lambda g, x, y: g.node(
        "Abs", g.constant(integers(0, 1, 3, 4), Datatype.QBINT4, g.per_group(floats(3, 1), 3)), y
    ),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_payload_that_contradicts_itself(words):
    graph = Graph()
    FAULTS[words](graph, graph.input((3, 4)), graph.output((3, 4)))
    message = refusal(graph.program())
    assert words in message
    assert "instruction 0 (XnnpackBackend)" in message


@pytest.mark.parametrize("layout", Layout)
def test_a_payload_that_is_cut_short_or_is_something_else(layout):
    program = linear(layout).program()
    program.segments[0] = program.segments[0][:-40]
    assert "cut short" in refusal(program)
    program.segments[0] = b"something else"
    assert "not an XNNPACK graph" in refusal(program)
