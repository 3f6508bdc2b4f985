"""Walks the schema's builtins. Each is compared with LiteRT's interpreter, or has a reason."""

import copy

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from operators import tflite as table
from writers import tflite_builtins, tflite_stateful
from writers.running import load
from writers.tflite import TYPES, Operator, Subgraph, Tensor, write

CASES = [*tflite_builtins.CASES, *tflite_stateful.CASES]


def members(enumeration):
    return {name: code for name, code in vars(enumeration).items() if name.isupper()}


def litert_runs(case, contents):
    kernels = OpResolverType["BUILTIN" if case.delegated else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
    interpreter = Interpreter(model_content=contents, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    main = case.subgraphs[0]
    for _ in range(case.runs):
        for index, example in zip(main.indices(main.inputs), main.examples()):
            interpreter.set_tensor(index, example)
        interpreter.invoke()
        yield [interpreter.get_tensor(index) for index in main.indices(main.outputs)]


def assert_matches(got, want, case):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "fc":
        np.testing.assert_allclose(got, want, rtol=case.tolerance, atol=case.tolerance)
    elif case.steps:
        np.testing.assert_allclose(got.astype(np.int64), want, rtol=0, atol=case.steps)
    else:
        np.testing.assert_array_equal(got, want)


def with_open_axes(subgraphs):
    """Lets every input extent vary that does not broadcast."""
    subgraphs = copy.deepcopy(subgraphs)
    for tensor in subgraphs[0].inputs:
        tensor.open_axes = [axis for axis, extent in enumerate(tensor.shape) if extent > 1]
    return subgraphs


@pytest.mark.parametrize(
    ("device", "extents"), [("cpu", list), ("reference", list), ("cpu", with_open_axes)]
)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.label)
def test_a_builtin_gives_what_litert_gives(case, device, extents):
    wanted = list(litert_runs(case, write(*case.subgraphs)))
    session = load(write(*extents(case.subgraphs))).session(device=device, threads=1)
    for _ in range(2):
        for outputs in wanted:
            for got, want in zip(session.run(*case.subgraphs[0].examples()), outputs, strict=True):
                assert_matches(got, want, case)
        session.reset()


def test_the_names_and_codes_are_the_schemas():
    assert dict(map(reversed, enumerate(table.builtin_names()))) == members(schema.BuiltinOperator)
    assert [name.lower() for name in members(schema.TensorType)][: len(TYPES)] == TYPES


@pytest.mark.parametrize(
    "name", sorted(members(schema.BuiltinOperator).keys() - table.NOT_OPERATORS)
)
def test_a_builtin_has_a_case_or_a_true_reason(name):
    reason = table.builtins().refused.get(name)
    if reason is None:
        assert any(o.name == name for case in CASES for o in case.subgraphs[0].operators)
    elif reason == table.NO_KERNEL:
        with pytest.raises(ValueError, match="Didn't find op"):
            Interpreter(model_content=write(Subgraph([Operator(name, [], [Tensor()])])))
    else:
        assert name.startswith(("HASHTABLE", "SKIP_GRAM", "DELEGATE", "STABLEHLO_CUSTOM_CALL"))
