"""Buffers, bindings, cancellation, profiles and pools, from Python."""

import gc
import os
import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pteron
from command import DEMO_MODEL
from pteron import Status
from writers import coreml, formats, programs
from writers.pte import BOUNDED, Program
from writers.running import DEVICES, assert_close, fails, floats, load

A, B = floats(2, 3), floats(2, 3, seed=1)
PICTURE = floats(1, 3, 40, 40)


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def session(device):
    """Gives a + b and a * b."""
    return load(programs.arithmetic()).session(device)


def contents(buffer):
    return buffer.read(np.float32).reshape(2, 3)


# ---- Buffers ----


def test_a_buffer_starts_as_its_data_or_as_zeros(session):
    assert_array_equal(contents(session.buffer(A)), A)
    assert_array_equal(session.buffer(7).read(), np.zeros(7, np.uint8), strict=True)
    assert (session.buffer(A).size, session.buffer(0).read().size) == (24, 0)
    with fails(Status.BAD_ARGUMENT, "-1"):
        session.buffer(-1)
    with fails(Status.NO_MEMORY, "bytes"):
        session.buffer(2**62)


@pytest.mark.parametrize("mode", ["wait", "queued", "direct"])
def test_a_short_write_is_fine_and_a_long_one_is_refused(session, mode):
    buffer = session.buffer(np.arange(9, dtype=np.uint8))
    if mode == "direct" and buffer.host is None:
        with fails(Status.BAD_ARGUMENT, "no host pointer"):
            buffer.write(np.uint8([1]), mode=mode)
        return
    data = np.uint8([70, 80, 90])
    buffer.write(data, 5, mode)
    data[:] = 0
    with fails(Status.BAD_ARGUMENT, "cannot write 3 bytes at offset 7: the buffer has 9"):
        buffer.write(data, 7, mode)
    assert buffer.read().tolist() == [0, 1, 2, 3, 4, 70, 80, 90, 8]
    assert buffer.read(offset=3, size=3).tolist() == [3, 4, 70]


def test_a_typed_read_wants_whole_elements(session):
    buffer = session.buffer(10)
    assert buffer.read(np.int16).shape == (5,)
    with fails(Status.BAD_ARGUMENT, "cannot read 10 bytes at offset 0 as float32"):
        buffer.read(np.float32)
    with fails(Status.BAD_ARGUMENT, "the buffer has 10"):
        buffer.read(size=11)


def test_the_host_pointer_is_the_buffer_and_keeps_it_alive():
    buffer = load(programs.arithmetic()).session().buffer(4)
    host = buffer.host
    host[1] = 5
    buffer.write(np.uint8([9]))
    assert buffer.read().tolist() == [9, 5, 0, 0]
    del buffer
    gc.collect()
    assert host.tolist() == [9, 5, 0, 0]


def test_a_device_counts_the_bytes_that_it_holds(session):
    gc.collect()
    before = session.held_bytes
    buffer = session.buffer(3 << 20)
    assert session.held_bytes >= before + (3 << 20)
    del buffer
    assert session.held_bytes < before + (3 << 20)


# ---- Bindings ----


def test_bound_arrays_are_read_and_written_by_each_run(session):
    a, total, product = A.copy(), np.empty((2, 3), np.float32), np.empty(8, np.float32)
    session.bind_input(0, a)
    session.bind_input("input1", B)
    session.bind_output(0, total)
    session.bind_output("output1", product)
    product[6:] = 77
    for _ in range(2):
        a += 1
        outputs = session.run()
        assert_array_equal([total, product[:6].reshape(2, 3)], [a + B, a * B])
    assert all(map(np.shares_memory, outputs, [total, product]))
    assert (outputs[1].shape, product[6:].tolist()) == ((2, 3), [77, 77])


def test_bindings_can_be_mixed_overridden_replaced_and_removed(session):
    session.bind_input(1, B)
    assert_array_equal(session.run(A, ...)[0], A + B)
    assert_array_equal(session.run(A, A)[0], A + A)
    with fails(Status.BAD_INPUT, "'input0' is missing"):
        session.run()
    first, second = np.zeros_like(A), np.zeros_like(A)
    for memory, x in (first, A), (second, B), (None, -A):
        session.bind_output(0, memory)
        assert_array_equal(session.run(x, ...)[0], x + B)
    assert_array_equal([first, second], [A + B, B + B])
    session.bind_input(1, None)
    with fails(Status.BAD_INPUT, "input1"):
        session.run(A, ...)


def test_one_session_feeds_another_through_buffers(device, session):
    other = load(programs.arithmetic()).session(device)
    source, between, result = session.buffer(A), session.buffer(24), session.buffer(24)
    session.bind_input(0, source)
    session.bind_output(1, between)
    other.bind_input(0, between)
    other.bind_output(0, result)
    for x in A, -B:
        source.write(x, mode="queued")
        assert session.run(..., B)[1] is between
        other.run(..., A)
        assert_array_equal(contents(result), x * B + A)


def test_a_binding_keeps_its_buffer(session):
    session.bind_input(0, session.buffer(A))
    gc.collect()
    assert_array_equal(session.run(..., B)[0], A + B)


@pytest.mark.parametrize("in_buffer", [False, True])
def test_an_output_may_be_bound_over_an_input(session, in_buffer):
    memory, wanted = session.buffer(A) if in_buffer else A.copy(), A
    session.bind_input(0, memory)
    session.bind_output(0, memory)
    for _ in range(3):
        assert_array_equal(session.run(..., B)[1], wanted * B)
        wanted = wanted + B
        assert_array_equal(contents(memory) if in_buffer else memory, wanted)


@pytest.mark.parametrize("in_buffer", [False, True])
def test_outputs_that_no_kernel_makes_are_delivered_too(device, in_buffer):
    program = Program()
    m = program.method()
    x = m.input(np.float32, (2, 3))
    y = m.call("aten::neg.out", x, out=m.like(x))
    m.output(x, m.constant(B), y, y, y)
    session = load(program).session(device)
    make = session.buffer if in_buffer else np.copy
    bound = [make(np.zeros_like(A)) for _ in range(4)]
    session.bind_input(0, make(A))
    for index, memory in enumerate(bound):
        session.bind_output(index, memory)
    assert_array_equal(session.run()[4], -A)
    assert_array_equal([contents(each) if in_buffer else each for each in bound], [A, B, -A, -A])


def test_the_host_can_work_between_bound_buffers(device):
    model = load(programs.soft_cap(), custom_ops={"my_ops::soft_cap": lambda x, _: -x})
    session, x = model.session(device), np.float32([1, 2, 3, 4])
    result = session.buffer(16)
    session.bind_input(0, session.buffer(x))
    session.bind_output(0, result)
    session.run()
    assert_array_equal(result.read(np.float32), -2 * x)


def test_an_output_whose_extents_vary_is_checked_by_each_run(device):
    session = load(programs.negation((8, 3), dynamism=BOUNDED)).session(device)
    session.bind_output(0, np.empty(6, np.float32))
    with fails(Status.BAD_ARGUMENT, "takes 36 bytes, but its binding has room for 24"):
        session.run(floats(3, 3))
    session.bind_input(0, session.buffer(A), shape=(1, 3))
    assert_array_equal(session.run()[0], -A[:1], strict=True)


def test_a_wrong_binding_is_named_and_changes_nothing(session):
    session.bind_input(1, B)
    for which, memory, text in [
        (2, A, "there is no input 2"),
        (1, A.astype(np.float64), "float64"),
        (1, A.T, "C-contiguous"),
        (1, A[0], "it is float32[3], wanted float32[2, 3]"),
        (1, session.buffer(23), "takes 24 bytes, and there is room for 23"),
        (1, [1.0], "list"),
    ]:
        with fails(None, text):
            session.bind_input(which, memory)
    with fails(Status.BAD_ARGUMENT, "cannot bind output 0 ('output0'): float32[2, 3] takes 24"):
        session.bind_output(0, np.empty(5, np.float32))
    with fails(Status.BAD_INPUT, "read-only"):
        session.bind_output(0, np.frombuffer(bytes(24), np.float32))
    assert_array_equal(session.run(A, ...)[0], A + B)


@pytest.mark.skipif("vulkan" not in DEVICES, reason="there is no Vulkan device")
def test_a_gpus_buffer_is_for_that_gpu_and_a_cpus_for_any_device():
    model = load(programs.arithmetic())
    cpu, gpu = model.session(), model.session("vulkan")
    gpu.bind_input(0, cpu.buffer(A))
    assert_array_equal(gpu.run(..., B)[0], A + B)
    with fails(Status.BAD_ARGUMENT, "not the session's (cpu)"):
        cpu.bind_input(0, gpu.buffer(A))


# ---- Cancelling ----


@pytest.fixture
def endless(tmp_path, device):
    """A loop that ends only if its input is not positive."""
    f, condition, body = coreml.Function(), coreml.Block("c"), coreml.Block("b")
    x = f.input("x", np.float32, (1,))
    is_positive = coreml.tensor(bool, 1)
    carried = condition.parameter("n", x.type)
    condition.outputs = [condition.op("greater", is_positive, x=carried, y=0.0)]
    body.outputs = [body.op("abs", x.type, x=body.parameter("n", x.type))]
    f.outputs = f.ops("while_loop", [x.type], [condition, body], loop_vars=(x,))
    session = pteron.load(coreml.save(coreml.package(f), tmp_path)).session(device)
    session.prepare()
    return session


def test_another_thread_cancels_a_loop(endless):
    done = threading.Event()

    def pester():
        while not done.wait(0.01):
            endless.cancel()

    other = threading.Thread(target=pester)
    other.start()
    with fails(Status.CANCELLED, "cancelled"):
        endless.run(np.float32([1]))
    done.set()
    other.join()
    endless.cancel()
    assert endless.run(np.float32([-1]))[0] == -1


def test_cancelling_stops_before_the_next_kernel():
    def cancelling(x, _):
        session.cancel()
        return x

    program = Program()
    m = program.method()
    x, total = m.input(np.float32, (4,)), m.state(np.zeros(4, np.float32), name="total")
    y = m.call("my_ops::soft_cap.out", x, 5.0, out=m.like(x))
    m.copy_(total, y)
    m.output(m.call("aten::neg.out", y, out=m.like(x)))
    session = load(program, custom_ops={"my_ops::soft_cap": cancelling}).session()
    with fails(Status.CANCELLED, "cancelled"):
        session.run(np.ones(4, np.float32))
    assert not session.read_state("total").any()


def test_ctrl_c_interrupts_a_run(endless):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for _ in range(2):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            with pytest.raises(KeyboardInterrupt):
                endless.run(np.float32([1]))
    finally:
        signal.signal(signal.SIGINT, before)
    assert endless.run(np.float32([-1]))[0] == -1


# ---- Threads ----


def test_one_thread_starts_none():
    threads = set(os.listdir("/proc/self/task"))
    session = pteron.load(DEMO_MODEL).session(threads=1, cache_dir="a device of its own")
    session.run(PICTURE)
    assert set(os.listdir("/proc/self/task")) <= threads


def test_a_session_moves_between_threads(session):
    results = []
    for x in A, B:
        thread = threading.Thread(target=lambda x=x: results.append(session.run(x, B)[0]))
        thread.start()
        thread.join()
    assert_array_equal([*results, session.run(-A, B)[0]], [A + B, B + B, B - A])


# ---- Profiles and pools ----


def test_a_profile_times_and_counts_each_step(device):
    model = pteron.load(DEMO_MODEL)
    plain, timed = model.session(device), model.session(device, profile=True)
    timed.run(PICTURE)
    began = time.monotonic_ns()
    outputs = timed.run(PICTURE)
    elapsed = time.monotonic_ns() - began
    assert_close(outputs, plain.run(PICTURE), 0)
    steps = timed.steps()
    assert [step.source for step in steps] == [step.source for step in plain.steps()]
    assert 0 < max(step.start_ns + step.duration_ns for step in steps) < elapsed
    assert all(step.bytes > 0 for step in steps)
    assert not any(step.duration_ns or step.operations for step in plain.steps())


def test_a_products_operations_are_counted(tmp_path):
    session = pteron.load(formats.portable(tmp_path / "m.pte")).session(profile=True)
    for _ in range(2):
        session.run(formats.X)
    assert [(s.operations, s.bytes) for s in session.steps()] == [
        (2 * 30 * 8 * 5, 4 * (240 + 40 + 150))
    ]


def test_pools_grow_with_what_they_hold(device):
    session = load(programs.negation((4096, 64), dynamism=BOUNDED)).session(device)
    small, declared = session.measure(floats(1, 64)), session.measure()
    assert small.activations < 1 << 20 <= declared.activations
    assert (declared.weights, declared.state) == (0, 0)
    assert load(programs.running_total()).session(device).measure().state >= 16
    assert pteron.load(DEMO_MODEL).session(device).measure().weights > 10_000
