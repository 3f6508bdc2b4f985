"""Walks coremltools' MIL operations. Every version of each is saved by coremltools and then run.

The oracle is coremltools' own value inference, or where it has none, PyTorch or NumPy.
"""

import gc

import coremltools as ct
import numpy as np
import pytest
import torch
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, Program, types
from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry

import operators.coreml
import pteron
from peers.coreml_samples import CASES, Fed, ints, real, t


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """Each conversion ends by collecting garbage, which would otherwise visit all of PyTorch."""
    gc.freeze()
    yield
    gc.unfreeze()


def saved(folder, build, inputs, ios=18, **options):
    """A session of what `build` makes of these inputs, and the operations that were saved."""
    target = getattr(ct.target, f"iOS{ios}")
    specs = {f"in{i}": spec for i, spec in enumerate(inputs)}
    program = Program()
    with Function(specs, opset_version=target) as function:
        function.set_outputs(list(build(*function.inputs.values())))
    program.add_function("main", function)
    model = ct.convert(
        program,
        minimum_deployment_target=target,
        compute_precision=ct.precision.FLOAT32,
        pass_pipeline=ct.PassPipeline.EMPTY,
        skip_model_load=True,
        **options,
    )
    model.save(str(folder / "model.mlpackage"))
    (block,) = model.get_spec().mlProgram.functions["main"].block_specializations.values()
    return pteron.load(folder / "model.mlpackage").session(), set(operation_types(block))


def operation_types(block):
    for operation in block.operations:
        yield operation.type
        for inner in operation.blocks:
            yield from operation_types(inner)


def placeholder(array):
    return mb.placeholder(array.shape, types.numpy_type_to_builtin_type(array.dtype))


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def substituted(argument, replace):
    if isinstance(argument, tuple):
        return tuple(substituted(item, replace) for item in argument)
    if isinstance(argument, Fed):
        return replace(argument)
    return argument


def applied(op, arguments, replace):
    results = listed(getattr(mb, op)(**{k: substituted(v, replace) for k, v in arguments.items()}))
    if op in ("constexpr_lut_to_sparse", "constexpr_sparse_blockwise_shift_scale"):
        return [mb.constexpr_sparse_to_dense(nonzero_data=results[1], mask=results[0])]
    return results


def inferred(op, arguments, ios):
    with Function({}, opset_version=getattr(ct.target, f"iOS{ios}")):
        results = applied(op, arguments, lambda fed: fed.value.copy())
        if op.startswith("constexpr_"):
            return [results[0].op.materialized_val_inference()]
        return [result.val for result in results]


def versions(op):
    """The first release of iOS with each definition of an operation."""
    first = {}
    for ios in range(15, 19):
        if definition := SSAOpRegistry.core_ops[op].get(getattr(ct.target, f"iOS{ios}")):
            first.setdefault(definition, ios)
    return first.items()


def suits(definition, arguments):
    parameters = definition.input_spec.input_types
    required = {name for name, parameter in parameters.items() if not parameter.optional}
    return required <= arguments.keys() <= parameters.keys()


RUNS = [
    pytest.param(op, ios, arguments, want, id=f"{op}-ios{ios}-{number}")
    for op, cases in CASES.items()
    for definition, ios in versions(op)
    for number, (arguments, want, releases) in enumerate(cases)
    if suits(definition, arguments) and ios in releases
]


@pytest.mark.parametrize(("op", "ios", "arguments", "want"), RUNS)
def test_operation(tmp_path, op, ios, arguments, want):
    fed = []
    substituted(tuple(arguments.values()), fed.append)
    inputs = [np.atleast_1d(f.value) for f in fed] + [np.zeros(1, np.float32)]
    inputs = [value.astype(np.int32) if value.dtype == bool else value for value in inputs]

    def build(*variables):
        remaining = iter(variables)

        def take(f):
            variable = next(remaining) if f.value.ndim else mb.squeeze(x=next(remaining))
            return mb.cast(x=variable, dtype="bool") if f.value.dtype == bool else variable

        # Adding the last input keeps a constant from being folded into the output.
        for result in applied(op, arguments, take):
            yield mb.add(x=mb.cast(x=result, dtype="fp32"), y=variables[-1])

    session, operations = saved(tmp_path, build, map(placeholder, inputs), ios)
    assert op in operations
    if want is None:
        want = tuple(inferred(op, arguments, ios))
    wanted = want if isinstance(want, tuple) else (want,)
    for got, right in zip(session.run(*inputs), wanted, strict=True):
        right = right.detach() if isinstance(right, torch.Tensor) else right  # noqa: PLW2901
        assert got.shape == np.atleast_1d(right).shape
        np.testing.assert_allclose(got, np.asarray(right, np.float64), rtol=1e-4, atol=1e-4)


# ---- Operations that need a program around them ----

TESTED_IN_PROGRAMS = set()


def covers(ops):
    TESTED_IN_PROGRAMS.update(ops.split())
    return pytest.mark.parametrize("ops", [set(ops.split())], ids=["all"])


@covers("cond")
def test_branch(tmp_path, ops):
    def build(x):
        positive = mb.greater(x=mb.reduce_sum(x=x), y=0.0)
        yield mb.cond(pred=positive, _true_fn=lambda: mb.exp(x=x), _false_fn=lambda: mb.abs(x=x))

    value = real(4, low=0.1)
    session, operations = saved(tmp_path, build, [placeholder(value)])
    assert ops <= operations
    np.testing.assert_allclose(session.run(value)[0], np.exp(value), rtol=1e-5)
    np.testing.assert_array_equal(session.run(-value)[0], value)


@covers("while_loop make_list list_scatter list_gather list_length list_read list_write")
def test_loop_over_a_list(tmp_path, ops):
    def build(first, count):
        def body(i, items):
            before = (mb.list_read(ls=items, index=mb.sub(x=i, y=back)) for back in (1, 2))
            total = mb.add(x=next(before), y=next(before))
            return mb.add(x=i, y=1), mb.list_write(ls=items, index=i, value=total)

        limit = mb.squeeze(x=count)
        items = mb.list_scatter(ls=mb.make_list(elem_shape=(3,)), indices=[0, 1], value=first)
        _, items = mb.while_loop(
            _cond=lambda i, _: mb.less(x=i, y=limit), _body=body, loop_vars=(2, items)
        )
        indices = mb.range_1d(start=0, end=mb.list_length(ls=items), step=1)
        yield mb.list_gather(ls=items, indices=indices)

    first = real(2, 3)
    session, operations = saved(tmp_path, build, map(placeholder, [first, ints(0)]))
    assert ops <= operations
    for count in (6, 2, 4):
        want = list(first)
        while len(want) < count:
            want.append(want[-1] + want[-2])
        np.testing.assert_allclose(session.run(first, ints(count))[0], want, rtol=1e-6)


@covers("read_state write_state")
def test_state(tmp_path, ops):
    def build(x, total):
        added = mb.add(x=mb.read_state(input=total), y=x)
        yield mb.mul(x=mb.coreml_update_state(state=total, value=added), y=np.float16(2))

    value = np.float16([1, 2.5])
    state = mb.state_tensor_placeholder((2,), types.fp16)
    session, operations = saved(tmp_path, build, [placeholder(value), state])
    assert ops <= operations
    for turn in (1, 2, 3):
        np.testing.assert_array_equal(session.run(value)[0], 2 * turn * value)


@covers("classify")
def test_classifier(tmp_path, ops):
    config = ct.ClassifierConfig(["ant", "bee", "cricket"])
    scores = np.float32([[0, 1, 3]])
    session, operations = saved(
        tmp_path, lambda x: [mb.softmax(x=x)], [placeholder(scores)], classifier_config=config
    )
    assert ops <= operations
    label, probabilities = session.run(scores)
    assert label == "cricket"
    np.testing.assert_allclose(probabilities, t(scores[0]).softmax(0), rtol=1e-5)


@covers("random_uniform random_normal random_bernoulli random_categorical")
def test_distributions(tmp_path, ops):
    count, odds = 20_000, np.float32([[1, 2, 5]])

    def build(shape, weights):
        yield mb.random_uniform(shape=shape, low=-1.0, high=5.0)
        yield mb.random_normal(shape=shape, mean=3.0, stddev=2.0)
        yield mb.random_bernoulli(shape=shape, prob=0.2)
        yield mb.random_categorical(x=weights, mode="probs", size=count)
        yield mb.random_categorical(x=mb.log(x=weights), size=count)

    session, operations = saved(tmp_path, build, map(placeholder, [ints(count), odds]))
    assert ops <= operations
    uniform, normal, coin, *dice = session.run(ints(count), odds)
    quantiles = np.linspace(0.1, 0.9, 9)
    gauss = torch.distributions.Normal(3, 2).icdf(t(quantiles))
    assert -1 <= uniform.min() < uniform.max() < 5
    np.testing.assert_allclose(np.quantile(uniform, quantiles), 6 * quantiles - 1, atol=0.1)
    np.testing.assert_allclose(np.quantile(normal, quantiles), gauss, atol=0.1)
    np.testing.assert_allclose(np.bincount(coin.astype(int)) / count, [0.8, 0.2], atol=0.02)
    for rolls in dice:
        np.testing.assert_allclose(
            np.bincount(rolls[0].astype(int)) / count, odds[0] / 8, atol=0.02
        )
    assert abs(np.corrcoef(uniform, coin)[0, 1]) < 0.03
    assert not np.array_equal(session.run(ints(count), odds)[0], uniform)


def test_every_operation_is_imported_and_tested_or_has_a_reason():
    (section,) = operators.coreml.sections()
    known = {*SSAOpRegistry.core_ops, *SSAOpRegistry.dialect_ops, "write_state"}
    assert sorted([*section.supported, *section.refused]) == sorted(known)
    by_case = set(section.supported) - TESTED_IN_PROGRAMS
    defined = {(op, ios) for op in by_case for _, ios in versions(op)}
    assert defined == {run.values[:2] for run in RUNS}
