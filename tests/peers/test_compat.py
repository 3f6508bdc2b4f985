"""Each script runs on the real package and on its stand-in, and must see the same things."""

import io

import numpy as np
import pytest
import torch
from ai_edge_litert import interpreter as real_litert
from executorch import runtime as real_executorch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

import pteron
from pteron.compat import executorch, litert
from writers import programs
from writers.pte import BFLOAT16
from writers.running import floats, integers
from writers.tflite import Operator, Signature, Subgraph, Tensor, constant, given, options, write

FULLY_CONNECTED_OPTIONS = 8


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, dict):
        assert_same(sorted(got.items()), sorted(want.items()))
    elif isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif isinstance(want, np.ndarray | torch.Tensor):
        torch.testing.assert_close(torch.as_tensor(got), torch.as_tensor(want))
    else:
        assert got == want


def raised(function, *arguments, **more):
    """Which of Python's own exceptions a script could catch."""
    with pytest.raises(Exception) as caught:
        function(*arguments, **more)
    return [isinstance(caught.value, each) for each in (ValueError, RuntimeError, KeyError)]


# ---- LiteRT ----


def product(x, name):
    y = Tensor(shape=(1, 5), name=name, open_axes=x.open_axes)
    inputs = [x, constant(floats(5, 8)), None]
    return Operator("FULLY_CONNECTED", inputs, [y], options(tag=FULLY_CONNECTED_OPTIONS))


def lite_file(has_signatures):
    """Subgraph 0 has a quantized input and fixed axes, and subgraph 1 an open batch."""
    codes = given(integers(-128, 127, 1, 8), scale=0.25, zero=3, name="serving_codes:0")
    real = Tensor(shape=(1, 8))
    first = Subgraph([Operator("DEQUANTIZE", [codes], [real]), product(real, "Call:0")])
    x = given(floats(1, 8), open_axes=[0], name="other_x:0")
    scores, negated = product(x, "Call:1"), Tensor(shape=(1, 8), name="Call:2", open_axes=[0])
    second = Subgraph([scores, Operator("NEG", [x], [negated])], [*scores.outputs, negated])
    signatures = [
        Signature("serving", 0, {"codes": codes}, {"scores": first.outputs[0]}),
        Signature("other", 1, {"x": x}, {"scores": scores.outputs[0], "negated": negated}),
    ]
    return write(first, second, signatures=signatures if has_signatures else ())


def tensors_script(package, path):
    interpreter = package.Interpreter(model_path=str(path), num_threads=2)
    interpreter.allocate_tensors()
    (taken,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    yield taken, result, interpreter.get_signature_list()
    scale, zero = taken["quantization"]
    for batch in 1, 4, 2:
        interpreter.resize_tensor_input(taken["index"], [batch, 8])
        interpreter.allocate_tensors()
        yield interpreter.get_input_details(), interpreter.get_output_details()
        codes = np.round(floats(batch, 8) / scale + zero).astype(taken["dtype"])
        interpreter.set_tensor(taken["index"], codes)
        interpreter.invoke()
        yield interpreter.get_tensor(result["index"])
    interpreter.tensor(taken["index"])()[1] = 7
    interpreter.invoke()
    yield interpreter.tensor(result["index"])().copy()
    yield raised(interpreter.set_tensor, taken["index"], floats(2, 8))
    yield raised(interpreter.set_tensor, taken["index"], codes[:1])
    yield raised(interpreter.resize_tensor_input, taken["index"], [3, 8], strict=True)
    yield raised(interpreter.get_signature_runner)
    yield raised(package.Interpreter), raised(package.Interpreter, model_content=b"not a model")


def signatures_script(package, path):
    interpreter = package.Interpreter(model_content=path.read_bytes())
    serving, other = map(interpreter.get_signature_runner, ["serving", "other"])
    yield other.get_input_details(), other.get_output_details()
    for batch in 3, 1, 6:
        yield other(x=floats(batch, 8)), serving(codes=integers(-9, 9, batch, 8))
        yield other.get_output_details(), serving.get_input_details()
    yield raised(other, y=floats(1, 8)), raised(interpreter.get_signature_runner, "absent")


@pytest.mark.parametrize(
    ("script", "has_signatures"),
    [(tensors_script, False), (tensors_script, True), (signatures_script, True)],
)
def test_a_litert_script_needs_only_another_import(tmp_path, script, has_signatures):
    (path := tmp_path / "model.tflite").write_bytes(lite_file(has_signatures))
    assert_same(list(script(litert, path)), list(script(real_litert, path)))


# ---- ExecuTorch ----


def two_methods():
    torch.manual_seed(0)
    batch = ({0: torch.export.Dim("batch", max=8)},)
    methods = {
        "encode": torch.export.export(
            torch.nn.Linear(4, 3), (torch.ones(2, 4),), None, dynamic_shapes=batch
        ),
        "forward": torch.export.export(torch.nn.Softmax(-1), (torch.ones(2, 3),)),
    }
    partitioners = {"encode": [XnnpackPartitioner()], "forward": []}
    lowered = to_edge_transform_and_lower(
        methods, partitioner=partitioners, constant_methods={"width": 3}
    )
    return lowered.to_executorch().buffer


def methods_script(package, path):
    runtime = package.Runtime.get()
    yield runtime.backend_registry.is_available("XnnpackBackend")
    for source in path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()):
        program = runtime.load_program(source, verification=package.Verification.Minimal)
        encode, forward = program.load_method("encode"), program.load_method("forward")
        x = torch.from_numpy(floats(5, 4))
        yield program.method_names, encode.execute((x,)), program.load_method("width").execute([])
        yield forward.execute(encode.execute([x[:2]]))
    for meta in encode.metadata, program.metadata("forward"):
        yield meta.name(), meta.num_inputs(), meta.num_outputs()
        for info in meta.input_tensor_meta(0), meta.output_tensor_meta(0):
            yield info.sizes(), info.dtype(), info.nbytes()
    yield raised(forward.execute, [x]), raised(program.load_method, "absent")


def test_an_executorch_script_needs_only_another_import(tmp_path):
    (path := tmp_path / "model.pte").write_bytes(two_methods())
    assert_same(list(methods_script(executorch, path)), list(methods_script(real_executorch, path)))


def test_pytorchs_tensors_are_inputs():
    x = torch.from_numpy(floats(3, 2)).requires_grad_().T
    session = pteron.load(programs.negation((2, 3)).to_bytes()).session()
    np.testing.assert_array_equal(session.run(x)[0], -x.detach().numpy())
    with pytest.raises(pteron.Error, match="input0.*cannot be read"):
        session.run(x.to("meta"))
    program = executorch.Runtime.get().load_program(programs.identity(BFLOAT16, (2, 3)).to_bytes())
    assert_same(program.load_method("forward").execute([x.bfloat16()]), [x.bfloat16().detach()])
