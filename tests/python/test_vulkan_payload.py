"""Payloads of ExecuTorch's Vulkan delegate."""

import numpy as np
import pytest

import pteron
from etvk_samples import SAMPLES
from operators import vulkan
from writers import pte
from writers.flat import i8, i32, u8
from writers.running import assert_close, floats, load, refusal, start
from writers.vulkan import Graph, Value, one_call

f16, f32, i64 = np.dtype("f2"), np.dtype("f4"), np.dtype("i8")


def run(graph, *inputs, **options):
    return start(graph.program(**options)).run(*inputs)


def doubling(**options):
    graph = Graph(**options)
    x = graph.input(f32, (3,))
    factor = graph.prepacked(np.full(3, 2, f32))
    graph.output(graph.call("aten.mul.Tensor", x, factor, out=graph.like(x)))
    return graph


# ---- Operators ----


@pytest.mark.parametrize("device", ["reference", "cpu"])
@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_own_operator(name, device):
    for arguments, wanted in SAMPLES[name]:
        graph, inputs = one_call(f"{name}.default", arguments, wanted)
        found = load(graph.program()).session(device=device, threads=1).run(*inputs)
        for got, want in zip(found, wanted, strict=True):
            assert got.dtype == want.dtype
            assert_close(got, want, 1e-4)


def test_every_own_operator_has_a_numeric_test():
    tested = {name.removeprefix("et_vk.").replace(".", "::") for name in SAMPLES}
    assert set(vulkan.sections()[0].supported) == tested | {"select_as_symint"}


@pytest.mark.parametrize(
    "name", ["q8ta_conv2d_pw", "q8ta_conv2d_dw", "q8ta_linear", "linear_q4gsw"]
)
def test_a_quantized_product_is_one_kernel(name):
    arguments, wanted = SAMPLES[f"et_vk.{name}"][0]
    graph, inputs = one_call(f"et_vk.{name}.default", arguments, wanted)
    session = start(graph.program())
    session.run(*inputs)
    assert len([step for step in session.steps() if step.op != "copy"]) == 1


def test_release_0_4_names_no_namespace():
    arguments, wanted = SAMPLES["et_vk.conv_with_clamp"][0]
    graph, inputs = one_call("conv_with_clamp.default", arguments, wanted, old=True)
    assert_close(run(graph, *inputs)[0], wanted[0])


def test_a_double_that_stands_for_an_integer_keeps_integers_exact():
    x = np.array([2**24, 2**24 + 1], np.int32)
    graph, inputs = one_call("aten.eq.Scalar", [x, 2.0**24], [x == 2**24])
    assert run(graph, *inputs)[0].tolist() == [True, False]


# ---- Types and constants ----


@pytest.mark.parametrize("old", [False, True])
def test_constants_by_key_or_by_offset(old):
    assert run(doubling(old=old), np.array([1, 2, 3], f32))[0].tolist() == [2, 4, 6]


@pytest.mark.parametrize("old", [False, True])
def test_an_int64_constant_declared_as_int32(old):
    graph = Graph(old=old)
    x, order = graph.input(f32, (4,)), graph.constant(np.array([3, 1, 2]))
    graph.output(graph.call("aten.index_select.default", x, 0, order, out=graph.tensor(f32, (3,))))
    assert run(graph, np.array([5, 6, 7, 8], f32))[0].tolist() == [8, 6, 7]


def test_narrowed_int64_stays_exact():
    graph = Graph()
    x = graph.input(i64, (2,))
    square = graph.call("aten.mul.Tensor", x, x, out=graph.like(x))
    graph.output(graph.call("aten.add.Tensor", square, x, 1, out=graph.like(x)))
    x = np.array([3_000_000_000, -7])
    np.testing.assert_array_equal(run(graph, x)[0], x * x + x)


def test_int32_wraps():
    x = np.array([2**31 - 1, 5], np.int32)
    graph, inputs = one_call("aten.add.Tensor", [x, x, 1], [x])
    np.testing.assert_array_equal(run(graph, *inputs)[0], x + x)


def cast_and_back(through, source):
    graph = Graph(force_fp16=True)
    x = graph.input(source, (2,))
    name, rest = "dim_order_ops._to_dim_order_copy.default", [None] * 4 + [False, [0]]
    cast = graph.call(name, x, *rest, out=graph.tensor(through, (2,)))
    graph.output(graph.call(name, cast, *rest, out=graph.tensor(f32, (2,))))
    return graph


def test_force_fp16_rounds_nothing():
    assert run(cast_and_back(f32, i64), np.array([2049, 100001]))[0].tolist() == [2049, 100001]
    x = np.array([1e5, 1.0001, -3], f32)
    np.testing.assert_array_equal(run(doubling(force_fp16=True), x)[0], x * 2)


def test_the_models_own_cast_to_half_rounds():
    assert run(cast_and_back(f16, f32), np.array([2049, 0.5], f32))[0].tolist() == [2048, 0.5]


# ---- Symbolic integers ----


def test_extents_follow_the_input():
    graph = Graph()
    x = graph.input(f32, (8, 6))
    rows = graph.call("sym_size.int", x, 0, out=graph.sym_int())
    more = graph.call("mul", rows, 2.0, out=graph.sym_int())
    y = graph.call("aten.view_copy.default", x, [more, 3], out=graph.tensor(f32, (16, 3)))
    graph.output(y, more)
    session = start(graph.program(pte.BOUNDED))
    for count in (8, 3):
        x = floats(count, 6)
        y, more = session.run(x)
        np.testing.assert_array_equal(y, x.reshape(-1, 3))
        assert more == 2 * count


def window(graph, first):
    end = graph.call("add", first, 2, out=graph.sym_int())
    table, out = graph.prepacked(np.arange(6, dtype=f32)), graph.tensor(f32, (2,))
    graph.output(graph.call("aten.slice_copy.Tensor", table, 0, first, end, 1, out=out))
    return graph


def test_select_as_symint():
    graph = Graph()
    positions = graph.input(i64, (2,))
    first = graph.call("et_vk.select_as_symint.default", positions, 0, -1, out=graph.sym_int())
    session = start(window(graph, first).program())
    assert session.run(np.array([0, 3]))[0].tolist() == [3, 4]
    with pytest.raises(pteron.Error):
        session.run(np.array([0, 5]))
    assert session.run(np.array([0, 1]))[0].tolist() == [1, 2]


def test_a_sym_int_is_bound_to_a_number_or_to_a_tensor():
    graph = Graph()
    first = graph.sym_input()
    window(graph, first).output(graph.call("sub", first, 1, out=graph.sym_int()))
    part, before = run(graph, 3)
    assert (part.tolist(), before) == ([3, 4], 2)
    one = Value(0, i64, (1,))
    part, before = run(graph, np.array([2]), inputs=[one], outputs=[graph.outputs[0], one])
    assert (part.tolist(), before.tolist()) == ([2, 3], [1])


# ---- State ----


@pytest.mark.parametrize("is_fused", [False, True])
@pytest.mark.parametrize("force_fp16", [False, True])
def test_caches_are_state(is_fused, force_fp16):
    graph = Graph(force_fp16=force_fp16)
    q, k, v = (graph.input(f32, (1, 1, 2, 4)) for _ in range(3))
    position, out = graph.sym_input(), graph.like(q)
    caches = [graph.constant(np.zeros((1, 5, 2, 4), f32)) for _ in range(2)]
    options = None, 0, True, None
    if is_fused:
        graph.call("sdpa_with_kv_cache.default", q, k, v, *caches, position, 1, *options, out=out)
    else:
        for new, cache in zip((k, v), caches, strict=True):
            graph.call("update_cache.default", new, cache, position, out=graph.tensor(f32, (1,)))
        graph.call("llama.custom_sdpa.default", q, *caches, position, *options, out=out)
    graph.output(out)

    session = start(graph.program())
    q, k, v = (floats(5, 2, 4, seed=seed) for seed in range(3))
    for i in range(5):
        weights = np.exp((k[: i + 1] * q[i]).sum(-1, keepdims=True) / 2)
        want = (weights * v[: i + 1]).sum(0) / weights.sum(0)
        assert_close(session.run(*(x[None, None, i] for x in (q, k, v)), i)[0][0, 0], want)


def two_buffers(*, aliased, swapped=False):
    """b *= x, then a += x, which start as 3 and 1. The result is a - b."""
    graph = Graph()
    a, b = graph.prepacked(np.full(2, 1, f32)), graph.prepacked(np.full(2, 3, f32))
    x = graph.input(f32, (2,))
    operands = (x, b) if swapped else (b, x)
    b = graph.call("aten.mul.Tensor", *operands, out=b if aliased else graph.like(x))
    a = graph.call("aten.add.Tensor", a, x, 1, out=a if aliased else graph.like(x))
    result = graph.call("aten.sub.Tensor", a, b, 1, out=graph.like(x))
    graph.output(*([] if aliased else [b, a]), result)
    return graph.program(outputs=[result])


@pytest.mark.parametrize("aliased", [False, True])
def test_mutable_buffers_are_state(aliased):
    model, x = load(two_buffers(aliased=aliased)), np.array([2, 1], f32)
    session = model.session()
    assert [session.run(x)[0].tolist() for _ in range(2)] == [[-3, -1], [-7, 0]]
    assert model.session().run(x)[0].tolist() == [-3, -1]
    session.reset()
    assert session.run(x)[0].tolist() == [-3, -1]


def test_the_only_constant_of_its_type_is_the_buffer():
    graph = Graph()
    last, x = graph.prepacked(np.ones(2, f32)), graph.input(f32, (2,))
    change = graph.call("aten.sub.Tensor", x, last, 1, out=graph.like(x))
    graph.output(x, change)
    session = start(graph.program(outputs=[change]))
    assert [session.run(np.full(2, x, f32))[0][0] for x in (4, 9, 7)] == [3, 5, -2]


def test_a_buffer_in_doubt_is_refused():
    assert "alias_buffer_mutations" in refusal(two_buffers(aliased=False, swapped=True))


# ---- Arguments that the payload does not list ----


@pytest.mark.parametrize("place", [0, 1])
def test_an_unused_input_is_passed_over(place):
    graph = doubling()
    inputs, arrays = list(graph.inputs), [np.array([1, 2, 3], f32)]
    inputs.insert(place, Value(0, f32, (5,)))
    arrays.insert(place, floats(5))
    assert run(graph, *arrays, inputs=inputs)[0].tolist() == [2, 4, 6]


def test_a_repeated_output_is_found_by_its_type():
    graph = doubling()
    y = graph.outputs[0]
    total = graph.call("aten.sum.dim_IntList", y, [0], False, None, out=graph.tensor(f32, ()))
    graph.output(total)
    found = run(graph, np.array([1, 2, 3], f32), outputs=[y, total, y])
    assert [x.tolist() for x in found] == [[2, 4, 6], 12, [2, 4, 6]]

    graph.outputs[1] = graph.call("aten.neg.default", y, out=graph.like(y))
    assert "does not say which it repeats" in refusal(graph.program(outputs=[y, y, y]))


# ---- Refusals ----


def test_unknown_operators_are_listed_together():
    graph = doubling()
    for name in ["et_vk.fused_ce.default", "aten.nonesuch.out", "pow"]:
        graph.call(name, graph.inputs[0], out=graph.like(graph.inputs[0]))
    message = refusal(graph.program())
    assert all(name in message for name in ["et_vk.fused_ce.default", "aten.nonesuch.out", "pow"])


def set_field(table, field, value):
    table.fields[field] = value


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda g: set_field(g.values[0].fields[1], 6, i8(9)), "unknown datatype 9"),
        (lambda g: g.tensor(f32, [1] * 9), "rank 9"),
        (lambda g: set_field(g.values[1].fields[1], 2, i32(7)), "constant 7 is out of range"),
        (lambda g: set_field(g.values[1], 0, u8(40)), "kind 40"),
        (lambda g: g.constants.__setitem__(0, bytes(5)), "has 5 bytes, wanted 12"),
        (lambda g: g.output(Value(99, f32, (3,))), "value 99 is out of range"),
        (lambda g: g.output(g.tensor(f32, (3,))), "used before it is computed"),
        (lambda g: g.call("sym_size.int", g.inputs[0], 0, out=1), "not of the kind"),
        (lambda g: set_field(g.chain[0], 2, None), "has no result"),
    ],
)
def test_a_wrong_payload_is_refused(spoil, words):
    graph = doubling()
    spoil(graph)
    assert words in refusal(graph.program())


def test_a_wrong_header_is_refused():
    graph = doubling(old=True)
    payload = graph.to_bytes()
    assert "cut short" in refusal(graph.program(payload=payload[:-4]))
    assert "VK00" in refusal(graph.program(payload=payload.replace(b"VK00", b"VK01")))


@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_damage_is_refused_or_harmless(name):
    arguments, wanted = SAMPLES[name][0]
    graph, _ = one_call(f"{name}.default", arguments, wanted)
    payload, random, refused = graph.to_bytes(), np.random.default_rng(0), 0
    for _ in range(25):
        damaged = np.frombuffer(payload, np.uint8).copy()
        damaged[random.integers(32, len(damaged), 3)] = random.integers(0, 12, 3)
        try:
            start(graph.program(payload=damaged.tobytes())).prepare()
        except pteron.Error:
            refused += 1
    assert refused > 0
