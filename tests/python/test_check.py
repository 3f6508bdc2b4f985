"""Checking a device against the reference. tests/c/test_check.c has the faulty kernels."""

import itertools

import numpy as np
import pytest

import pteron
from command import DEMO_MODEL, DEMO_PICTURE, refusal
from command import pteron as command
from writers import coreml, mps, programs, tflite, vulkan, xnnpack
from writers.pte import Program
from writers.running import floats, start

F16, F32 = np.float16, np.float32


def test_a_sound_device_passes():
    session = pteron.load(DEMO_MODEL).session()
    check = session.check(floats(1, 3, 40, 40), as_declared=True)
    session.prepare()
    assert (check.finding, check.message, check.steps) == (None, "", len(session.steps()))
    assert 0 < check.error < 1e-4
    assert (check.roundings, check.declared_error) == (0, 0)


def test_the_session_is_left_as_it_was():
    session, x = start(programs.running_total()), F32([10, 20])
    session.run(x)
    assert session.check(x).finding is None
    assert session.run(x)[0].tolist() == [21, 42]


def test_a_wrong_call_is_an_error_and_no_finding():
    with pytest.raises(pteron.Error, match="input0"):
        start(programs.running_total()).check(floats(3))


def through_product(*calls):
    """x @ w, whose columns are equal but for their order, and then the calls in turn."""
    program = Program()
    m = program.method()
    column, rng = floats(256), np.random.default_rng(0)
    w = m.constant(np.stack([rng.permutation(column) for _ in range(32)], 1))
    y = m.call("aten::mm.out", m.input(F32, (64, 256)), w, out=m.tensor(F32, (64, 32)))
    for name, arguments, dtype, shape in calls:
        y = m.call(name, y, *arguments, out=m.tensor(dtype, shape))
    m.output(y)
    return program


@pytest.mark.parametrize(
    "calls",
    [
        [("aten::argmax.out", [1, False], np.int64, (64,))],
        [("aten::mul.Scalar_out", [1e6], F32, (64, 32)), ("aten::sin.out", [], F32, (64, 32))],
        [
            ("aten::remainder.Scalar_out", [1e-5], F32, (64, 32)),
            ("aten::gt.Scalar_out", [5e-6], bool, (64, 32)),
        ],
    ],
    ids=["ties", "magnified", "steps"],
)
def test_what_rounding_decides_is_no_finding(calls):
    check = start(through_product(*calls)).check(np.repeat(floats(64, 1), 256, 1))
    assert check.error > 0.01
    assert check.finding is None


@pytest.mark.parametrize("dtype", [F32, np.int32])
def test_equal_inputs_may_be_ranked_in_any_order(dtype):
    program = Program()
    m = program.method()
    x, values = m.input(dtype, (20, 10)), m.tensor(dtype, (20, 3))
    places = m.tensor(np.int64, (20, 3))
    m.kernel("aten::topk.values", x, 3, 1, True, True, values, places, [values, places])
    m.output(values, places)
    check = start(program).check(floats(20, 10).round().astype(dtype))
    assert check.error > 0.01
    assert check.finding is None


def test_a_result_that_no_step_accounts_for_is_found(tmp_path):
    offsets = itertools.chain([1, 1], itertools.repeat(0))  # The device's two runs come first.
    operators = {"my_ops::soft_cap": lambda x, cap: x + F32(next(offsets))}
    model = pteron.load(programs.soft_cap().save(tmp_path / "m.pte"), custom_ops=operators)
    check = model.session().check(floats(4))
    assert check.finding == "wrong result"
    assert "soft_cap" in check.source
    assert "4 of the 4 elements" in check.message


# ---- As declared: each file gives the square root of x * x, for x of one element ----


def in_coreml(folder):
    f = coreml.Function()
    x = f.op("cast", coreml.tensor(F16, 1), x=f.input("x", F32, (1,)), dtype="fp16")
    f.outputs = [f.op("sqrt", x.type, x=f.op("mul", x.type, x=x, y=x))]
    return coreml.save(coreml.package(f), folder / "m.mlpackage"), F32, "mul"


def in_portable(folder):
    program = Program()
    m = program.method()
    x = m.input(F16, (1,))
    m.output(m.call("aten::sqrt.out", m.call("aten::mul.out", x, x, out=m.like(x)), out=m.like(x)))
    return program.save(folder / "m.pte"), F16, "aten::mul"


def in_vulkan(folder):
    graph = vulkan.Graph(force_fp16=True)
    x = graph.input(F32, (1,))
    square = graph.call("aten.mul.Tensor", x, x, out=graph.like(x))
    graph.output(graph.call("aten.sqrt.default", square, out=graph.like(x)))
    return graph.program().save(folder / "m.pte"), F32, "mul"


def in_mps(folder):
    graph = mps.Graph()
    x = graph.input(F32, (1,))
    graph.node("Cast", input1=x, output=x, dtype="float16")
    graph.node("Mul", input1=x, input2=x, output=(square := graph.like(x)))
    graph.node("Sqrt", input1=square, output=(y := graph.like(x)))
    graph.node("Cast", input1=y, output=y, dtype="float32")
    graph.output(y)
    return graph.program().save(folder / "m.pte"), F32, "node 1 (Mul)"


def in_xnnpack(folder):
    graph, half = xnnpack.Graph(), xnnpack.Datatype.FP16
    x, y, square = graph.input((1,), half), graph.output((1,), half), graph.value((1,), half)
    graph.node("Multiply", x, x, square)
    graph.node("SquareRoot", square, y)
    return graph.program().save(folder / "m.pte"), F16, "node 0 (Multiply)"


def in_tflite(folder, dtype=F16, **options):
    x, square, y = (tflite.given(np.ones(1, dtype)) for _ in range(3))
    steps = [tflite.Operator("MUL", [x, x], [square]), tflite.Operator("SQRT", [square], [y])]
    (path := folder / "m.tflite").write_bytes(
        tflite.write(tflite.Subgraph(steps, inputs=[x]), **options)
    )
    return path, dtype, "MUL"


def in_tflite_that_allows_halves(folder):
    return in_tflite(folder, F32, notes={"reduced_precision_support": b"fp16accfp32"})


@pytest.mark.parametrize(
    "write",
    [
        in_coreml,
        in_portable,
        in_vulkan,
        in_mps,
        in_xnnpack,
        in_tflite,
        in_tflite_that_allows_halves,
    ],
)
def test_as_declared_names_the_first_node_that_overflows(tmp_path, write):
    path, dtype, node = write(tmp_path)
    session, large = pteron.load(path).session(threads=1), dtype([300])
    assert session.run(large)[0] == 300
    assert session.check(large).finding is None
    check = session.check(large, as_declared=True)
    assert check.finding == "overflow"
    assert node in check.source
    assert check.message == f"{check.source}: 90000 overflows float16, which ends at 65504"

    tiny = session.check(dtype([1e-4]), as_declared=True)  # Its square is below any float16.
    assert (tiny.finding, tiny.declared_error) == (None, 1)
    assert tiny.roundings >= 2


def test_float32_is_left_alone_where_the_file_allows_no_halves(tmp_path):
    session = pteron.load(in_tflite(tmp_path, F32)[0]).session(threads=1)
    check = session.check(F32([300]), as_declared=True)
    assert (check.finding, check.roundings) == (None, 0)


@pytest.mark.parametrize("shape", [(), (3,), (100, 100)])
def test_a_constant_that_overflows_is_found_though_it_is_folded(tmp_path, shape):
    f = coreml.Function()
    mask = f.op("cast", coreml.tensor(F16, *shape), x=np.full(shape, -1e9, F32), dtype="fp16")
    x = f.input("x", F32, (1,))
    f.outputs = [f.op("maximum", coreml.tensor(F32, *(shape or (1,))), x=x, y=mask)]
    session = pteron.load(coreml.save(coreml.package(f), tmp_path / "m")).session(threads=1)
    check = session.check(F32([1]), as_declared=True)
    assert (check.finding, check.declared_error) == ("overflow", 0)
    assert "cast" in check.source


# ---- The command ----


def test_the_command_says_what_it_compared():
    text = command("check", "--as-declared", DEMO_MODEL, DEMO_PICTURE)
    assert "match the reference" in text
    assert "the file allows none" in text
    assert "random" in command("check", DEMO_MODEL)


def test_the_command_exits_with_1_on_a_finding(tmp_path):
    path, _, node = in_mps(tmp_path)
    np.save(x := tmp_path / "x.npy", F32([300]))
    assert "halves" not in command("check", path, x)
    assert f"{node}: 90000 overflows" in refusal("check", "--as-declared", path, x)
    assert "no option" in refusal("run", "--as-declared", path, code=2)
