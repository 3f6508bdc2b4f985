"""Payloads of ExecuTorch's MPS delegate. tests/peers has every node against PyTorch."""

import itertools

import numpy as np
import pytest

import pteron
from windows import convolve, convolve_transposed, pool_windows
from writers import pte
from writers.flat import i16, u8, u64
from writers.mps import INT4, NONE, Graph, Value, one_node
from writers.running import assert_close, floats, integers, load, refusal, start


def check(kind, graph=None, **fields):
    graph, inputs, wanted = one_node(kind, fields, graph)
    model = load(graph.program())
    for device in ["reference", "cpu"]:
        found = model.session(device=device, threads=1).run(*inputs)
        for got, want in zip(found, wanted, strict=True):
            assert got.dtype == want.dtype
            assert_close(got, want)


# ---- Pooling ----

HEIGHT, WIDTH = 8, 9

# The size, the stride, the pads as ((top, bottom), (left, right)), and the dilation.
WINDOWS = [
    ((3, 2), (2, 1), ((0, 0), (0, 0)), (1, 1)),
    ((3, 3), (2, 2), ((1, 0), (0, 1)), (1, 1)),
    ((4, 3), (3, 2), ((1, 2), (2, 1)), (1, 1)),
    ((2, 3), (2, 3), ((0, 1), (1, 2)), (3, 2)),
    ((3, 3), (3, 2), ((1, 1), (1, 1)), (2, 1)),
]
GEOMETRIES = [(*window, ceil) for window, ceil in itertools.product(WINDOWS, [False, True])]


def pool_fields(size, stride, pads, dilation, ceil):
    named = {"kernel": size, "stride": stride, "dilation": dilation}
    fields = {f"{name}_height": pair[0] for name, pair in named.items()}
    fields |= {f"{name}_width": pair[1] for name, pair in named.items()}
    sides = zip(["top", "bottom", "left", "right"], [*pads[0], *pads[1]], strict=True)
    return fields | {f"padding_{side}": pad for side, pad in sides} | {"ceil_mode": ceil}


def pooled(x, geometry, combine):
    """`combine` gets a window's elements, their flat positions, and its size with the pads."""

    def window(taps):
        inside = np.array([i * WIDTH + j for i, j in taps if 0 <= i < HEIGHT and 0 <= j < WIDTH])
        return combine(x.reshape(*x.shape[:-2], -1)[..., inside], inside, len(taps))

    rows = pool_windows((HEIGHT, WIDTH), *geometry)
    return np.stack([np.stack([window(taps) for taps in row], -1) for row in rows], -2)


def maxima(x, geometry, index_dtype=np.int64):
    values = pooled(x, geometry, lambda elements, *_: elements.max(-1))
    indices = pooled(x, geometry, lambda elements, inside, _: inside[elements.argmax(-1)])
    return {"output1": values, "output2": indices.astype(index_dtype)}


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_max_pool(geometry, index_dtype):
    x = floats(2, 3, HEIGHT, WIDTH)
    results = maxima(x, geometry, index_dtype)
    check("MaxPool2DWithIndices", input1=x, **pool_fields(*geometry), **results)


@pytest.mark.parametrize(("counts_pad", "divisor"), [(False, 0), (True, 0), (False, 5), (True, -2)])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_average_pool(geometry, counts_pad, divisor):
    def mean(elements, inside, padded):
        return elements.sum(-1) / (divisor or (padded if counts_pad else len(inside)))

    x = floats(2, 3, HEIGHT, WIDTH)
    fields = pool_fields(*geometry) | {"count_include_pad": counts_pad, "divisor_override": divisor}
    check("AvgPool2D", input1=x, **fields, output1=pooled(x, geometry, mean))


@pytest.mark.parametrize("ceil", [False, True])
def test_a_trailing_pad_times_the_stride_means_the_leading_one_in_ceil_mode(ceil):
    x, written = floats(3, HEIGHT, WIDTH), ((1, 2), (1, 3))
    meant = ((3, 4), (2, 3), ((1, 1), (1, 1)) if ceil else written, (1, 1), ceil)
    fields = pool_fields((3, 4), (2, 3), written, (1, 1), ceil)
    check("MaxPool2DWithIndices", input1=x, **fields, **maxima(x, meant))
    means = pooled(x, meant, lambda elements, _, padded: elements.sum(-1) / padded)
    check("AvgPool2D", input1=x, **fields, count_include_pad=True, output1=means)


def test_max_pool_without_indices():
    x, geometry = floats(1, 2, HEIGHT, WIDTH), GEOMETRIES[2]
    results = maxima(x, geometry) | {"output2": NONE}
    check("MaxPool2DWithIndices", input1=x, **pool_fields(*geometry), **results)


# ---- What the exporter leaves out ----


def conv_fields(stride, top, bottom, left, right, groups=1):
    pads = {"top": top, "bottom": bottom, "left": left, "right": right}
    fields = {"stride_y": stride[0], "stride_x": stride[1], "dilation_y": 1, "dilation_x": 1}
    return fields | {f"padding_{side}": pad for side, pad in pads.items()} | {"groups": groups}


def test_convolution_with_four_pads():
    x, w = floats(1, 4, 6, 7), floats(4, 4, 3, 3)
    y = convolve(np.pad(x, [(0, 0), (0, 0), (0, 2), (3, 1)]), w, (1, 2), (0, 0))
    check("Conv2D", input1=x, input2=w, input3=NONE, output=y, **conv_fields((1, 2), 0, 2, 3, 1))


@pytest.mark.parametrize(("outputs", "groups"), [(4, 1), (3, 1), (3, 2)])
def test_the_result_shows_that_a_convolution_is_transposed(outputs, groups):
    x, w = floats(1, 4, 5, 4), floats(4, outputs, 3, 2)
    y = convolve_transposed(x, w, (2, 3), (1, 0), (1, 2), groups)
    fields = conv_fields((2, 3), 1, 1, 0, 0, groups)
    check("Conv2D", input1=x, input2=w, input3=NONE, output=y, **fields)


def test_the_result_shows_where_a_slice_starts():
    x = floats(2, 7)
    check("Slice", input1=x, output=x[:, 3:], dim=-1, start=0, end=7, step=1)


def test_a_dropped_cast_is_made_again():
    x, flags = integers(100, 127, 4), np.array([True, True, False, False])
    check("Mul", input1=x, input2=x, output=x.astype(np.float32) ** 2)
    check("Add", input1=flags, input2=flags, alpha=1, output=flags * 2)
    places = np.array([2.7, 0.2], np.float32)
    check("IndexTensor", input1=x, indices=[places], output=x[[2, 0]])


def test_a_float_minus_its_own_dropped_cast_is_refused():
    graph = Graph()
    x, places = graph.input(np.float32, (4,)), graph.input(np.float32, (2,))
    graph.node("IndexTensor", input1=x, indices=[places], output=graph.like(places))
    graph.node("Sub", input1=places, input2=places, output=graph.like(places), alpha=1)
    assert "dropped the cast" in refusal(graph.program())


def test_division_with_a_result_of_integers_is_floored():
    a, b = np.array([7, -7, 7]), np.array([2, 2, -2])
    check("Div", input1=a, input2=b, output=a // b)


def test_arange_has_its_declared_count():
    check("Arange", start=0, end=2.1, step=0.7, output=np.array([0, 0.7, 1.4], np.float32))
    check("Arange", start=0, end=7, step=0.7, output=np.arange(10, dtype=np.float32) * 0.7)


def test_scatter_indices_that_were_not_clamped():
    x, part = floats(2, 5), floats(2, 2, seed=1)
    index = np.broadcast_to(np.arange(-2, 5), (2, 7)).copy()
    check("Scatter", input1=x, dim=1, idx=index, src=part, output=np.hstack([x[:, :3], part]))


# ---- Types and constants ----


@pytest.mark.parametrize(
    ("dtype", "number", "result"),
    [
        ("float32", np.float32(2.5), "float32"),
        ("float32", np.int64(-3), "float32"),
        ("float32", np.float64(2.5), "float32"),
        ("float16", np.float32(2.5), "float16"),
        ("float16", np.int64(3), "float16"),
        ("int32", np.int64(3), "int32"),
        ("int32", np.int32(3), "int32"),
        ("int32", np.float32(2.5), "float32"),
        ("int64", np.float32(2.5), "float32"),
        ("int64", np.True_, "int64"),
        ("uint8", np.int64(3), "uint8"),
    ],
)
def test_a_number_is_read_by_its_size(dtype, number, result):
    graph, x = Graph(), np.array([1, 2, 8], dtype)
    stored = graph.tensor(dtype, (1,), number.tobytes())
    check("Mul", graph, input1=x, input2=stored, output=(x * number.item()).astype(result))


def test_a_float_that_stands_for_an_integer_keeps_integers_exact():
    graph, x = Graph(), np.array([2**24, 2**24 + 1])
    stored = graph.tensor(np.float32, (1,), np.float32(2**24).tobytes())
    check("Eq", graph, input1=x, input2=stored, output=np.array([True, False]))


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("stored", [np.float32, np.float64])
def test_constants_are_not_aligned(stored, old):
    graph, x, w = Graph(old=old), floats(2, 3), floats(3, 4)
    graph.constant(np.array([True]))
    weights = graph.tensor(np.float32, w.shape, w.astype(stored).tobytes())
    check("MatMul", graph, input1=x, input2=weights, output=x @ w)


def test_an_empty_constant():
    graph, x = Graph(), floats(2, 3)
    check("Cat", graph, inputs=[graph.tensor(np.float32, (0, 3)), x], output=x)


def halved():
    """As use_fp16 writes x / 2."""
    graph = Graph()
    x, y = graph.input(np.float32, (3,)), graph.tensor(np.float32, (3,))
    graph.node("Cast", input1=x, output=x, dtype="float16")
    graph.node("Mul", input1=x, input2=graph.constant(np.full(3, 0.5, np.float16)), output=y)
    graph.node("Cast", input1=y, output=y, dtype="float32")
    graph.output(y)
    return graph


def test_use_fp16_rounds_nothing():
    x = np.array([1e6, 1.0001, -3], np.float32)
    np.testing.assert_array_equal(start(halved().program()).run(x)[0], x / 2)


def test_extents_follow_the_input():
    graph, _, _ = one_node("Neg", {"input1": floats(8, 3), "output": floats(8, 3)})
    session = start(graph.program(pte.BOUNDED))
    for x in floats(8, 3), floats(2, 3):
        np.testing.assert_array_equal(session.run(x)[0], -x)


def test_four_bit_weights():
    graph, levels, scales = Graph(), integers(-8, 7, 3, 16), floats(3, 2)
    nibbles = levels.view(np.uint8) & 15
    stored = graph.tensor(INT4, levels.shape, (nibbles[:, 1::2] << 4 | nibbles[:, ::2]).tobytes())
    fields = {"input1": stored, "scales": graph.constant(scales), "zero_points": NONE}
    check("DequantizePerChannelGroup", graph, **fields, output=levels * scales.repeat(8, 1))


# ---- Refusals ----


def set_field(table, field, value):
    table.fields[field] = value


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda g: set_field(g.nodes[1], 0, u8(91)), "MPS node type 91"),
        (lambda g: set_field(g.values[0], 0, i16(16)), "datatype 16"),
        (lambda g: g.tensor(np.float32, [1] * 9), "rank 9"),
        (lambda g: set_field(g.values[2], 5, u64(2**63)), "does not lie within"),
        (lambda g: set_field(g.values[2], 3, u64(4)), "has 4 bytes, wanted 6"),
        (lambda g: g.output(Value(99, "float32", (3,))), "value 99 is out of range"),
        (lambda g: g.output(g.like(g.inputs[0])), "used before it is computed"),
        (lambda g: g.node("Neg", input1=g.inputs[0], output=NONE), "no result"),
        (lambda g: g.node("Neg", input1=NONE, output=g.inputs[0]), "is None, wanted a tensor"),
        (lambda g: g.node("Neg", output=g.tensor(np.float32, (4,))), "declares float32[4]"),
    ],
)
def test_a_wrong_payload_is_refused(spoil, words):
    graph = halved()
    spoil(graph)
    assert words in refusal(graph.program())


def test_a_wrong_header_is_refused():
    graph = halved()
    payload = graph.to_bytes()
    assert "cut short" in refusal(graph.program(payload=payload[:-1]))
    assert "cut short" in refusal(graph.program(payload=payload[:12]))
    assert "MP00" in refusal(graph.program(payload=payload.replace(b"MP00", b"MP01")))


def test_any_node_in_the_place_of_another_is_refused_or_harmless():
    x, w = floats(1, 4, 6, 7), floats(4, 4, 3, 3)
    fields = {"input1": x, "input2": w, "input3": NONE, "output": x}
    graph, _, _ = one_node("Conv2D", fields | conv_fields((1, 1), 1, 1, 1, 1))
    refused = 0
    for tag in range(256):
        set_field(graph.nodes[0], 0, u8(tag))
        try:
            start(graph.program()).prepare()
        except pteron.Error:
            refused += 1
    assert 200 < refused < 256
