"""Core ML models inside .pte files, in both of their forms."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pteron
from writers import coreml, pte
from writers.coreml import Blob, Function, Type, tensor

F16, F32 = np.float16, np.float32
PUBLIC = Path(__file__).parents[3] / "shared" / "models" / "coreml"


@pytest.fixture(params=[coreml.package, coreml.compiled])
def form(request):
    return request.param


def names(f):
    inputs = [feature.variable.name for feature in f.features]
    return {"inputNames": inputs, "outputNames": [output.name for output in f.outputs]}


def calling(program, payload, inputs, outputs, method="forward"):
    """Adds a method that is one delegate call. Inputs and outputs are (dtype, shape) pairs."""
    m = program.method(method)
    taken = [m.input(*described) for described in inputs]
    given = [m.tensor(*described) for described in outputs]
    m.delegate("CoreMLBackend", payload, [*taken, *given])
    m.output(*given)
    return program


def session_of(program, tmp_path):
    return pteron.load(program.save(tmp_path / "model.pte")).session()


def accumulator(name="main", op="add"):
    f = Function(name=name)
    x, total = f.input("x", F32, (2,)), f.parameter("total", Type("fp16", (2,), "state"))
    f.outputs = [f.op(op, x.type, x=f.op("read_state", tensor(F16, 2), input=total), y=x)]
    f.ops("write_state", [], input=total, data=f.outputs[0])
    return f


def test_arguments_are_converted_at_the_boundary(tmp_path, form):
    """Core ML has no int64, bool or rank 0, and the metadata orders the arguments."""
    f = Function()
    keep, index = f.input("keep", F32, (1,)), f.input("index", np.int32, (2,))
    picked = f.op("gather", tensor(F16, 2), x=f.const(Blob(F16([5, 6, 7.5]))), indices=index)
    f.outputs = [f.op("mul", picked.type, x=picked, y=keep), f.op("abs", keep.type, x=keep)]
    metadata = {key: value[::-1] for key, value in names(f).items()}
    inputs, outputs = [(np.int64, (2,)), (bool, ())], [(bool, ()), (F32, (2,))]
    program = calling(pte.Program(), coreml.payload(form(f), metadata), inputs, outputs)
    kept, values = session_of(program, tmp_path).run(np.int64([2, 0]), np.array(True))
    assert_array_equal(kept, np.array(True), strict=True)
    assert_array_equal(values, F32([7.5, 5]), strict=True)


def test_methods_share_a_model_and_not_its_state(tmp_path, form):
    functions = [accumulator("up"), accumulator("down", "sub")]
    program = pte.Program()
    metadata = {"methods": {f.name: names(f) for f in functions}}
    program.named_data["shared"] = coreml.payload(form(*functions), metadata)
    for f in functions:
        reference = json.dumps({"version": 1, "key": "shared", "functionName": f.name})
        calling(program, b"CMJR" + reference.encode(), [(F32, (2,))], [(F32, (2,))], f.name)
    session, x = session_of(program, tmp_path), F32([1, 2])
    for turn in (1, 2):
        assert_array_equal(session.run(x, method="up")[0], turn * x)
        assert_array_equal(session.run(x, method="down")[0], -turn * x)


def called_often(form, constant):
    """A thousand calls of one payload, each of which adds the constant's first element."""
    f = Function()
    x = f.input("x", F32, (1,))
    first = f.op("gather", x.type, x=f.const(constant), indices=np.int32([0]))
    f.outputs = [f.op("add", x.type, x=x, y=first)]
    program = pte.Program()
    program.named_data["shared"] = coreml.payload(form(f), names(f))
    m = program.method("forward")
    value = m.input(F32, (1,))
    for _ in range(1000):
        given, value = value, m.tensor(F32, (1,))
        reference = b'CMJR{"key": "shared", "functionName": "main"}'
        m.delegate("CoreMLBackend", reference, [given, value], inline=True)
    m.output(value)
    return program


def test_each_call_pays_for_what_it_parses(tmp_path, form):
    with pytest.raises(pteron.Error, match="far more than its file could hold"):
        session_of(called_often(form, np.ones(1 << 15, F32)), tmp_path).prepare()


def test_no_call_pays_for_the_weight_file(tmp_path, form):
    session = session_of(called_often(form, Blob(np.ones(1 << 15, F32))), tmp_path)
    assert_array_equal(session.run(F32([0]))[0], F32([1000]))


@pytest.mark.skipif(not PUBLIC.exists(), reason="needs the public models")
def test_a_model_from_apples_compiler(tmp_path):
    folder = PUBLIC / "silero_vad.mlmodelc"
    alone = pteron.load(folder)
    paths = (path for path in folder.rglob("*") if path.is_file())
    files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
    sides = alone.inputs(), alone.outputs()
    metadata = dict(zip(("inputNames", "outputNames"), ([t.name for t in side] for side in sides)))
    described = ([(t.dtype, t.shape) for t in side] for side in sides)
    program = calling(pte.Program(), coreml.payload(files, metadata), *described)
    inputs = [np.random.default_rng(0).normal(0, 0.1, t.shape).astype(F32) for t in sides[0]]
    wrapped = session_of(program, tmp_path).run(*inputs)
    assert 0 < wrapped[0].item() < 1
    for got, want in zip(wrapped, alone.session().run(*inputs), strict=True):
        assert_array_equal(got, want)


@pytest.mark.parametrize(
    ("damage", "sentence"),
    [
        (lambda b: b[:-20], "index of the Core ML payload is not valid JSON"),
        (lambda b: b.replace(b"metadata"[::-1], b"whatever"), "no file 'metadata.json'"),
        (lambda b: b[b.index(b"}]}") :], "lies outside its Core ML payload|not valid JSON"),
        (lambda b: b.replace(b'["x"]', b"[   ]"), "0 inputs and 1 outputs, and the call 2"),
        (lambda b: b.replace(b"add", b"dad"), "mil::dad"),
        (lambda b: b'CMJR{"key": "nowhere", "functionName": "main"}', "nowhere"),
    ],
)
def test_a_damaged_payload_is_refused(tmp_path, form, damage, sentence):
    f = accumulator()
    payload = damage(coreml.payload(form(f), names(f)))
    program = calling(pte.Program(), payload, [(F32, (2,))], [(F32, (2,))])
    with pytest.raises(pteron.Error, match=sentence):
        session_of(program, tmp_path).prepare()
