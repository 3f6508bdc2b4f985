"""What a .pte method can hold: scalars, dynamic shapes, views, branches, loops and custom calls."""

import numpy as np
import pytest

import pteron
from writers import pte
from writers.pte import BOUNDED, CHANNELS_LAST, Program
from writers.running import assert_close, floats, refusal, start

F32 = np.float32
X = floats(2, 3)


@pytest.fixture
def m():
    return Program().method()


def run(m, *inputs):
    return start(m.program).run(*inputs)


def neg(m, x, **fields):
    return m.call("aten::neg.out", x, out=m.like(x, **fields))


def add(m, x, y):
    return m.call("aten::add.out", x, y, 1, out=m.like(x))


def row(m, x, index):
    out = m.tensor(x.dtype, x.shape[1:], dynamism=x.dynamism)
    return m.call("aten::select_copy.int_out", x, 0, index, out=out)


# ---- Inputs and outputs ----


def test_a_constant_method_returns_literals_and_tensors(m):
    m.output(2**60 + 1, 0.1, True, "naïve", None, m.constant(X))
    *literals, tensor = run(m)
    assert literals == [2**60 + 1, 0.1, True, "naïve", None]
    assert [type(x) for x in literals[:3]] == [int, float, bool]
    assert_close(tensor, X)


def test_scalar_inputs_that_the_program_uses_are_followed(m):
    x = m.input(F32, X.shape)
    count, scale, flag = m.scalar_input(3), m.scalar_input(0.5), m.scalar_input(True)
    m.output(m.call("aten::mul.Scalar_out", x, scale, out=m.like(x)))
    m.output(m.prim("executorch_prim::add.Scalar", count, 1), flag)
    scaled, *scalars = run(m, X, 41, 4.0, False)
    assert_close(scaled, 4 * X)
    assert scalars == [42, False]


@pytest.mark.parametrize(
    ("traced", "other"), [(3, 4), (True, False), (0.5, 0.25), ("mean", "mode"), (float("inf"), 0.0)]
)
def test_a_scalar_input_that_the_exporter_made_constant_must_keep_its_value(m, traced, other):
    m.output(neg(m, m.input(F32, X.shape)))
    m.scalar_input(traced)
    session = start(m.program)
    with pytest.raises(pteron.Error, match=r"exporter made.*constant") as caught:
        session.run(X, other)
    assert "input1" in str(caught.value)
    assert_close(session.run(X, traced), [-X])


def test_a_none_input_that_the_program_uses_is_a_symbolic_integer(m):
    count = m.scalar_input(None)
    m.output(m.prim("executorch_prim::add.Scalar", count, 1), count)
    assert run(m, 4) == [5, 4]


def test_a_none_input_holds_its_place(m):
    m.scalar_input(None)
    m.output(neg(m, m.input(F32, X.shape)))
    assert_close(run(m, None, X), [-X])


def test_unplanned_inputs_and_outputs(m):
    x = m.input(F32, X.shape, arena=None)
    m.output(neg(m, x, arena=None))
    m.free(x)
    assert_close(run(m, X), [-X])


def test_a_mutated_input_is_returned_and_the_callers_array_is_left_alone(m):
    x = m.input(F32, X.shape)
    m.copy_(x, neg(m, x))
    m.output(x)
    given = X.copy()
    assert_close(run(m, given), [-X])
    assert_close(given, X)


def test_halves_are_computed_wide_and_returned_narrow(m):
    x, big = m.input(np.float16, (2,)), m.constant(np.array([2048, 60000], np.float16))
    m.output(m.call("aten::sub.out", add(m, x, big), big, 1, out=m.like(x)))
    (y,) = run(m, np.array([1, 8000], np.float16))
    assert (y.dtype, y.tolist()) == (np.float16, [1, 8000])


def test_complex_inputs_constants_and_outputs(m):
    z = (X + 1j * floats(2, 3, seed=1)).astype(np.complex64)
    x = m.input(np.complex64, z.shape, dim_order=(1, 0))
    m.output(add(m, x, m.constant(2 * z, (1, 0))))
    assert_close(run(m, z), [3 * z])


def test_several_results_come_one_by_one_or_as_a_list(m):
    x = m.input(F32, X.shape)
    values, indices = m.tensor(F32, (2,)), m.tensor(np.int64, (2,))
    m.kernel("aten::max.dim_max", x, 1, False, values, indices, [values, indices])
    rows = [m.tensor(F32, (3,)), m.tensor(F32, (3,))]
    m.kernel("aten::unbind_copy.int_out", x, 0, rows, rows)
    m.output(values, indices, *rows)
    for got, want in zip(run(m, X), [X.max(1), X.argmax(1), *X], strict=True):
        assert_close(got, want)


# ---- Dynamic shapes ----


def test_bounded_extents_vary_and_those_that_weights_fix_do_not(m):
    w = floats(3, 4)
    x = m.input(F32, (8, 3), dynamism=BOUNDED)
    m.output(m.call("aten::mm.out", x, m.constant(w), out=m.tensor(F32, (8, 4), dynamism=BOUNDED)))
    session = start(m.program)
    for rows in [8, 1, 0, 5]:
        assert_close(session.run(floats(rows, 3)), [floats(rows, 3) @ w])
    for shape in [(9, 3), (4, 2)]:
        with pytest.raises(pteron.Error, match="input0"):
            session.run(floats(*shape))


def test_an_unbounded_extent_may_exceed_the_declared_one(m):
    m.output(neg(m, m.input(F32, (2,), dynamism=pte.UNBOUNDED)))
    assert_close(run(m, floats(50)), [-floats(50)])


def test_a_view_with_a_size_that_is_computed(m):
    x = m.input(F32, (8, 6), dynamism=BOUNDED)
    twice = m.prim("executorch_prim::mul.Scalar", m.prim("aten::sym_size.int", x, 0), 2)
    view = m.tensor(F32, (16, 3), arena=None, dynamism=BOUNDED)
    m.kernel("executorch_prim::et_view.default", x, [twice, -1], view)
    m.output(neg(m, view), twice)
    y, rows = run(m, floats(3, 6))
    assert_close(y, -floats(3, 6).reshape(6, 3))
    assert rows == 6


def test_a_shape_that_depends_on_data(m):
    x = m.input(F32, X.shape)
    m.output(m.call("aten::nonzero.out", x, out=m.tensor(np.int64, (6, 2), dynamism=BOUNDED)))
    session = start(m.program)
    for sparse in [X * (X > 0), 0 * X, X]:
        assert_close(session.run(sparse), [np.argwhere(sparse)])


# ---- Views with no instruction ----


def test_a_view_is_of_the_last_tensor_written_at_its_address(m):
    x = m.input(F32, X.shape)
    first = neg(m, x)
    m.output(neg(m, m.view(first, (6,))))
    reuse = m.call("aten::exp.out", x, out=m.like(x, offset=first.offset))
    m.output(neg(m, m.view(reuse, (3, 2))))
    flat, reshaped = run(m, X)
    assert_close(flat, X.reshape(6))
    assert_close(reshaped, -np.exp(X).reshape(3, 2))


def test_a_view_inside_a_base_that_overwrote_a_tensor_at_the_views_own_address(m):
    x = m.input(F32, (4, 4))
    base = m.like(x)
    m.call("aten::select_copy.int_out", x, 0, 0, out=m.view(base, (4,), skip=8))
    m.call("aten::neg.out", x, out=base)
    m.output(neg(m, m.view(base, (4,), skip=8)))
    assert_close(run(m, floats(4, 4)), [floats(4, 4)[2]])


def test_equal_offsets_in_other_arenas_and_past_four_gigabytes_do_not_alias(m):
    x = m.input(F32, X.shape)
    neg(m, x, arena=3, offset=0)
    neg(m, x, offset=2**32)
    m.output(neg(m, m.view(x, (6,))))
    assert_close(run(m, X), [-X.reshape(6)])


def test_views_of_a_channels_last_base(m):
    image = floats(2, 3, 4, 5)
    x = m.input(F32, image.shape, dim_order=CHANNELS_LAST)
    m.output(m.view(x, (2, 3, 20)), m.view(x, (1, 3, 2, 5), skip=90, dim_order=CHANNELS_LAST))
    reshaped, part = run(m, image)
    assert_close(reshaped, image.reshape(2, 3, 20))
    assert_close(part, image[1:, :, 2:])


@pytest.mark.parametrize("explicit", [False, True])
def test_a_change_through_a_view_shows_in_its_base_and_in_other_views(m, explicit):
    x = m.input(F32, X.shape)
    flat, other = m.view(x, (6,)), m.view(x, (3, 2))
    if explicit:
        m.kernel("executorch_prim::et_view.default", x, [6], flat)
        m.kernel("executorch_prim::et_view.default", flat, [3, 2], other)
    m.kernel("aten::relu_", flat, flat)
    m.output(x, other)
    base, seen = run(m, X)
    assert_close(base, X.clip(0))
    assert_close(seen, X.clip(0).reshape(3, 2))


def test_a_change_to_part_of_a_base(m):
    x = m.input(F32, X.shape)
    part = m.view(x, (2,), skip=3)
    m.kernel("aten::neg_", part, part)
    m.output(x)
    assert_close(run(m, X), [X * [[1, 1, 1], [-1, -1, 1]]])


def test_an_in_place_operator_that_returns_a_slot_of_its_own(m):
    x = m.input(F32, X.shape)
    returned = m.like(x)
    m.kernel("aten::copy_", x, neg(m, x), False, returned)
    m.output(x, returned)
    assert_close(run(m, X), [-X, -X])


# ---- Branches ----


def test_a_tensor_is_true_only_if_all_its_elements_are(m):
    truth, x = m.input(bool, (2,)), m.input(F32, X.shape)
    result = m.like(x)
    with m.when(truth):
        m.move(neg(m, x), result)
    with m.otherwise():
        m.move(x, result)
    m.output(neg(m, m.view(result, (6,))))
    session = start(m.program)
    for elements, sign in [([1, 1], 1), ([1, 0], -1), ([0, 1], -1)]:
        assert_close(session.run(np.array(elements, bool), X), [sign * X.reshape(6)])


def test_nested_branches_on_a_scalar_and_an_extent_yield_other_shapes_and_numbers(m):
    flag, x = m.scalar_input(True), m.input(F32, (4, 3), dynamism=BOUNDED)
    result, which = m.like(x), m.value(0)
    with m.when(flag):
        with m.when(m.prim("executorch_prim::gt.Scalar", m.prim("aten::sym_size.int", x, 0), 2)):
            m.move(m.constant(X), result)
            m.move(m.value(1), which)
        with m.otherwise():
            m.call("aten::neg.out", x, out=result)
            m.move(m.value(2), which)
    with m.otherwise():
        m.move(x, result)
        m.move(m.value(3), which)
    m.output(result, which)
    session = start(m.program)
    long, short = floats(4, 3), floats(1, 3)
    for inputs, want, side in [((True, long), X, 1), ((True, short), -short, 2)]:
        got, taken = session.run(*inputs)
        assert_close(got, want)
        assert taken == side
    assert session.run(False, long)[1] == 3


@pytest.mark.parametrize("truth", [False, True])
def test_a_branch_on_a_literal(m, truth):
    x = m.input(F32, X.shape)
    result = m.like(x)
    with m.when(truth):
        m.move(neg(m, x), result)
    with m.otherwise():
        m.move(x, result)
    m.output(result)
    assert_close(run(m, X), [-X if truth else X])


def test_a_branch_with_one_side_keeps_the_old_value_otherwise(m):
    flag, x = m.scalar_input(True), m.input(F32, X.shape)
    with m.when(flag):
        m.kernel("aten::neg_", x, x)
    m.output(x)
    assert_close(run(m, True, X), [-X])
    assert_close(run(m, False, X), [X])


def test_a_value_does_not_leave_the_one_side_that_writes_it(m):
    flag, x = m.scalar_input(True), m.input(F32, X.shape)
    with m.when(flag):
        m.output(neg(m, x))
    assert "outside the branch" in refusal(m.program)


def test_branches_nested_too_deep(m):
    for _ in range(40):
        m.jump_false(True, 40)
    assert "nested" in refusal(m.program)


# ---- Loops ----


def scan(m, initial, rows):
    """Running sums, as the exporter writes a scan: returns the last, and all of them stacked."""
    carry, stack = m.like(initial), m.tensor(F32, rows.shape, dynamism=BOUNDED)
    m.copy_(carry, initial)
    with m.loop(rows) as index:
        total = add(m, carry, row(m, rows, index))
        m.copy_(carry, total)
        m.kernel("executorch_prim::et_copy_index.tensor", stack, total, index)
    return carry, stack


@pytest.mark.parametrize("length", [1, 3, 40])
def test_a_scan_whether_it_is_unrolled_or_not(m, length):
    m.output(*scan(m, m.input(F32, (3,)), m.input(F32, (length, 3))))
    session, rows = start(m.program), floats(length, 3)
    for initial in X:
        last, sums = session.run(initial, rows)
        assert_close(sums, initial + rows.cumsum(0))
        assert_close(last, sums[-1])
    assert session.state() == []


def test_a_scan_over_dynamic_extents(m):
    m.output(*scan(m, m.input(F32, (5,), dynamism=BOUNDED), m.input(F32, (9, 5), dynamism=BOUNDED)))
    session = start(m.program)
    for length, width in [(9, 5), (1, 2), (4, 3)]:
        rows = floats(length, width)
        assert_close(session.run(floats(width), rows)[1], floats(width) + rows.cumsum(0))


@pytest.mark.parametrize("lengths", [(2, 3), (12, 3), (3, 12), (12, 12)])
def test_a_scan_and_a_branch_inside_a_map(m, lengths):
    blocks, flags = floats(*lengths, 3), floats(lengths[0]) > 0
    initial, x, truths = m.input(F32, (3,)), m.input(F32, blocks.shape), m.input(bool, flags.shape)
    stack = m.tensor(F32, blocks.shape, dynamism=BOUNDED)
    with m.loop(x) as index:
        block = row(m, x, index)
        result = m.like(block)
        with m.when(row(m, truths, index)):
            m.move(scan(m, initial, block)[1], result)
        with m.otherwise():
            m.move(block, result)
        m.kernel("executorch_prim::et_copy_index.tensor", stack, result, index)
    m.output(stack)
    want = np.where(flags[:, None, None], X[0] + blocks.cumsum(1), blocks)
    assert_close(run(m, X[0], blocks, flags), [want])


def test_a_view_that_the_exporter_lost_in_a_loop_is_not_taken_for_zeros(m):
    with m.loop(m.input(F32, X.shape)):
        neg(m, m.tensor(F32, (3,)))
    assert "remove_view_copy=False" in refusal(m.program)


def test_nested_loops_cannot_make_importing_take_for_ever(m):
    x = m.input(F32, (2,))

    def nest(depth):
        with m.loop(x):
            if depth:
                nest(depth - 1)

    nest(30)
    assert "expands" in refusal(m.program)


# ---- Custom operators ----


def test_a_custom_operator_gets_every_kind_of_argument_in_the_files_dtypes(m):
    half, seen = X.astype(np.float16), []

    def function(*arguments):
        seen.extend(arguments)
        return arguments[0] * 2, np.arange(3)

    x = m.input(np.float16, X.shape)
    results = [m.like(x), m.tensor(np.int64, (5,), dynamism=BOUNDED)]
    others = [7, 0.5, True, [1, 2], [0.25], [True], [], "ab", None, [m.constant(X), x]]
    m.kernel("acme::many.out", x, *others, *results, results)
    m.output(neg(m, results[0]), results[1])
    doubled, counted = start(m.program, custom_ops={"acme::many": function}).run(half)

    assert_close(doubled, -2 * half)
    assert_close(counted, [0, 1, 2])
    want = [half, 7, 0.5, True, [1, 2], [0.25], [True], np.zeros(0, np.int64)]
    want += [np.frombuffer(b"ab", np.uint8), np.zeros(0, np.uint8), X, half]
    for got, array in zip(seen, map(np.asarray, want), strict=True):
        np.testing.assert_array_equal(got, array, strict=True)


def test_a_custom_operator_does_not_replace_one_that_pteron_has(m):
    m.output(neg(m, m.input(F32, X.shape)))
    assert_close(start(m.program, custom_ops={"aten::neg": np.abs}).run(X), [-X])


def test_a_custom_operators_failure_names_its_instruction(m):
    def function(_):
        raise ValueError("no good")

    x = m.input(F32, X.shape)
    m.output(m.call("acme::fail.out", x, out=m.like(x)))
    with pytest.raises(pteron.Error, match=r"acme::fail\.out.*no good"):
        start(m.program, custom_ops={"acme::fail.out": function}).run(X)
