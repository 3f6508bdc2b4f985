"""ATen's rules where they are easy to get wrong, the scalar and random operators, and errors."""

import math
import operator

import numpy as np
import pytest

import pteron
from operators.aten import names
from writers.aten import one_call
from writers.pte import BOUNDED, Program

f16, f32, f64 = np.float16, np.float32, np.float64
i8, u8, i32, i64 = np.int8, np.uint8, np.int32, np.int64


@pytest.fixture(params=["reference", "cpu"])
def start(request, tmp_path):
    """Makes a session for a program."""
    paths = (tmp_path / f"{number}.pte" for number in range(1000))
    return lambda program: pteron.load(program.save(next(paths))).session(request.param, threads=1)


@pytest.fixture
def check(start):
    """Asserts that a call gives `wanted`."""

    def run(name, *arguments, wanted, form="static"):
        program, inputs = one_call(name, arguments, [wanted], form)
        (found,) = start(program).run(*inputs)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(found, wanted, strict=True)

    return run


def array(dtype, *items):
    return np.array(items, dtype)


@pytest.mark.parametrize(
    ("a", "b", "wanted"),
    [
        (array(u8, 200), array(i8, -56), False),  # Both become int16.
        (array(u8, 200), np.array(-56, i64), True),  # Rank 0 does not widen a tensor with axes,
        (array(i32, 2), np.array(2.5, f64), False),  # unless its category is higher.
        (array(i64, 2**24 + 1), array(f32, 2**24), True),
        (array(i64, 2**60 + 1), 2**60, False),
        (array(f16, 0.1), 0.1, True),
        (array(f16, 0.1), array(f32, 0.1), False),
        (array(bool, True), 2, False),
    ],
)
def test_promotion(check, a, b, wanted):
    check("aten::eq.out", a, b, wanted=array(bool, wanted))


def test_only_a_cast_rounds_to_a_half(start):
    program = Program()
    m = program.method()
    x, wide = m.input(f32, (1,)), m.tensor(f32, (1,))
    half = m.call("aten::_to_copy.out", x, False, None, out=m.tensor(f16, (1,)))
    larger = m.call("aten::add.Scalar_out", half, 0.25, 1, out=m.like(half))
    m.output(m.call("aten::_to_copy.out", larger, False, None, out=wide))
    assert start(program).run(array(f32, 2048.5))[0] == 2048.25


def test_division_rounds_as_asked(check):
    a, b = array(i64, 7, -7, 2**62 + 1), array(i64, -2, 2, 1)
    check("aten::div.out_mode", a, b, "trunc", wanted=array(i64, -3, -3, 2**62 + 1))
    check("aten::div.out_mode", a, b, "floor", wanted=a // b)
    check("aten::div.out_mode", a, b, None, wanted=(a / b).astype(f32))


def test_logarithms_of_powers_are_whole(start):
    for name, base, count in ("log2", 2, 100), ("log10", 10, 11):
        powers = (base ** np.arange(count, dtype=f64)).astype(f32)
        program, inputs = one_call(f"aten::{name}.out", [powers], [powers])
        np.testing.assert_array_equal(start(program).run(*inputs)[0], np.arange(count))


def test_a_view_has_the_row_of_its_copy(check):
    x = np.arange(6, dtype=f32).reshape(2, 3)
    check("aten::permute.out", x, [1, 0], wanted=x.T)


@pytest.mark.parametrize("bounds", [(1, None), (-2, None), (None, -1), (2, 5), (-9, 9)])
def test_a_slice_follows_an_open_extent(start, bounds):
    program = Program()
    m = program.method()
    x = m.input(f32, (8,), dynamism=BOUNDED)
    m.output(m.call("aten::slice_copy.Tensor_out", x, 0, *bounds, 2, out=m.like(x)))
    session = start(program)
    for length in 8, 1, 3:
        values = np.arange(length, dtype=f32)
        np.testing.assert_array_equal(session.run(values)[0], values[slice(*bounds, 2)])


def test_a_window_that_data_moves_is_checked(start):
    program = Program()
    m = program.method()
    first = m.prim("aten::_local_scalar_dense", m.input(i64, ()))
    end = m.prim("executorch_prim::add.Scalar", first, 2)
    table = m.constant(np.arange(5, dtype=f32))
    m.output(
        m.call("aten::slice_copy.Tensor_out", table, 0, first, end, 1, out=m.tensor(f32, (2,)))
    )
    session = start(program)
    with pytest.raises(pteron.Error, match="is 4"):
        session.run(np.array(4))
    np.testing.assert_array_equal(session.run(np.array(3))[0], [3, 4])


@pytest.mark.parametrize(
    "name", ["aten::empty.out", "aten::empty_strided.out", "dim_order_ops::_empty_dim_order.out"]
)
def test_empty_is_zeros(check, name):
    check(name, [2, 3], wanted=np.zeros((2, 3), i32))


def test_quantized_attention_follows_its_position(start):
    program = Program()
    m = program.method()
    position = m.prim("aten::_local_scalar_dense", m.input(i64, ()))
    values = (np.arange(600) % 100).astype(i8).reshape(1, -1, 1, 1)
    qkv = [np.zeros((1, 1, 1, 1), i8), values, values]
    qparams = [m.constant(p) for x in qkv for p in (np.zeros_like(x), np.ones_like(x, f32))]
    arguments = *map(m.constant, qkv), position, None, 0.0, True, None, *qparams, False
    m.output(
        m.call("llama::custom_quantized_sdpa.out", *arguments, out=m.tensor(f32, (1, 1, 1, 1)))
    )
    session = start(program)
    for at in 0, 255, 256, 599, 3:
        assert session.run(np.array(at))[0].item() == pytest.approx(
            values[0, : at + 1].mean(), 1e-5
        )
    for at in -1, 600:
        with pytest.raises(pteron.Error, match=f"position in the cache is {at}"):
            session.run(np.array(at))


def test_quantized_add(check):
    a, b = array(u8, 0, 10, 255), array(u8, 8, 20, 255)
    arguments = a, 0.5, 2, 0, 255, b, 0.25, 4, 0, 255, 0.5, 1, 0, 200
    check("quantized_decomposed::add.out", *arguments, wanted=array(u8, 1, 17, 200))


@pytest.mark.parametrize("form", ["static", "constant"])
def test_products_with_int8_weights(check, form):
    random = np.random.default_rng(0)
    x, w = random.integers(-9, 9, (2, 6)).astype(f32), random.integers(-128, 128, (6, 6), dtype=i8)
    scales = 2 ** random.integers(-3, 3, (6, 2)).astype(f32)
    wanted = x @ (w * scales[:, :1])
    check("quantized_decomposed::mixed_mm.out", x, w, scales[:, 0], None, wanted=wanted, form=form)
    wanted = x @ (w * scales.repeat(3, axis=1)).T
    check("quantized_decomposed::mixed_linear.out", x, w, scales, None, wanted=wanted, form=form)


BINARY = {
    **{
        name: getattr(operator, name)
        for name in ["add", "sub", "mul", "truediv", "floordiv", "mod"]
    },
    **{name: getattr(operator, name) for name in ["eq", "lt", "le", "gt", "ge"]},
    "sym_max": max,
    "sym_min": min,
    "sym_ite": lambda a, b: a if a > b else b,
}
UNARY = {
    "neg": operator.neg,
    "ceil": math.ceil,
    "round": round,
    "trunc": math.trunc,
    "sym_int": int,
    "sym_float": float,
    "sym_not": operator.not_,
}


def test_every_scalar_operator_is_tested():
    tested = {f"executorch_prim::{name}" for name in BINARY | UNARY}
    assert tested == {name for name in names() if name.startswith("executorch_prim::")}


@pytest.mark.parametrize("dtype", [i64, f64])
@pytest.mark.parametrize("name", BINARY | UNARY)
def test_scalar_operators_follow_python(start, name, dtype):
    program = Program()
    m = program.method()
    count = 1 if name in UNARY else 2
    numbers = [m.prim("aten::_local_scalar_dense", m.input(dtype, ())) for _ in range(count)]
    if name == "sym_ite":
        numbers.insert(0, m.prim("executorch_prim::gt.Scalar", *numbers))
    result = m.prim(f"executorch_prim::{name}.Scalar", *numbers)
    m.output(m.call("aten::scalar_tensor.out", result, out=m.tensor(f64, ())))
    session = start(program)
    for pair in (7, 2), (-7, 2), (2.5, -2.5), (-3.5, -3.5), (0, 3), (0.5, 1):
        inputs = [np.array(number).astype(dtype) for number in pair[:count]]
        assert session.run(*inputs)[0] == (BINARY | UNARY)[name](*(x.item() for x in inputs))


@pytest.mark.parametrize(("suffix", "low"), [("", -2), ("_for_size", None)])
def test_constraints_are_checked(start, suffix, low):
    program = Program()
    m = program.method()
    x = m.input(i64, ())
    m.prim(f"aten::sym_constrain_range{suffix}", m.prim("aten::_local_scalar_dense", x), low, 5)
    m.output(x)
    session = start(program)
    assert session.run(np.array(5)) == [5]
    with pytest.raises(pteron.Error, match=f"is -3, wanted {low or 0} to 5"):
        session.run(np.array(-3))


def test_sizes_and_fractions_of_them(start):
    program = Program()
    m = program.method()
    x = m.input(f32, (9, 4), dynamism=BOUNDED)
    rows = m.prim("aten::sym_size.int", x, 0)
    stretched = m.prim(
        "executorch_prim::mul.Scalar", m.prim("executorch_prim::sym_float.Scalar", rows), 1.5
    )
    numbers = [
        m.prim("aten::sym_numel", x),
        m.prim("aten::sym_stride.int", x, 0),
        m.prim("aten::sym_storage_offset", x),
        m.prim("aten::sym_is_contiguous", x, 0),
        m.prim("executorch_prim::ceil.Scalar", m.prim("executorch_prim::truediv.Scalar", rows, 3)),
        m.prim("executorch_prim::trunc.Scalar", stretched),
    ]
    m.output(*(m.call("aten::scalar_tensor.out", n, out=m.tensor(i64, ())) for n in numbers))
    assert start(program).run(np.zeros((7, 2), f32)) == [14, 2, 0, 1, 3, 10]


@pytest.mark.parametrize(
    ("name", "mean", "deviation"), [("rand", 0.5, math.sqrt(1 / 12)), ("randn", 0, 1)]
)
def test_random_numbers(start, name, mean, deviation):
    count = 20_000
    session = start(one_call(f"aten::{name}.out", [[count]], [np.empty(count, f32)])[0])
    (first,), (second,) = session.run(), session.run()
    assert first.mean() == pytest.approx(mean, abs=0.03 * deviation)
    assert first.std() == pytest.approx(deviation, rel=0.03)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.03
    session.reset()
    np.testing.assert_array_equal(session.run()[0], first)


def test_random_permutation(start):
    (order,) = start(one_call("aten::randperm.out", [50], [np.empty(50, i64)])[0]).run()
    assert sorted(order) == list(range(50)) != list(order)


def test_dropout_in_training(start):
    x = np.full(10_000, 3, f32)
    program, inputs = one_call("aten::native_dropout.out", [x, 0.25, True], [x, x > 0])
    y, kept = start(program).run(*inputs)
    assert kept.mean() == pytest.approx(0.75, abs=0.02)
    np.testing.assert_allclose(y, 4 * kept, rtol=1e-6)


X = np.zeros((3, 2), f32)


@pytest.mark.parametrize(
    ("name", "arguments", "shape", "message"),
    [
        ("embedding", [X, array(i64, 3)], (1, 2), "index.* is 3, wanted 0 to 2"),
        ("index_select", [X, 0, array(i64, -1)], (1, 2), "index.* is -1, wanted 0 to 2"),
        ("index", [X, [array(i64, -4)]], (1, 2), "index.* is -4, wanted -3 to 2"),
        ("index_put", [X, [array(i64, 5)], X[0], False], (3, 2), "index.* is 5, wanted -3 to 2"),
        ("scatter", [X, 1, array(i64, [2]), 1.0], (3, 2), "index.* is 2, wanted 0 to 1"),
        ("select_copy", [X, 0, 3], (2,), "index is 3, wanted -3 to 2"),
        ("index", [X, [array(bool, True)]], (1, 2), "mask's extent is 1, wanted 3"),
        ("add", [X, "one"], (3, 2), "argument 1 is a string, wanted a tensor or a number"),
        ("gelu", [X, "fast"], (3, 2), "'fast', wanted one of 'none', 'tanh'"),
        ("permute_copy", [X, [0]], (3, 2), "1 axes, wanted 2"),
        ("convolution", [X, X], (3, 2), r"float32\[3, 2\], wanted a rank from 3 to 5"),
        ("exp", [X.astype(np.complex64)], (3, 2), "not supported for complex"),
    ],
)
def test_errors_name_the_operator_and_the_fault(start, name, arguments, shape, message):
    program, inputs = one_call(f"aten::{name}.out", arguments, [np.empty(shape, f32)])
    with pytest.raises(pteron.Error, match=f"aten::{name}.*{message}"):
        start(program).run(*inputs)
