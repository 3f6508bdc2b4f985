"""The Python package's contract."""

import gc
import os
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pteron
from command import DEMO_MODEL, ROOT, execute
from writers import programs
from writers.pte import BFLOAT16, BOUNDED, Program, ptd
from writers.running import fails

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.full((2, 3), 10, np.float32)
DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


@pytest.fixture
def load(tmp_path_factory):
    def load(program, **options):
        return pteron.load(program.save(tmp_path_factory.mktemp("model") / "m.pte"), **options)

    return load


def test_versions_agree():
    assert f'version = "{pteron.__version__}"' in (ROOT / "pyproject.toml").read_text()
    assert f"VERSION {pteron.__version__} " in (ROOT / "CMakeLists.txt").read_text()


def test_statuses_are_those_of_the_header():
    header = (ROOT / "include" / "pteron.h").read_text()
    members = header.partition("enum pteron_status")[2].partition("}")[0]
    declared = {name: int(n) for name, n in re.findall(r"PTERON_(\w+) = (\d+)", members)}
    assert declared == {"OK": 0} | {status.name: status.value for status in pteron.Status}


def test_a_missing_library_says_what_to_do():
    environment = os.environ | {"PTERON_LIBRARY": "absent.so", "PYTHONPATH": str(ROOT / "python")}
    done = execute(sys.executable, "-c", "import pteron", code=1, env=environment)
    assert "absent.so" in done.stderr
    assert "set PTERON_LIBRARY" in done.stderr


@pytest.mark.parametrize(("names", "factor"), [(["b", "forward"], 2), (["b", "a"], 1)])
def test_the_default_method_is_forward_or_else_the_first(load, names, factor):
    model = load(programs.arithmetic(names))
    assert (model.format, model.methods) == ("pte", names)
    session = model.session()
    np.testing.assert_array_equal(session.run(A, B), [A + factor * B, A * B])
    np.testing.assert_array_equal(session.run(A, B, method=names[1])[0], A + 2 * B)
    with fails(pteron.Status.BAD_ARGUMENT, "absent"):
        session.run(A, B, method="absent")


def test_metadata_gives_shapes_and_bounds(load):
    model = load(programs.identity(np.int32, (8, 3), dynamism=BOUNDED))
    ((x,), (y,)) = model.inputs(), model.outputs()
    assert (x.name, x.kind, x.dtype, x.shape, x.bound) == (
        "input0",
        "tensor",
        "int32",
        *[(8, 3)] * 2,
    )
    assert 0 in x.dynamic_axes
    assert (y.name, y.scale, y.mean, y.sample_rate, y.labels) == ("output0", None, (), None, ())
    session = model.session()
    for rows in 5, 8, 0, 5:
        given = np.arange(3 * rows, dtype=np.int32).reshape(rows, 3)
        np.testing.assert_array_equal(session.run(given)[0], given, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_dtype_comes_back_as_it_went_in(load, dtype, shape):
    x = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    (y,) = load(programs.identity(dtype, shape)).session().run(x)
    np.testing.assert_array_equal(y, x, strict=True)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(A),
        A[::-1, ::-1],
        np.tile(A, 2)[:, ::2],
        np.broadcast_to(A[0], (2, 3)),
        A.astype(">f4"),
        unaligned(A),
    ],
)
def test_inputs_may_have_any_layout(load, x):
    np.testing.assert_array_equal(load(programs.arithmetic()).session().run(x, B)[0], x + B)


def test_outputs_belong_to_the_caller(load):
    session = load(programs.arithmetic()).session()
    first, _ = session.run(A, B)
    session.run(B, B)
    del session
    np.testing.assert_array_equal(first, A + B)
    assert first.flags.owndata


def test_a_mutated_input_is_returned_and_not_written(load):
    program = Program()
    m = program.method()
    x = m.input(np.float32, (2, 3))
    m.copy_(x, m.call("aten::add.out", x, x, 1, out=m.like(x)))
    m.output(x)
    mine = A.copy()
    np.testing.assert_array_equal(load(program).session().run(mine)[0], 2 * A)
    np.testing.assert_array_equal(mine, A)


def test_other_kinds_are_python_values(load):
    program = Program()
    m = program.method()
    m.output(*(m.scalar_input(traced) for traced in (1, 1.0, True)), "größe", None)
    m.scalar_input("mode")
    m.scalar_input(None)
    model = load(program)
    assert [each.kind for each in model.outputs()] == [*["scalar"] * 3, "string", "none"]
    outputs = model.session().run(2**62 + 1, 0.1, False, "mode", None)
    assert outputs == [2**62 + 1, 0.1, False, "größe", None]
    assert [type(each) for each in outputs[:3]] == [int, float, bool]


@pytest.mark.parametrize(
    ("second", "text"),
    [
        (B.astype(np.float64), "float64"),
        (B[0], "[3]"),
        (B.T, "[3, 2]"),
        (1.0, "float64"),
        (B.tolist(), "list"),
        (None, "NoneType"),
        ("text", "str"),
        (2**63, "int64"),
        (B.astype(object), "object"),
        (np.zeros([1] * 9, np.float32), "rank 9"),
    ],
)
def test_a_wrong_input_is_named_and_the_session_goes_on(load, second, text):
    session = load(programs.arithmetic()).session()
    with fails(pteron.Status.BAD_INPUT, text) as caught:
        session.run(A, second)
    assert "input1" in str(caught.value)
    np.testing.assert_array_equal(session.run(A, B)[0], A + B)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_wrong_count_of_inputs_is_refused(load, count):
    session = load(programs.arithmetic()).session()
    with pytest.raises(pteron.Error, match=rf"\b{count}\b"):
        session.run(*[A] * count)
    np.testing.assert_array_equal(session.run(A, B)[0], A + B)


def test_inputs_and_outputs_by_name(load):
    session = load(programs.arithmetic(["other", "forward"])).session()
    outputs = session.run_named({"input1": B, "input0": A})
    assert list(outputs) == ["output0", "output1"]
    np.testing.assert_array_equal(outputs["output0"], A + 2 * B)
    with fails(pteron.Status.BAD_INPUT, "['input0', 'b'], want ['input0', 'input1']"):
        session.run_named({"input0": A, "b": B})


def test_bfloat16_without_its_package_says_what_to_install(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    pteron._tensor.numpy_dtype.cache_clear()
    model = load(programs.identity(BFLOAT16, (2,)))
    assert model.outputs()[0].dtype == "bfloat16"
    with fails(pteron.Status.UNSUPPORTED, "ml_dtypes"):
        model.session().run(np.zeros(2, np.uint16))


def test_weights_come_from_the_data_files_given(load, tmp_path):
    program = Program()
    m = program.method()
    x = m.input(np.float32, (2, 3))
    m.output(m.call("aten::add.out", x, m.external("w", np.float32, (2, 3)), 1, out=m.like(x)))
    (weights := tmp_path / "größe 1.ptd").write_bytes(ptd({"w": B}))
    np.testing.assert_array_equal(load(program, data=[weights]).session().run(A)[0], A + B)
    with pytest.raises(pteron.Error, match=r"\.ptd"):
        load(program).session().prepare()
    with fails(pteron.Status.BAD_ARGUMENT, "want a list"):
        load(program, data=weights)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("absent.pte", pteron.Status.IO_ERROR),
        (__file__, pteron.Status.BAD_MODEL),
        (f"{DEMO_MODEL}\0.txt", pteron.Status.BAD_ARGUMENT),
        (None, pteron.Status.BAD_ARGUMENT),
        (3, pteron.Status.BAD_ARGUMENT),
    ],
)
def test_a_bad_path_is_an_error(path, status):
    with pytest.raises(pteron.Error) as caught:
        pteron.load(path)
    assert caught.value.status == status


@pytest.mark.parametrize(
    ("name", "value"), [("device", "tpu"), ("threads", -1), ("precision", "f8")]
)
def test_a_bad_session_option_is_named(name, value):
    with fails(pteron.Status.BAD_ARGUMENT, str(value)):
        pteron.load(DEMO_MODEL).session(**{name: value})


def test_steps_show_the_plan():
    session = pteron.load(DEMO_MODEL).session(threads=1)
    assert session.steps() == []
    session.prepare()
    steps = session.steps()
    assert [step.op for step in steps].count("conv") == 5
    assert {step.device for step in steps} == {"cpu"}
    assert (session.device.name, session.device.threads) == ("cpu", 1)


def test_the_cpu_is_the_first_device():
    cpu, *others = pteron.devices()
    assert (cpu.name, cpu.is_software) == ("cpu", False)
    assert [each.name for each in others] == [f"vulkan:{i}" for i in range(len(others))]


def test_state_by_name(load):
    model, ones = load(programs.running_total()), np.ones(2, np.float32)
    session = model.session()
    described = {each.name: (each.dtype, each.shape) for each in session.state()}
    assert described == {"total": ("float32", (2,)), "calls": ("int64", (1,))}
    session.run(ones)
    assert session.read_state("total").tolist() == [2, 3]
    assert model.session().read_state("total").tolist() == [1, 2]
    session.write_state("total", np.array([20, 10], np.float32)[::-1])
    assert session.run(ones)[0].tolist() == [11, 21]
    session.reset("total")
    assert session.read_state("total").tolist() == [1, 2]
    assert session.read_state("calls").tolist() == [2]
    session.reset()
    assert session.read_state("calls").tolist() == [0]


def test_refusals_leave_the_state_alone(load):
    session = load(programs.running_total()).session()
    with fails(pteron.Status.BAD_INPUT, "got int32[2], want float32[2]"):
        session.write_state("total", np.zeros(2, np.int32))
    with fails(pteron.Status.BAD_INPUT, "input0"):
        session.run(np.ones(3, np.float32))
    for function in session.read_state, session.reset:
        with fails(pteron.Status.BAD_ARGUMENT, "absent"):
            function("absent")
    assert session.read_state("total").tolist() == [1, 2]


X = np.array([-3, 0, 1, 4], np.float32)


@pytest.fixture
def calling(load):
    """A session whose program calls the function, with nothing else left alive."""

    def calling(function):
        session = load(programs.soft_cap(), custom_ops={"my_ops::soft_cap": function}).session()
        gc.collect()
        return session

    return calling


def test_a_custom_operator_is_a_callable(calling):
    session = calling(lambda x, cap: (x.clip(-float(cap), float(cap))[::-1],))
    assert session.run(X)[0].tolist() == [5, 2, 0, -5]


def test_a_custom_operators_exception_is_the_cause(calling):
    def picky(x, _):
        if x[0] < 0:
            raise ValueError("too\nsmall")
        return x

    session = calling(picky)
    with fails(pteron.Status.CUSTOM_ERROR, "ValueError: too small") as caught:
        session.run(X)
    assert "my_ops::soft_cap" in str(caught.value)
    assert isinstance(caught.value.__cause__, ValueError)
    assert session.run(-X)[0].tolist() == [6, 0, -2, -8]


def test_an_interrupt_passes_through_a_custom_operator(calling):
    def interrupted(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        calling(interrupted).run(X)


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (np.zeros(4), "got float64[4], want float32[4]"),
        (np.zeros(5, np.float32), "got float32[5], want float32[4]"),
        ((X, X), "got 2 results, want 1"),
        (None, "got 0 results, want 1"),
    ],
)
def test_a_custom_operators_results_are_checked(calling, result, text):
    with fails(pteron.Status.CUSTOM_ERROR, text):
        calling(lambda *_: result).run(X)


def test_a_custom_operator_may_not_shorten_a_static_result(calling):
    with pytest.raises(pteron.Error, match=re.escape("float32[3]")):
        calling(lambda x, _: x[:3]).run(X)


def test_overlapping_calls_are_refused(calling):
    inside, may_leave = threading.Event(), threading.Event()

    def linger(x, _):
        inside.set()
        may_leave.wait(30)
        return x

    session = calling(linger)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(session.run, X)
        assert inside.wait(30)
        with fails(pteron.Status.BUSY, "another call"):
            session.run(-X)
        may_leave.set()
        np.testing.assert_array_equal(first.result()[0], 2 * X)


def test_a_run_releases_the_gil():
    """With switching put off, the other thread can move only while the GIL is released."""
    session, picture = pteron.load(DEMO_MODEL).session("reference"), np.ones((1, 3, 40, 40), "f4")
    session.run(picture)
    go, moved, interval = threading.Event(), [], sys.getswitchinterval()
    other = threading.Thread(target=lambda: moved.append(go.wait()))
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(session.run(picture) and moved for _ in range(100))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_sessions_share_a_devices_threads():
    model, picture = pteron.load(DEMO_MODEL), np.ones((1, 3, 40, 40), np.float32)
    want = model.session(threads=3).run(picture)
    threads = set(os.listdir("/proc/self/task"))
    sessions = [model.session(threads=3) for _ in range(4)]
    np.testing.assert_array_equal([session.run(picture) for session in sessions], [want] * 4)
    assert set(os.listdir("/proc/self/task")) <= threads


FORKING = """
import os, signal, sys
import numpy as np, pteron
model, picture = pteron.load(sys.argv[1]), np.ones((1, 3, 40, 40), np.float32)
session = model.session(threads=2)
want = session.run(picture)
if os.fork() == 0:
    signal.alarm(30)
    try:
        session.run(picture)
    except pteron.Error as error:
        print(error)
    del session
    sys.exit(not np.array_equal(model.session(threads=2).run(picture), want))
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_forked_child_makes_its_own_sessions():
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    done = execute(sys.executable, "-c", FORKING, DEMO_MODEL, env=environment)
    assert "before a fork" in done.stdout
