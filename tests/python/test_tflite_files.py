"""What a .tflite file can hold beside its operators, and what is refused."""

import contextlib
import wave

import numpy as np
import pytest
from PIL import Image

import command
import pteron
from writers import tflite
from writers.flat import boolean, f32, i8, i32, u64
from writers.running import assert_close, floats, integers, load, refusal, start
from writers.tflite import (
    Operator,
    Signature,
    Subgraph,
    Tensor,
    constant,
    given,
    options,
    variable,
    write,
)
from writers.tflite_custom import frames, front_end

X = floats(2, 3)


def unary(name, x=None):
    return Subgraph([Operator(name, [x or given(X)], [Tensor()])])


def running_sum(x, initial=None):
    """The subgraphs of a model that adds its input to a variable, with 1 for the initializer."""
    handles, old, new = [Tensor("resource"), Tensor("resource")], Tensor(shape=x.shape), Tensor()
    named = [Operator("VAR_HANDLE", [], [h], options("", "total")) for h in handles]
    steps = [
        Operator("CALL_ONCE", [], [], options(i32(1))),
        named[0],
        Operator("READ_VARIABLE", handles[:1], [old]),
        Operator("ADD", [old, x], [new]),
        Operator("ASSIGN_VARIABLE", [handles[0], new], []),
    ]
    first = constant(np.zeros(x.shape, np.float32) if initial is None else initial)
    assign = Operator("ASSIGN_VARIABLE", [handles[1], first], [])
    return Subgraph(steps, [new]), Subgraph([named[1], assign], [])


def test_a_file_without_signatures_has_main_and_its_tensors_names():
    model = load(write(unary("NEG", given(X, name="pixels"))))
    assert (model.format, model.methods) == ("tflite", ["main"])
    assert [info.name for info in (*model.inputs(), *model.outputs())] == ["pixels", "output0"]


def test_signatures_name_methods_and_tensors_and_keep_the_subgraphs_order():
    a, b, difference = given(X), given(X), Tensor()
    subtract, negate = Subgraph([Operator("SUB", [a, b], [difference])]), unary("NEG")
    signatures = [
        Signature("subtract", 1, {"b": b, "a": a}, {"difference": difference}),
        Signature("negate", 0, {"x": negate.inputs[0]}, {"y": negate.outputs[0]}),
    ]
    model = load(write(negate, subtract, signatures=signatures))
    assert model.methods == ["subtract", "negate"]
    assert [info.name for info in model.inputs()] == ["a", "b"]
    session = model.session(threads=1)
    assert_close(session.run_named({"b": X, "a": 3 * X})["difference"], 2 * X)
    assert_close(session.run(X, method="negate")[0], -X)


@pytest.mark.parametrize(
    ("fields", "name", "want"),
    [("narrow", "NEG", -X), ("wide", "NEG", -X), ("both", "SIGN", np.sign(X))],
)
def test_either_field_may_hold_the_code(fields, name, want):
    assert_close(start(write(unary(name), code_fields=fields)).run(X)[0], want)


def test_buffers_and_custom_options_may_follow_the_flatbuffer_unaligned():
    w, y = floats(4, 3), Tensor()
    product = Operator("FULLY_CONNECTED", [given(X), constant(w), None], [y])
    custom = Operator("Count", [y], [Tensor(shape=(2, 4))], {9: u64(2001), 10: u64(5)})
    contents = write(Subgraph([product, custom]), buffers_from=2001)
    session = start(contents, custom_ops={"Count": lambda y, options: y * len(options)})
    assert_close(session.run(X)[0], 5 * X @ w.T)
    assert "damaged" in refusal(write(Subgraph([product]), buffers_from=2001)[:-1])


def test_open_axes_take_any_extent_and_shapes_follow_them():
    x = given(floats(1, 4, 4, 2), open_axes=[0, 1, 2])
    pooled, shape, extents, count, flat = Tensor(), *(Tensor("int32") for _ in range(3)), Tensor()
    steps = [
        Operator("MAX_POOL_2D", [x], [pooled], options(i8(0), *map(i32, (2, 2, 2, 2)))),
        Operator("SHAPE", [pooled], [shape]),
        Operator("GATHER", [shape, constant([0, 1, 2, 3])], [extents]),
        Operator("REDUCE_PROD", [extents, constant([0])], [count], options(boolean(True))),
        Operator("RESHAPE", [pooled, count], [flat]),
    ]
    model = load(write(Subgraph(steps)))
    assert model.inputs()[0].dynamic_axes == (0, 1, 2)
    session = model.session(threads=1)
    for n, height, width in ((1, 4, 4), (3, 5, 2)):
        x = floats(n, height, width, 2)
        padded = np.pad(x, [(0, 0), (0, height % 2), (0, 0), (0, 0)], constant_values=-np.inf)
        want = padded.reshape(n, -1, 2, width // 2, 2, 2).max((2, 4))
        assert_close(session.run(x)[0], want.reshape(-1))
        assert [step.op for step in session.steps()] == ["pool"]
    with pytest.raises(pteron.Error, match="input"):
        session.run(floats(1, 4, 4, 3))


def test_a_recurrence_takes_any_length_and_keeps_its_state():
    w, r, bias = floats(4, 3), floats(4, 4) / 2, floats(4)
    x, state = given(floats(1, 1, 3), open_axes=[1]), variable(1, 4, name="hidden")
    inputs = [x, constant(w), constant(r), constant(bias), state]
    tanh = options(boolean(False), i8(4))
    session = start(
        write(Subgraph([Operator("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, [Tensor()], tanh)]))
    )
    hidden = [np.zeros(4)]
    for length in (5, 1, 2):
        x = floats(1, length, 3)
        for row in x[0]:
            hidden.append(np.tanh(w @ row + r @ hidden[-1] + bias))
        assert_close(session.run(x)[0][0], hidden[-length:])
    assert_close(session.read_state("hidden#0.4")[0], hidden[-1])


def test_signatures_share_a_variable_and_reset_brings_its_first_value_back():
    adding, initializer = running_sum(given(X), initial=-X)
    signatures = [Signature(key, index, {}, {}) for key, index in (("a", 0), ("b", 2))]
    session = start(write(adding, initializer, running_sum(given(X))[0], signatures=signatures))
    for _ in range(2):
        assert_close(session.run(X, method="a")[0], 0 * X)
        assert_close(session.run(X, method="b")[0], X)
        session.reset()
    assert [info.name for info in session.state()] == ["total"]


def test_float16_is_widened_and_narrowed_at_the_ends():
    x = X.astype(np.float16)
    subgraph = Subgraph([Operator("MUL", [given(x), constant(x)], [Tensor("float16")])])
    np.testing.assert_array_equal(start(write(subgraph)).run(x)[0], x * x, strict=True)


def test_blockwise_weights_with_zero_points():
    w, scales, zeros = integers(-8, 7, 2, 8), floats(2, 2), integers(-3, 3, 2, 2, dtype=np.int32)
    weights = tflite.packed(w, 4, blocks=(constant(scales), constant(zeros), 4))
    subgraph = Subgraph([Operator("EMBEDDING_LOOKUP", [given([1, 0]), weights], [Tensor()])])
    want = (w - zeros.repeat(4, 1)) * scales.repeat(4, 1)
    assert_close(start(write(subgraph)).run(np.int32([1, 0]))[0], want[::-1])


def test_a_bias_may_name_the_axis_of_its_weights():
    x = given(integers(-9, 9, 1, 1, 1, 2), scale=0.5)
    w = constant(np.int8([[[[2, 3]]]]), scale=[1, 2], axis=3)
    bias, y = constant([4, 5], scale=[0.5, 1], axis=3), Tensor("int8", scale=0.5, zero=7)
    unit = options(i8(0), i32(1), i32(1))
    subgraph = Subgraph([Operator("DEPTHWISE_CONV_2D", [x, w, bias], [y], unit)])
    model = load(write(subgraph))
    assert (model.outputs()[0].scale, model.outputs()[0].zero_point) == (0.5, 7)
    assert_close(model.session().run(x.example)[0], x.example * [2, 6] + [4, 10] + 7)


def test_sparse_indices_are_checked():
    weights = tflite.sparse(np.float32([[0, 1, 0, 2], [0, 0, 0, 3]]))
    subgraph = Subgraph([Operator("DENSIFY", [weights], [Tensor()])])
    assert start(write(subgraph)).run()[0].tolist() == [[0, 1, 0, 2], [0, 0, 0, 3]]
    weights.shape = (2, 3)
    assert "sparse tensor 0" in refusal(write(subgraph))


# ---- Metadata, and the command ----

ANIMALS = {"notes.txt": "Not labels", "animals.txt": "fox\r\nfrog\r\njay\r\n"}


def colour_classifier(files=ANIMALS):
    """Legacy uint8: the softmax of a picture's mean colour."""
    x = given(np.zeros((1, 4, 4, 3), np.uint8), scale=1 / 128, zero=128)
    mean, y = Tensor("uint8", scale=1 / 128, zero=128), Tensor("uint8", (1, 3), 1 / 256)
    steps = [
        Operator("MEAN", [x, constant([1, 2])], [mean]),
        Operator("SOFTMAX", [mean], [y], options(f32(1))),
    ]
    described = tflite.metadata(
        [tflite.normalized([127.5], [127.5])], [tflite.labelled("animals.txt")]
    )
    return write(Subgraph(steps), metadata=described, files=files)


def test_metadata_gives_normalisation_and_labels():
    model = load(colour_classifier())
    assert model.inputs()[0].mean == model.inputs()[0].std == (127.5,) * 3
    assert model.outputs()[0].labels == ("fox", "frog", "jay")


@pytest.mark.parametrize("files", [None, {}, {"other.txt": "a\nb\nc\n"}])
def test_a_model_runs_without_the_labels_that_it_names(files):
    model = load(colour_classifier(files))
    assert model.outputs()[0].labels == ()
    assert model.session().run(np.zeros((1, 4, 4, 3), np.uint8))[0].tolist() == [[85, 85, 85]]


def test_the_command_classifies_a_picture_with_no_flags(tmp_path):
    (tmp_path / "m.tflite").write_bytes(colour_classifier())
    Image.new("RGB", (9, 7), (30, 240, 90)).save(tmp_path / "green.png")
    text = command.pteron("run", tmp_path / "m.tflite", tmp_path / "green.png")
    assert command.top_labels(text) == ["frog", "jay", "fox"]


@pytest.mark.skipif(not (command.ROOT.parent / "shared").is_dir(), reason="needs the public models")
def test_mobilenet_names_a_cat():
    models = command.ROOT.parent / "shared" / "models"
    words = [models / "tflite/mobilenet_v1_025_uint8.tflite", models / "inputs/chelsea_cat.png"]
    for labels in ([], ["--labels", models / "inputs/imagenet_labels_1001.txt"]):
        best = command.top_labels(command.pteron("run", *words, *labels))[0]
        assert best == "tabby" or best.endswith(" cat")


# ---- Streaming ----


@pytest.fixture
def stream(tmp_path):
    def stream(samples, hop, *models, rate=16000, code=0):
        with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
            sound.setparams((1, 2, rate, 0, "NONE", ""))
            sound.writeframes(samples.tobytes())
        paths = [tmp_path / f"{i}.tflite" for i in range(len(models))]
        for path, contents in zip(paths, models):
            path.write_bytes(contents)
        example = command.BUILD / "examples" / "stream"
        done = command.execute(example, tmp_path / "sound.wav", hop, *paths, code=code)
        return done.stderr or np.array([line.split() for line in done.stdout.splitlines()], float)

    return stream


def test_the_example_streams_samples_through_state(stream):
    samples = integers(-9000, 9000, 50, dtype=np.int16)
    contents = write(
        *running_sum(given(floats(1, 16))), metadata=tflite.metadata([tflite.sampled_at(8000)])
    )
    assert load(contents).inputs()[0].sample_rate == 8000
    lines = stream(samples, 16, contents, rate=8000)
    assert_close(lines[:, 0], [0.002, 0.004, 0.006])
    assert_close(lines[:, 1:], samples[:48].reshape(3, 16).cumsum(0) / 32768)
    assert "sample rate" in stream(samples, 16, contents, code=1)
    assert "hop" in stream(samples, 17, contents, rate=8000, code=1)


def test_the_example_chains_a_front_end_and_a_model(stream):
    samples = np.concatenate(frames(5))
    stages = front_end(given(samples[:480]))
    features = write(Subgraph(stages.operators))
    x = given(np.zeros((1, 3, 12), np.int16), scale=0.25)
    lines = stream(samples, 160, features, write(unary("DEQUANTIZE", x)))
    session = start(features)
    want = [session.run(samples[at : at + 480])[0] / 4 for at in range(0, 12 * 160, 160)]
    assert_close(lines[:, 1:], np.reshape(want, (4, 36)))


# ---- Refusals ----


def test_one_error_names_all_that_is_missing():
    names = ["FlexErf", "edgetpu-custom-op", "Mystery", "SKIP_GRAM", "STABLEHLO_SORT"]
    steps = [Operator(name, [given(X)], [Tensor()]) for name in names]
    inner = Subgraph([*steps[3:], Operator("RESHAPE", [Tensor("string")], [Tensor()])])
    message = refusal(write(Subgraph(steps[:3]), inner))
    assert all(name in message for name in [*names, "string tensors"])


def test_a_string_input_is_listed_and_refused():
    text = Tensor("string", (1,))
    contents = write(Subgraph([], [text], [text]))
    assert load(contents).inputs()[0].kind == "string"
    assert "string tensors" in refusal(contents)


@pytest.mark.parametrize(
    ("operator", "said"),
    [
        (Operator("NEG", [Tensor(shape=(2,))], [Tensor()]), "read before anything writes it"),
        (Operator("NEG", [given(X)], [Tensor("int32")]), "declared as int32"),
        (Operator("ADD", [given(X)], [Tensor()]), "input 1 is absent"),
        (Operator("ADD", [given(X)] * 2, [Tensor()], options(i8(9))), "activation is 9"),
        (Operator("SIN", [given(X.astype(np.complex64))], [Tensor()]), "complex"),
        (Operator("READ_VARIABLE", [Tensor("resource")], [Tensor()]), "VAR_HANDLE"),
        (Operator("CALL_ONCE", [], [], options(i32(0))), "at most 16"),
        (Operator("CALL_ONCE", [], [], options(i32(7))), "calls subgraph 7"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_fault_is_named_with_its_operator(operator, said):
    message = refusal(write(Subgraph([operator])))
    assert f"operator 0 ({operator.name})" in message
    assert said in message


def test_calls_that_multiply_are_bounded():
    subgraphs = [
        Subgraph([Operator("CALL_ONCE", [None] * 99, [], options(i32(depth + 1)))] * 4, [])
        for depth in range(12)
    ]
    assert "once its subgraphs are inlined" in refusal(write(*subgraphs, Subgraph([], [])))


@pytest.mark.parametrize(
    "contents", [colour_classifier(), write(*running_sum(given(X), X))], ids=["", ""]
)
def test_damage_is_an_error_or_harmless(contents):
    generator, refused = np.random.default_rng(0), 0
    for at in range(8, len(contents), 5):
        changed = bytearray(contents)
        changed[at] = generator.choice([0, 1, 127, 255])
        for damaged in (bytes(changed), contents[:at]):
            refused += 1
            with contextlib.suppress(pteron.Error):
                start(damaged).prepare()
                refused -= 1
    assert refused > len(contents) // 10
