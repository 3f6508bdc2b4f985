"""Core ML packages and compiled folders that the tests write: what is read, and what is refused."""

import itertools
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pteron
from writers import coreml
from writers.coreml import Blob, Block, Function, Type, narrow, tensor

F16, F32, I32 = np.float16, np.float32, np.int32
SPECIFICATION = "Data/com.apple.CoreML/model.mlmodel"


def real(*shape, dtype=F32):
    return np.random.default_rng(shape).uniform(-2, 2, shape).astype(dtype)


def whole(high, *shape):
    return np.random.default_rng(shape).integers(0, high, shape)


@pytest.fixture(params=[coreml.package, coreml.compiled])
def form(request):
    return request.param


@pytest.fixture
def load_files(tmp_path):
    folders = (tmp_path / f"model{i}" for i in itertools.count())
    return lambda files: pteron.load(coreml.save(files, next(folders)))


@pytest.fixture
def load(form, load_files):
    return lambda *functions: load_files(form(*functions))


def unary(op="relu", name="main", **flexibility):
    f = Function(name=name)
    x = f.input("x", F32, (2, 3), **flexibility)
    f.outputs = [f.op(op, x.type, x=x)]
    return f


def scaled(weights):
    f = Function()
    x = f.input("x", F32, (4,))
    f.outputs = [f.op("mul", x.type, x=x, y=f.const(weights))]
    return f


# ---- Inputs and outputs ----


def test_inputs_are_in_the_programs_order(form, load):
    f = Function()
    z, a = f.input("z", F32, (2, 3)), f.input("a", I32, (3,))
    as_float = f.op("cast", tensor(F32, 3), x=a, dtype="fp32")
    f.outputs = [f.op("sub", z.type, x=z, y=as_float), f.op("reduce_sum", tensor(I32), x=a)]
    model = load(f)
    assert (model.format, model.methods) == ("coreml", ["main"])
    inputs = [(i.name, i.dtype, i.shape) for i in model.inputs()]
    order = 1 if form is coreml.package else -1
    assert inputs == [("z", "float32", (2, 3)), ("a", "int32", (3,))][::order]
    difference, total = model.session().run(*[real(2, 3), I32([1, -2, 4])][::order])
    assert_array_equal(difference, real(2, 3) - F32([1, -2, 4]))
    assert_array_equal(total, I32([3]), strict=True)


def test_halves_are_computed_as_float32_and_narrowed_at_the_end(load):
    f = Function()
    x = f.input("x", F32, (1,))
    half = f.op("cast", tensor(F16, 1), x=x, dtype="fp16")
    huge = f.op("mul", half.type, x=half, y=half)
    f.outputs = [f.op("sqrt", half.type, x=huge)]
    assert_array_equal(load(f).session().run(F32([1000]))[0], F16([1000]), strict=True)


def test_an_operations_definition_wins_over_its_declared_shape(load):
    """coremltools leaves a select's condition out of the shape that it infers."""
    f = Function()
    x = f.input("x", F32, (3,))
    chosen = f.op("select", x.type, cond=np.eye(3, dtype=bool), a=x, b=0.0)
    f.outputs = [f.op("identity", tensor(F32, 3, 3), x=chosen)]
    assert_array_equal(load(f).session().run(real(3))[0], np.diag(real(3)))


def test_each_function_is_a_method(load):
    model = load(unary("relu", "second"), unary("abs", "first"))
    assert model.methods == ["second", "first"]
    session, x = model.session(), real(2, 3)
    assert_array_equal(session.run(x)[0], x.clip(0))
    assert_array_equal(session.run(x, method="first")[0], abs(x))


def test_a_range_of_shapes(load):
    f = Function()
    x = f.input("x", F32, (2, 4), ranges=[(1, 5), (4, 4)])
    rows = f.op("gather", tensor(I32), x=f.op("shape", tensor(I32, 2), x=x), indices=0)
    shape = f.op("concat", tensor(I32, 3), values=(2, rows, -1), axis=0)
    f.outputs = [f.op("reshape", tensor(F32, 2, None, None), x=x, shape=shape)]
    session = load(f).session()
    for count in (5, 1, 2):
        assert_array_equal(session.run(real(count, 4))[0], real(count, 4).reshape(2, count, 2))
    with pytest.raises(pteron.Error, match="'x'"):
        session.run(real(6, 4))


def test_a_range_with_no_upper_bound(load):
    session = load(unary(ranges=[(2, 2), (1, -1)])).session()
    assert_array_equal(session.run(real(2, 999))[0], real(2, 999).clip(0))


def test_enumerated_shapes(load):
    session = load(unary(choices=[(2, 3), (4, 8)])).session()
    with pytest.raises(pteron.Error, match="input 'x'.*enumerated shapes"):
        session.run(real(2, 8))
    for shape in [(2, 3), (4, 8)]:
        assert_array_equal(session.run(real(*shape))[0], real(*shape).clip(0))


@pytest.mark.parametrize(
    ("colors", "order"), [("rgb", [0, 1, 2]), ("bgr", [2, 1, 0]), ("gray", [0])]
)
@pytest.mark.parametrize("flexibility", ["ranges", "choices"])
def test_pictures_are_given_as_rgb(load, colors, order, flexibility):
    n = len(order)
    sizes = {"ranges": [(1, 1), (n, n), (2, 3), (4, 7)], "choices": [(1, n, 2, 4), (1, n, 3, 7)]}
    f = Function()
    x = f.input("picture", F32, (1, n, 2, 4), colors=colors, **{flexibility: sizes[flexibility]})
    f.outputs = [f.op("mul", x.type, x=x, y=0.5)]
    model = load(f)
    assert (model.inputs()[0].mean, model.inputs()[0].std) == ((0,) * n, (1,) * n)
    pixels = whole(256, 1, n, 3, 7).astype(F32)
    assert_array_equal(model.session().run(pixels)[0], pixels[:, order] / 2)


@pytest.mark.parametrize("classes", [["ant", "bumblebee", "fly"], [7, -1, 2**40]])
def test_a_classifier_gives_a_label_and_probabilities(load, classes):
    f = Function()
    x = f.input("x", F32, (1, 3))
    f.classify(f.op("softmax", x.type, x=x), classes)
    model = load(f)
    assert list(model.outputs()[1].labels) == [str(name) for name in classes]
    session = model.session()
    for scores, name in zip(np.eye(3, dtype=F32), classes):
        label, probabilities = session.run(scores[None])
        assert label == name
        assert_allclose(probabilities, np.exp(scores) / np.exp(scores).sum(), rtol=1e-5)


def test_a_specification_without_weights_can_stand_alone(tmp_path):
    path, other = tmp_path / "whole.mlmodel", tmp_path / "part.mlmodel"
    path.write_bytes(coreml.package(scaled(real(4)))[SPECIFICATION])
    assert_array_equal(pteron.load(path).session().run(real(4))[0], real(4) ** 2)
    other.write_bytes(coreml.package(scaled(Blob(real(4))))[SPECIFICATION])
    with pytest.raises(pteron.Error, match="weight.bin.*open the package"):
        pteron.load(other)


# ---- State and control flow ----


def cache_writer(name="main"):
    f = Function(name=name)
    row, position = f.input("row", F32, (1, 2)), f.input("slot", I32, (1,))
    cache = f.parameter("cache", Type("fp16", (3, 2), "state"))
    begin = f.op("concat", tensor(I32, 2), values=(position, I32([0])), axis=0)
    end = f.op("add", begin.type, x=begin, y=I32([1, 2]))
    old = f.op("read_state", tensor(F16, 3, 2), input=cache)
    new = f.op("slice_update", old.type, x=old, update=row, begin=begin, end=end)
    f.ops("write_state", [], input=cache, data=new)
    f.outputs = [f.op("read_state", tensor(F32, 3, 2), input=cache)]
    return f


def test_functions_share_state_until_it_is_reset(load):
    session = load(cache_writer("prefill"), cache_writer("decode")).session()
    a, b = real(2, 1, 2)
    session.run(a, I32([2]), method="prefill")
    with pytest.raises(pteron.Error):
        session.run(b, I32([3]), method="decode")
    assert_array_equal(session.run(b, I32([0]), method="decode")[0], [b[0], [0, 0], a[0]])
    assert session.read_state("cache").dtype == F32
    session.reset()
    assert_array_equal(session.run(a, I32([1]))[0], [[0, 0], a[0], [0, 0]])


def test_a_loop_with_a_branch_and_a_growing_result(load):
    f = Function()
    start = f.input("start", I32, (1,))
    types = [start.type, tensor(I32, None)]
    condition, body = Block("c"), Block("b")
    n, _ = map(condition.parameter, ("n", "path"), types)
    condition.outputs = [condition.op("greater", tensor(bool, 1), x=n, y=1)]
    n, path = map(body.parameter, ("n", "path"), types)
    odd, even = Block("odd"), Block("even")
    odd.outputs = [odd.op("add", n.type, x=odd.op("mul", n.type, x=n, y=3), y=1)]
    even.outputs = [even.op("floor_div", n.type, x=n, y=2)]
    is_odd = body.op("cast", tensor(bool), x=body.op("mod", n.type, x=n, y=2), dtype="bool")
    n = body.op("cond", n.type, pred=is_odd, blocks=[odd, even])
    body.outputs = [n, body.op("concat", path.type, values=(path, n), axis=0)]
    f.outputs = f.ops("while_loop", types, [condition, body], loop_vars=(start, start))[1:]
    session = load(f).session()
    assert session.run(I32([3]))[0].tolist() == [3, 10, 5, 16, 8, 4, 2, 1]
    assert session.run(I32([1]))[0].tolist() == [1]


def test_a_list_takes_its_shape_from_what_is_written(load):
    f = Function()
    x = f.input("x", F32, (2,), ranges=[(1, 4)])
    kind = Type("fp32", (None, None), "list")
    items = f.op("make_list", kind, elem_shape="unknown")
    items = f.op("list_write", kind, ls=items, index=2, value=x)
    f.outputs = [f.op("list_gather", tensor(F32, 2, None), ls=items, indices=[2, 0])]
    assert_array_equal(load(f).session().run(real(3))[0], [real(3), np.zeros(3)])


def test_a_recurrent_network_over_any_number_of_steps(load):
    f = Function()
    x = f.input("x", F32, (2, 1, 3), ranges=[(1, 9), (1, 1), (3, 3)])
    weights = {"weight_ih": real(2, 3), "weight_hh": real(2, 2), "initial_h": real(1, 2)}
    types = [tensor(F32, None, 1, 2), tensor(F32, 1, 2)]
    f.outputs = f.ops("rnn", types, x=x, output_sequence=True, **weights)
    session = load(f).session()
    for steps in (1, 5):
        want = [real(1, 2)]
        for step in real(steps, 1, 3):
            want.append(np.tanh(step @ real(2, 3).T + want[-1] @ real(2, 2).T))
        assert_allclose(session.run(real(steps, 1, 3))[0], want[1:], atol=1e-5)


def test_a_slice_at_a_position_that_is_data_still_broadcasts(load):
    f = Function()
    x, at = f.input("x", F32, (4,)), f.input("y", I32, (1,))
    end = f.op("add", at.type, x=at, y=1)
    one = f.op("slice_by_index", tensor(F32, None), x=x, begin=at, end=end)
    f.outputs = [f.op("mul", x.type, x=x, y=one)]
    assert_array_equal(load(f).session().run(real(4), I32([2]))[0], real(4) * real(4)[2])


@pytest.mark.parametrize(("slope", "is_hardswish"), [(F16(1 / 6), True), (F16(0.2), False)])
def test_only_hardswish_is_taken_for_hardswish(load, slope, is_hardswish):
    f = Function()
    x = f.input("x", F32, (9,))
    cut = f.op("thresholded_relu", x.type, x=x, alpha=-3.0)
    gate = f.op("sigmoid_hard", x.type, x=cut, alpha=slope, beta=0.5)
    f.outputs = [f.op("mul", x.type, x=cut, y=gate)]
    values = np.linspace(-4, 4, 9, dtype=F32)
    want = values * (values * (1 / 6 if is_hardswish else float(slope)) + 0.5).clip(0, 1)
    assert_allclose(load(f).session().run(values)[0], want, atol=1e-6)


def test_a_spelled_out_rms_norm_is_one_step(load):
    f = Function()
    x, row = f.input("x", F32, (2, 8)), tensor(F32, 2, 1)
    mean = f.op("reduce_mean", row, x=f.op("mul", x.type, x=x, y=x), axes=[-1], keep_dims=True)
    scale = f.op("rsqrt", row, x=f.op("add", row, x=mean, y=0.25), epsilon=0.5)
    f.outputs = [f.op("mul", x.type, x=x, y=scale)]
    session, values = load(f).session(), real(2, 8)
    want = values / np.sqrt((values**2).mean(1, keepdims=True) + 0.75)
    assert_allclose(session.run(values)[0], want, rtol=1e-5)
    assert [step.op for step in session.steps()] == ["norm"]


# ---- Weights ----


@pytest.fixture(params=[Blob, lambda value: value], ids=["in_file", "immediate"])
def place(request):
    return request.param


@pytest.fixture
def decompressed(load):
    """A weight of shape [4, 8], as a linear layer sees it."""

    def run(make):
        f = Function()
        x = f.input("x", F32, (8, 8))
        f.outputs = [f.op("linear", tensor(F32, 8, 4), x=x, weight=make(f, tensor(F16, 4, 8)))]
        return load(f).session().run(np.eye(8, dtype=F32))[0].T

    return run


@pytest.mark.parametrize("dtype", [F16, F32])
def test_every_kind_of_number_is_read_exactly(load, place, dtype):
    values = np.array([-np.inf, np.nan, np.finfo(dtype).tiny, -np.finfo(dtype).max], dtype)
    got = load(scaled(place(values))).session().run(np.ones(4, F32))[0]
    assert_array_equal(got, values)


def test_decimal_numbers_in_the_text(load_files):
    files = coreml.compiled(scaled(F32([1, 1, 1, 1])))
    ones = ", ".join([(1.0).hex()] * 4).encode()
    files["model.mil"] = files["model.mil"].replace(ones, b"3, -0.1, 2.5e+3, 1e-5")
    got = load_files(files).session().run(np.ones(4, F32))[0]
    assert_array_equal(got, F32([3, -0.1, 2500, 1e-5]))


@pytest.mark.parametrize("bits", [1, 2, 3, 4, 6, 8])
def test_a_palette_for_each_group_of_rows(decompressed, place, bits):
    indices, table = whole(2**bits, 4, 8).astype(np.uint8), real(2, 1, 2**bits, 1, dtype=F16)
    stored = place(narrow(f"uint{bits}", indices))
    got = decompressed(lambda f, t: f.op("constexpr_lut_to_dense", t, indices=stored, lut=table))
    assert_array_equal(got, table[[[0], [0], [1], [1]], 0, indices, 0])


@pytest.mark.parametrize("bits", [1, 2, 4, 6, 8])
def test_a_palette_of_ios16(decompressed, place, bits):
    indices, table = whole(2**bits, 4, 8), real(2**bits, dtype=F16)
    packed = {"indices": place(coreml.pack_bits(indices, bits)), "shape": np.uint32([4, 8])}
    got = decompressed(lambda f, t: f.op("constexpr_lut_to_dense", t, lut=table, **packed))
    assert_array_equal(got, table[indices])


@pytest.mark.parametrize("dtype", [F16, F32])
@pytest.mark.parametrize("blocks", [(1, 1), (1, 4), (2, 2), (4, 8)])
@pytest.mark.parametrize(("vector", "axis"), [(1, 0), (2, 0), (3, 1), (40, 1)])
def test_palettes_of_blocks_and_vectors(load, dtype, blocks, vector, axis):
    indices, table = whole(8, 4, 8).astype(np.uint8), real(*blocks, 8, vector, dtype=dtype)
    rows, columns = np.indices(indices.shape)
    picked = table[rows * blocks[0] // 4, columns * blocks[1] // 8, indices]
    want = np.moveaxis(picked, -1, axis + 1).reshape((4, -1) if axis else (-1, 8))
    f = Function()
    x = f.input("x", F32, want.shape)
    parts = {"indices": Blob(narrow("uint3", indices)), "lut": Blob(table), "vector_axis": axis}
    weight = f.op("constexpr_lut_to_dense", tensor(dtype, *want.shape), **parts)
    f.outputs = [f.op("mul", x.type, x=x, y=weight)]
    assert_array_equal(load(f).session().run(np.ones(want.shape, F32))[0], want)


def test_an_index_past_its_palette_is_refused(decompressed):
    parts = {"indices": np.full((4, 8), 4, np.uint8), "lut": real(1, 1, 4, 1, dtype=F16)}
    with pytest.raises(pteron.Error, match="is 4, wanted 0 to 3"):
        decompressed(lambda f, t: f.op("constexpr_lut_to_dense", t, **parts))


def test_blocks_of_four_bits(decompressed, place):
    data, offset, scale = whole(16, 4, 8) - 8, whole(16, 4, 2) - 8, real(4, 2, dtype=F16)
    parts = {"data": place(narrow("int4", data)), "offset": narrow("int4", offset), "scale": scale}
    got = decompressed(lambda f, t: f.op("constexpr_blockwise_shift_scale", t, **parts))
    assert_allclose(got, (data - offset.repeat(4, 1)) * scale.repeat(4, 1), atol=1e-5)


def test_sparse_weights_with_a_quantized_palette(decompressed, place):
    mask, table = whole(2, 4, 8), np.int8([-9, 4, 7, 100])
    indices = whole(4, mask.sum())

    def make(f, dense):
        types = [Type("uint1", (4, 8)), Type("int8", indices.shape)]
        kept, codes = f.ops(
            "constexpr_lut_to_sparse",
            types,
            indices_mask=place(narrow("uint1", mask)),
            indices_nonzero_data=place(narrow("uint2", indices)),
            lut=table.reshape(1, 1, 4, 1),
        )
        kept, values = f.ops(
            "constexpr_sparse_blockwise_shift_scale",
            [types[0], tensor(F16, indices.size)],
            data_mask=kept,
            nonzero_data=codes,
            scale=F16([[0.5]]),
            offset=np.int8([[3]]),
        )
        return f.op("constexpr_sparse_to_dense", dense, nonzero_data=values, mask=kept)

    want = np.zeros((4, 8))
    want[mask == 1] = (table[indices] - 3) / 2
    assert_array_equal(decompressed(make), want)


def test_a_mask_that_disagrees_with_its_data(decompressed):
    parts = {"nonzero_data": real(3), "mask": narrow("uint1", np.ones((4, 8), int))}
    with pytest.raises(pteron.Error, match="32 bits set, for 3 nonzero"):
        decompressed(lambda f, t: f.op("constexpr_sparse_to_dense", t, **parts))


# ---- Refusals ----


def test_every_unknown_operation_is_named_at_once(load):
    f, inner = unary("levitate"), Block("inner")
    inner.outputs = [inner.op("custom_layer", tensor(F32))]
    f.op("cond", tensor(F32), pred=True, blocks=[inner, inner])
    with pytest.raises(pteron.Error, match="levitate.*custom_layer'; convert") as refusal:
        load(f).session().prepare()
    assert refusal.value.status == pteron.Status.UNSUPPORTED


def test_a_later_opset(load):
    f = unary()
    f.ios = 99
    with pytest.raises(pteron.Error, match="opset (CoreML89|ios99)"):
        load(f).session().prepare()


@pytest.mark.parametrize(
    ("kind", "name"), [(500, "NeuralNetwork"), (403, "NeuralNetwork"), (202, "Pipeline")]
)
def test_older_kinds_of_model(tmp_path, load_files, kind, name):
    specification = coreml.message((1, 4), (2, b""), (kind, b""))
    (tmp_path / "old.mlmodel").write_bytes(specification)
    with pytest.raises(pteron.Error, match=name):
        pteron.load(tmp_path / "old.mlmodel")
    with pytest.raises(pteron.Error, match=name):
        load_files(coreml.package(unary()) | {SPECIFICATION: specification})
    with pytest.raises(pteron.Error, match=name):
        load_files({"coremldata.bin": struct.pack("<I60x", kind)})


@pytest.mark.parametrize("name", ["coremldata.bin", "model.mil", "weights/weight.bin"])
def test_a_file_of_ciphertext(load_files, name):
    files = coreml.compiled(scaled(Blob(real(4))))
    files[name] = np.random.default_rng(0).bytes(len(files[name]))
    with pytest.raises(pteron.Error, match="is (damaged or )?encrypted"):
        load_files(files).session().prepare()


def test_a_folder_of_something_else(load_files):
    with pytest.raises(pteron.Error, match="no Manifest.json.*no coremldata.bin"):
        load_files({"notes.txt": b""})


@pytest.mark.parametrize("path", ["@model_path/{up}other.bin", "{folder}/other.bin"])
def test_a_path_to_weights_cannot_lead_outside(tmp_path, form, load, path):
    (tmp_path / "other.bin").write_bytes(bytes(256))
    up = "../" * (3 if form is coreml.package else 1)
    with pytest.raises(pteron.Error, match="leads outside the package"):
        load(scaled(Blob(real(4), path.format(up=up, folder=tmp_path))))


def test_the_manifest_cannot_lead_outside(tmp_path, load_files):
    files = coreml.package(unary())
    (tmp_path / "model.mlmodel").write_bytes(files[SPECIFICATION])
    files["Manifest.json"] = files["Manifest.json"].replace(b"com.apple.CoreML", b"../..")
    with pytest.raises(pteron.Error, match="leads outside the package"):
        load_files(files)


def test_a_link_cannot_lead_outside(tmp_path, form):
    folder = coreml.save(form(scaled(Blob(real(4)))), tmp_path / "model")
    weights = next(folder.rglob("weight.bin"))
    weights.symlink_to(weights.rename(tmp_path / "outside.bin"))
    with pytest.raises(pteron.Error, match="leads outside the package"):
        pteron.load(folder)


@pytest.mark.parametrize(("depth", "sentence"), [(100, "not valid JSON"), (10**6, "the limit is")])
def test_a_deep_manifest_is_refused(load_files, depth, sentence):
    with pytest.raises(pteron.Error, match=f"Manifest.json.*{sentence}"):
        load_files({"Manifest.json": b"[" * depth + b"]" * depth})


def test_nesting_is_bounded(load):
    f = block = unary()
    for depth in range(40):
        inner = Block(f"level{depth}_")
        block.ops("cond", [], [inner], pred=True)
        block = inner
    with pytest.raises(pteron.Error, match="nested more than"):
        load(f)


@pytest.mark.parametrize(
    ("op", "arguments", "sentence"),
    [
        ("add", {}, "add 'v1_0'.*'y' is missing"),
        ("add", {"y": "text"}, "'y' is not a dense tensor"),
        ("add", {"y": coreml.Variable("ghost", tensor(F32))}, "nothing defines 'ghost'"),
        ("gelu", {"mode": "ROUGH"}, "mode is 'ROUGH', wanted one of: EXACT"),
        ("transpose", {"perm": [0]}, "'perm' has 1 elements, wanted 2"),
        ("transpose", {"perm": [1, 0]}, "output 'v1_0'.*is 3, wanted 2"),
    ],
)
def test_an_error_names_its_operation(load, op, arguments, sentence):
    f = unary()
    f.outputs = [f.op(op, tensor(F32, 2, 3), x=f.outputs[0], **arguments)]
    with pytest.raises(pteron.Error, match=sentence):
        load(f).session().prepare()


def test_an_error_in_the_text_names_its_line(load_files):
    files = coreml.compiled(unary())
    files["model.mil"] = files["model.mil"].replace(b"relu(x =", b"relu(x :")
    with pytest.raises(pteron.Error, match="model.mil, line 5: found ': x.*wanted '='"):
        load_files(files)


def test_damage_anywhere_is_an_error_at_worst(tmp_path, form):
    f = cache_writer()
    f.classify(f.op("mul", tensor(F32, 3, 2), x=f.outputs[0], y=Blob(real(2))), list("abcdef"))
    files, random, refused = form(f), np.random.default_rng(0), 0
    folder = coreml.save(files, tmp_path)
    for name, contents in files.items():
        for at in random.integers(len(contents), size=60):
            for rest in (b"", random.bytes(1) + contents[at + 1 :]):
                (folder / name).write_bytes(contents[:at] + rest)
                try:
                    pteron.load(folder).session(threads=1).prepare()
                except pteron.Error:
                    refused += 1
        (folder / name).write_bytes(contents)
    assert refused > 40 * len(files)
