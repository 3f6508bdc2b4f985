"""The state of a .pte program: how it is found, named, shared, read, written and reset."""

import numpy as np
import pytest

import pteron
from writers import pte
from writers.pte import Program
from writers.running import assert_close, floats, start

F32 = np.float32
X, INITIAL = floats(2, 3), floats(2, 3, seed=1)


def accumulate(m, state):
    """Makes the method add its input to `state`, and return the sum."""
    total = m.call("aten::add.out", state, m.input(state.dtype, state.shape), 1, out=m.like(state))
    m.copy_(state, total)
    m.output(total)


def accumulators(*names, **fields):
    program = Program()
    for m in map(program.method, names):
        accumulate(m, m.tensor(F32, X.shape, **fields))
    return program


def names(session):
    return [info.name for info in session.state()]


@pytest.mark.parametrize(
    ("fields", "name"),
    [({}, "forward/state0"), ({"name": "sum"}, "sum"), ({"name": "sum", "arena": None}, "sum")],
    ids=["unnamed", "named", "unplanned"],
)
def test_state_is_listed_read_written_and_reset(fields, name):
    session = start(accumulators("forward", **fields))
    assert [(s.name, s.dtype, s.shape) for s in session.state()] == [(name, "float32", (2, 3))]
    assert_close(session.run(X), [X])
    assert_close(session.run(X), [2 * X])
    assert_close(session.read_state(name), 2 * X)
    session.write_state(name, INITIAL)
    assert_close(session.run(X), [INITIAL + X])
    session.reset(name)
    assert_close(session.run(X), [X])


@pytest.mark.parametrize("external", [False, True])
def test_an_initial_value_returns_on_reset(external):
    m = Program().method()
    if external:
        accumulate(m, m.tensor(F32, X.shape, name="sum", external=True))
    else:
        accumulate(m, m.state(INITIAL))
    session = start(m.program, [pte.ptd({"sum": INITIAL})])
    for _ in range(2):
        assert_close(session.run(X), [INITIAL + X])
        assert_close(session.run(X), [INITIAL + 2 * X])
        session.reset()


def test_half_state_is_kept_as_float32():
    m, initial = Program().method(), INITIAL.astype(np.float16)
    accumulate(m, m.state(initial, name="sum"))
    np.testing.assert_array_equal(
        start(m.program).read_state("sum"), initial.astype(F32), strict=True
    )


@pytest.mark.parametrize(
    ("fields", "listed"),
    [
        ({"arena": 2, "offset": 64}, ["shared@64"]),
        ({"arena": 2, "name": "sum"}, ["sum"]),
        ({"arena": None, "name": "sum"}, ["sum"]),
        ({}, ["a/state0", "b/state0"]),
        ({"name": "sum"}, ["a/sum", "b/sum"]),
    ],
    ids=["shared", "shared and named", "unplanned", "private", "private and named"],
)
def test_methods_share_only_what_the_file_shares(fields, listed):
    session = start(accumulators("a", "b", **fields))
    assert names(session) == listed
    session.run(X, method="a")
    assert_close(session.run(X, method="b"), [2 * X if len(listed) == 1 else X])


def test_second_arenas_of_different_sizes_are_not_shared():
    program = accumulators("a", "b", arena=2)
    program.methods[1].tensor(F32, (9,), arena=2)
    assert names(start(program)) == ["a/state0", "b/state0"]


def test_one_method_only_writes_what_another_only_reads():
    program = Program()
    setter, getter = program.method("set"), program.method("get")
    setter.copy_(setter.tensor(F32, X.shape, arena=2), setter.input(F32, X.shape))
    getter.output(getter.tensor(F32, X.shape, arena=2))
    session = start(program)
    assert session.run(X, method="set") == []
    assert_close(session.run(method="get"), [X])


def test_a_buffer_that_is_only_written_can_be_read_by_the_app():
    m = Program().method()
    m.copy_(m.tensor(F32, X.shape), m.input(F32, X.shape))
    session = start(m.program)
    session.run(X)
    assert_close(session.read_state("forward/state0"), X)


def test_state_that_is_first_met_through_a_view_of_a_part():
    m = Program().method()
    state = m.state(INITIAL)
    m.output(m.call("aten::neg.out", m.view(state, (3,), skip=3), out=m.tensor(F32, (3,))))
    m.copy_(m.view(state, (6,)), m.input(F32, (6,)))
    session = start(m.program)
    assert_close(session.run(X.reshape(6)), [-INITIAL[1]])
    assert_close(session.run(X.reshape(6)), [-X[1]])
    assert [info.shape for info in session.state()] == [(2, 3)]


def test_the_old_contents_can_be_returned_after_the_update():
    m = Program().method()
    state = m.state(INITIAL)
    m.output(m.call("aten::clone.out", state, None, out=m.like(state)))
    m.copy_(state, m.input(F32, X.shape))
    session = start(m.program)
    assert_close(session.run(X), [INITIAL])
    assert_close(session.run(-X), [X])


@pytest.mark.parametrize("operator", ["aten::index_put_", "llama::update_cache"])
def test_a_cache_that_an_operator_updates_in_place(operator):
    m, item = Program().method(), floats(1, 1, 2, 3)
    cache = m.tensor(F32, (1, 4, 2, 3), name="cache")
    value, position = m.input(F32, item.shape), m.input(np.int64, (1,))
    if operator == "aten::index_put_":
        m.kernel(operator, cache, [None, position], value, False, cache)
    else:
        at = m.prim("aten::_local_scalar_dense", position)
        m.call(operator + ".out", value, cache, at, out=m.tensor(F32, (1,)))
    m.output(cache)

    session, want = start(m.program), np.zeros(cache.shape, F32)
    for index in [2, 0]:
        want[:, index] = item
        assert_close(session.run(item, np.array([index])), [want])
    with pytest.raises(pteron.Error):
        session.run(item, np.array([4]))
    assert_close(session.read_state("cache"), want)


def test_state_that_changes_before_inside_and_after_a_branch():
    m = Program().method()
    state, flag = m.state(INITIAL), m.scalar_input(True)
    m.kernel("aten::add_.Scalar", state, 1, 1, state)
    with m.when(flag):
        m.kernel("aten::neg_", state, state)
    m.kernel("aten::mul_.Scalar", state, 2, state)
    m.output(state)
    session, want = start(m.program), INITIAL
    for truth in [True, False, True]:
        want = (want + 1) * (-2 if truth else 2)
        assert_close(session.run(truth), [want])


@pytest.mark.parametrize("turns", [3, 20])
def test_state_that_changes_in_a_loop(turns):
    m = Program().method()
    state = m.state(INITIAL, name="sum")
    with m.loop(m.input(F32, (turns,))) as index:
        m.kernel("aten::add_.Scalar", state, index, 1, state)
    session = start(m.program)
    session.run(floats(turns))
    assert_close(session.read_state("sum"), INITIAL + sum(range(turns)))
