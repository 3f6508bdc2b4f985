"""Where a .pte file keeps its bytes, what it says of itself, and how a bad one is refused."""

import numpy as np
import pytest

import command
import pteron
from writers import pte, xnnpack
from writers.flat import Table, i8, i32
from writers.pte import Program
from writers.running import assert_close, floats, load, refusal, start

F32 = np.float32
X, W = floats(2, 3), floats(2, 3, seed=1)


def adding(weights, **options):
    """A program that adds `weights(method)` to its input."""
    program = Program(**options)
    m = program.method()
    x = m.input(F32, X.shape)
    m.output(m.call("aten::add.out", x, weights(m), 1, out=m.like(x)))
    return program


def external(m):
    return m.external("layer.weight", F32, W.shape)


def sigmoid_graph():
    graph = xnnpack.Graph()
    graph.node("Sigmoid", graph.input(X.shape), graph.output(X.shape))
    return graph


@pytest.mark.parametrize("inline", [False, True])
def test_constants_in_a_segment_or_in_the_flatbuffer(inline):
    program = adding(lambda m: m.constant(W), inline_constants=inline)
    assert (b"eh00" in program.to_bytes()) != inline
    assert_close(start(program).run(X), [X + W])


def test_a_constant_in_another_dim_order():
    assert_close(start(adding(lambda m: m.constant(W, (1, 0)))).run(X), [X + W])


def test_one_constant_backs_tensors_of_two_shapes():
    program = adding(lambda m: m.view(m.constant(W.reshape(6)), W.shape))
    assert_close(start(program).run(X), [X + W])


@pytest.mark.parametrize("old", [False, True])
def test_weights_in_the_second_of_two_ptd_files(old):
    files = [{"other": X}, {"layer.bias": floats(5), "layer.weight": W, "blob": b"x"}]
    session = start(adding(external), [pte.ptd(tensors, old=old) for tensors in files])
    assert_close(session.run(X), [X + W])


def test_a_payload_inside_the_flatbuffer():
    program = Program()
    m = program.method()
    x, y = m.input(F32, X.shape), m.tensor(F32, X.shape)
    sigmoid_graph().add_to(m, [x, y], inline=True)
    m.output(y)
    assert_close(start(program).run(X), [1 / (1 + np.exp(-X))])


def test_a_bundle_runs_as_its_program():
    bundle = pte.bundle(adding(lambda m: m.constant(W)), {"forward": [([X], [X + W])]})
    assert_close(start(bundle).run(X), [X + W])


def test_a_bundles_tensors_may_be_in_another_dim_order(tmp_path):
    case = [np.asfortranarray(X)], [X + W]
    path = tmp_path / "add.bpte"
    path.write_bytes(pte.bundle(adding(lambda m: m.constant(W)), {"forward": [case]}))
    assert "passed" in command.pteron("run", path)


def test_methods_are_listed_in_order_and_forward_is_the_default():
    program = Program()
    for name, operator in [("negate", "aten::neg.out"), ("forward", "aten::abs.out")]:
        m = program.method(name)
        x = m.input(F32, X.shape)
        m.output(m.call(operator, x, out=m.like(x)))
    model = load(program)
    assert (model.format, model.methods) == ("pte", ["negate", "forward"])
    assert_close(model.session().run(X), [abs(X)])
    assert_close(model.session().run(X, method="negate"), [-X])


def test_metadata_needs_neither_weights_nor_operators():
    program = Program()
    m = program.method()
    x = m.input(np.float16, (1, 9, 4), dynamism=pte.BOUNDED)
    m.input(np.int64, (3,), dynamism=pte.UNBOUNDED)
    m.scalar_input(0.5)
    m.output(m.call("vendor::op.out", x, external(m), out=m.tensor(bool, (2,))), None, "hi")
    model = load(program)

    def described(infos):
        return [(t.name, t.kind, t.dtype, t.shape, t.dynamic_axes, t.bound) for t in infos]

    assert described(model.inputs()) == [
        ("input0", "tensor", "float16", (1, 9, 4), (1, 2), (1, 9, 4)),
        ("input1", "tensor", "int64", (3,), (0,), (None,)),
        ("input2", "scalar", "float64", (), (), ()),
    ]
    assert described(model.outputs()) == [
        ("output0", "tensor", "bool", (2,), (), (2,)),
        ("output1", "none", "uint8", (0,), (), (0,)),
        ("output2", "string", "uint8", (2,), (), (2,)),
    ]


def test_keywords_and_dictionary_keys_are_names():
    program = Program()
    m = program.method()
    m.output(*[m.input(F32, (1,)) for _ in range(3)])
    m.input_tree = pte.tree(((None,), {"mask": None, "a b": None}))
    m.output_tree = pte.tree({"logits": None, "past": (None,)})
    model = load(program)
    assert [t.name for t in model.inputs()] == ["input0", "mask", "a b"]
    assert [t.name for t in model.outputs()] == ["output0", "logits", "output2"]


# ---- Bad input ----


def test_a_missing_ptd_names_the_tensor_and_the_remedy():
    message = refusal(adding(external))
    assert "'layer.weight'" in message
    assert "pass the .ptd file" in message


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pte.ptd({"other": W}), "not in the data that was given"),
        (pte.ptd({"layer.weight": floats(7)}), "has 28 bytes in its .ptd file, wanted 24"),
        (pte.ptd({"layer.weight": W})[:-4], "cut short"),
        (b"not weights at all", "not a .ptd file"),
    ],
    ids=["other tensors", "other size", "cut short", "not a ptd"],
)
def test_the_wrong_ptd(data, words):
    assert words in refusal(adding(external), [data])


def test_a_ptd_is_not_a_model():
    assert "load the .pte file" in refusal(pte.ptd({"w": W}))


def test_another_schema_version():
    assert "ET13" in refusal(adding(external).to_bytes().replace(b"ET12", b"ET13"))


@pytest.mark.parametrize("inline", [False, True])
def test_a_file_cut_short_anywhere_is_refused(inline):
    whole = adding(lambda m: m.constant(W), inline_constants=inline).to_bytes().rstrip(b"\0")
    assert refusal(b"")
    for size in range(8, len(whole), 7):
        assert "cut short" in refusal(whole[:size]), size


@pytest.mark.parametrize(
    ("backend", "words"),
    [
        ("QnnBackend", "compiled for Qualcomm"),
        ("EthosUBackend", "compiled for Arm"),
        ("OpenvinoBackend", "compiled for an OpenVINO"),
        ("NoSuchBackend", "not one that Pteron reads"),
    ],
)
def test_a_vendors_delegate_is_refused_by_name(backend, words):
    program = Program()
    program.method().delegate(backend, b"machine code", [])
    message = refusal(program)
    assert all(part in message for part in [backend, words, "export the model again"])


def test_one_error_lists_every_missing_operator_of_kernels_and_payloads():
    program = Program()
    m = program.method()
    x = m.input(F32, X.shape)
    for tag, operator in [(200, "acme::first.out"), (201, "acme::second")]:
        graph = xnnpack.Graph()
        graph.node(tag, graph.input(X.shape), graph.output(X.shape))
        graph.add_to(m, [x, m.like(x)])
        m.call(operator, x, out=m.like(x))
    message = refusal(program)
    for name in ["acme::first.out", "acme::second", "node type 200", "node type 201"]:
        assert message.count(name) == 1
    assert "custom operator" in message


def test_payloads_after_the_first_that_lacks_a_node_are_listed_too():
    program = Program()
    m = program.method()
    x = m.input(F32, X.shape)
    for tag in ["Abs", 200, 201]:
        graph = xnnpack.Graph()
        graph.node(tag, graph.input(X.shape), graph.output(X.shape))
        graph.add_to(m, [x, m.like(x)])
    message = refusal(program)
    assert "node type 200" in message
    assert "node type 201" in message


FAULTS = {
    "value 99 is out of range": lambda m, x: m.call("aten::neg.out", pte.Value(99), out=m.like(x)),
    "output0 of method 'forward': value 99": lambda m, x: m.output(pte.Value(99)),
    "operator 7 is out of range": lambda m, x: m.instruction(pte.KERNEL, Table(i32(7))),
    "delegate 7 is out of range": lambda m, x: m.instruction(pte.DELEGATE, Table(i32(7))),
    "constant 7 is out of range": lambda m, x: m.output(
        m.tensor(F32, (1,), arena=None, data_index=7)
    ),
    "takes 400 bytes": lambda m, x: m.output(m.view(m.constant(W), (100,))),
    "jumps to 7": lambda m, x: m.jump_false(False, 7),
    "not part of a map or a scan": lambda m, x: m.jump_false(False, 0),
    "unknown kind 9": lambda m, x: m.instruction(9, Table()),
    "the limit is 1024": lambda m, x: m.like(x, name="n" * 2000),
    "rank 9": lambda m, x: m.tensor(F32, (1,) * 9),
    "float32[-1] is not a possible tensor": lambda m, x: m.tensor(F32, (-1,), arena=None),
    "dim order": lambda m, x: m.like(x, dim_order=(1, 1)),
    "scalar type 23": lambda m, x: m.values.append(Table(i8(pte.TENSOR), Table(i8(23)))),
    "no view of value 0": lambda m, x: m.output(m.view(x, (7,))),
    "too few": lambda m, x: m.kernel("executorch_prim::et_view.default", x),
    "declares static is 3, wanted 4": lambda m, x: m.call(
        "aten::neg.out", x, out=m.tensor(F32, (2, 4))
    ),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_program_that_contradicts_itself(words):
    program = Program()
    m = program.method()
    FAULTS[words](m, m.input(F32, X.shape))
    assert words in refusal(program)


def test_an_error_names_the_instruction_and_its_operator():
    assert "instruction 0 (aten::add.out)" in refusal(adding(lambda m: m.constant(floats(5))))


@pytest.mark.parametrize("wrong", [X.astype(np.float64), X[:1], X.reshape(6)], ids=str)
def test_a_wrong_input_is_named(wrong):
    with pytest.raises(pteron.Error, match="input0"):
        start(adding(lambda m: m.constant(W))).run(wrong)


def test_any_one_damaged_byte_gives_an_answer_or_an_error():
    program = adding(lambda m: m.constant(W))
    (m,) = program.methods
    y = m.tensor(F32, X.shape)
    sigmoid_graph().add_to(m, [pte.Value(m.outputs[0]), y])
    m.output(y)
    whole, refused = program.to_bytes(), 0
    for at, byte in enumerate(whole):
        try:
            start(whole[:at] + bytes([byte ^ 0x81]) + whole[at + 1 :]).run(X)
        except pteron.Error:
            refused += 1
    assert 0 < refused < len(whole)
