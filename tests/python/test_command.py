"""The command: usage, refusals, .npy files, labels, bundled programs, bench and devices."""

import itertools
import json
import os
import shutil
import struct
import subprocess
import zipfile

import numpy as np
import pytest

import pteron as package
from command import BUILD, DEMO_LABELS, DEMO_MODEL, DEMO_PICTURE, pteron, refusal, run, top_labels
from writers import coreml, programs
from writers.inputs import written, zipped
from writers.pte import BFLOAT16, Program, bundle, ptd, to_bfloat16

A = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def through(tmp_path):
    """The words that pass an array through a model which leaves it as it is."""

    def through(array, version=None):
        with open(tmp_path / "x.npy", "wb") as stream:
            np.lib.format.write_array(stream, array, version)
        model = programs.identity(array.dtype.newbyteorder("="), array.shape)
        return model.save(tmp_path / "m.pte"), tmp_path / "x.npy"

    return through


def test_the_demo_names_its_picture():
    names = top_labels(pteron("run", DEMO_MODEL, DEMO_PICTURE, "--labels", DEMO_LABELS))
    assert (names[0], len(names)) == ("star", 5)
    assert DEMO_MODEL.stat().st_size < 500_000


def test_help_and_version():
    assert "pteron run [OPTION]... MODEL" in pteron("--help") == pteron("bench", "-h")
    assert pteron("--version") == f"pteron {package.__version__}\n"


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ([], "no command"),
        (["walk"], "'walk'"),
        (["run"], "no model"),
        (["devices", "cpu"], "'cpu'"),
        (["run", DEMO_MODEL, "--dev", "cpu"], "'--dev'"),
        (["run", DEMO_MODEL, "--json"], "'--json'"),
        (["run", DEMO_MODEL, "--out"], "--out needs a value"),
        (["run", DEMO_MODEL, "--threads=-1"], "'-1'"),
        (["run", DEMO_MODEL, "--threads", "2x"], "'2x'"),
        (["run", DEMO_MODEL, "--precision", "f8"], "'f8'"),
        (["run", DEMO_MODEL, "--device", "tpu"], "tpu"),
        (["run", DEMO_MODEL, "--mean", "127.5"], "127.5/255"),
        (["run", DEMO_MODEL, "--mean", "0,0"], "one number, or three"),
        (["run", DEMO_MODEL, "--mean", "0,0,0,0"], "one number, or three"),
        (["run", DEMO_MODEL, "--mean", "red"], "one number, or three"),
        (["run", DEMO_MODEL, "--std", "1,0,1"], "above 0"),
        (["bench", DEMO_MODEL, "--runs", "0"], "'0'"),
        (["bench", DEMO_MODEL, "--json=no"], "takes no value"),
    ],
)
def test_wrong_usage_exits_with_2(words, text):
    assert text in refusal(*words, code=2)


def needing(add):
    program = Program()
    m = program.method()
    x = m.input(np.float32, (2,))
    add(m, x, y := m.like(x))
    m.output(y)
    return program.to_bytes()


MISTAKES = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "web page": b"<!DOCTYPE html>\n<html><title>Sign in</title></html>\n",
    "GGUF": b"GGUF\3" + bytes(19),
    "PyTorch checkpoint": zipped({"model/data.pkl": b"\x80\2}.", "model/version": b"3"}),
}
BAD_MODELS = {
    **MISTAKES,
    "ONNX": coreml.message((1, 10), (2, "pytorch"), (7, b"\x12\1g"), (8, b"\x10\x12")),
    "empty": b"",
    "cut short": DEMO_MODEL.read_bytes()[:100_000],
    "not a model": b"These are only words, and enough of them to fill a header.",
    "acme::frobnicate": needing(lambda m, x, y: m.call("acme::frobnicate.out", x, out=y)),
    "AcmeBackend": needing(lambda m, x, y: m.delegate("AcmeBackend", b"payload", [x, y])),
}


@pytest.mark.parametrize("command", ["run", "bench"])
@pytest.mark.parametrize("cause", BAD_MODELS)
def test_a_bad_model_is_refused_with_its_cause(tmp_path, command, cause):
    (tmp_path / "m.pte").write_bytes(BAD_MODELS[cause])
    assert cause in refusal(command, tmp_path / "m.pte").replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.zeros((1, 3, 40, 41), np.float32), "41"),
        (np.zeros((3, 40, 40), np.float32), "[3, 40, 40]"),
        (np.zeros((1, 3, 40, 40)), "float64"),
    ],
)
def test_an_input_of_the_wrong_shape_or_type_is_named(tmp_path, array, text):
    np.save(tmp_path / "x.npy", array)
    line = refusal("run", DEMO_MODEL, tmp_path / "x.npy")
    assert "input0" in line
    assert text in line


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistaken_input_is_named_for_what_it_is(tmp_path, cause):
    (path := tmp_path / "x.npy").write_bytes(MISTAKES[cause])
    assert cause in refusal("run", DEMO_MODEL, path)


def test_paths_may_have_spaces_and_any_letters(tmp_path):
    (folder := tmp_path / "mes modèles 模型").mkdir()
    files = [shutil.copy(path, folder) for path in (DEMO_MODEL, DEMO_PICTURE, DEMO_LABELS)]
    text = pteron("run", *files[:2], "--labels", files[2], "--out", folder / "à lire")
    assert top_labels(text)[0] == "star"
    assert files[1] in text
    assert np.load(folder / "à lire" / "output0.npy").shape == (1, 8)


def test_other_things_that_are_refused(tmp_path):
    (empty := tmp_path / "empty.npy").touch()
    os.mkfifo(pipe := tmp_path / "pipe")
    assert "No such file" in refusal("run", tmp_path / "absent.pte")
    assert "No such file" in refusal("run", DEMO_MODEL, "--", "--absent.npy")
    assert "is empty" in refusal("run", DEMO_MODEL, empty)
    assert "another format" in refusal("run", DEMO_MODEL, DEMO_LABELS)
    assert "not a regular file" in refusal("run", DEMO_MODEL, pipe)
    assert "got 2 inputs" in refusal("run", DEMO_MODEL, DEMO_PICTURE, DEMO_PICTURE)
    assert "backward" in refusal("run", DEMO_MODEL, "--method", "backward")
    assert "Not a directory" in refusal("run", DEMO_MODEL, "--out", empty)


def test_a_closed_pipe_is_not_a_signal():
    reader, writer = os.pipe()
    os.close(reader)
    words = [BUILD / "pteron", "run", DEMO_MODEL]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.returncode == 1
    assert b"standard output" in done.stderr


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
)
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "F")])
def test_npy_files_of_every_dtype_and_order(through, dtype, byte_order, order):
    want = np.random.default_rng(0).integers(0, 4, (2, 3, 4)).astype(dtype)
    if want.dtype.kind == "c":
        want = want + 1j * want[::-1]
    _, got = run(*through(want.astype(byte_order + dtype, order=order)))
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (1, 2) * 4])
def test_npy_files_of_every_version_and_rank(through, version, shape):
    want = np.random.default_rng(0).random(shape).astype(np.float32)
    np.testing.assert_array_equal(run(*through(want, version))[1], want, strict=True)


def test_bfloat16_travels_as_two_bytes(tmp_path):
    bits = to_bfloat16(np.array([1.5, -(2.0**-130), np.inf]))
    np.save(tmp_path / "x.npy", bits.view("V2"))
    text, got = run(programs.identity(BFLOAT16, (3,)).save(tmp_path / "m.pte"), tmp_path / "x.npy")
    assert got.tobytes() == bits.tobytes()
    assert "bfloat16[3]: [1.5, -7.34684e-40, inf]" in text


def npy(descr="'<f4'", shape="(2, 3)", version=1):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY" + struct.pack("<BBH", version, 0, len(header)) + header + A.tobytes()


@pytest.mark.parametrize(
    ("contents", "text"),
    [
        (npy()[:7], "cut short"),
        (npy()[:30], "cut short"),
        (npy()[:-1], "23 bytes cannot hold float32[2, 3]"),
        (npy(shape=f"({2**62}, {2**70})"), "cannot hold"),
        (npy(shape="(-2, -3)"), "tuple of counts"),
        (npy(shape="(2, 3"), "tuple of counts"),
        (npy(shape=str((1,) * 9)), "more than 8 axes"),
        (npy(descr="'|O'"), "type 'O'"),
        (npy(descr="[('a', '<f4')]"), "records"),
        (npy(version=4), "version 4"),
        (npy().replace(b"shape", b"sizes"), "no shape"),
    ],
    ids=range(11),
)
def test_a_bad_npy_file_is_refused(through, contents, text):
    model, path = through(A)
    path.write_bytes(contents)
    assert text in refusal("run", model, path)


B = A[::-1] * 10
NPY_A, NPY_B = (written(np.save, array) for array in (A, B))
PAIR = {"input0.npy": NPY_A, "input1.npy": NPY_B}


@pytest.fixture
def archives(tmp_path):
    """The words that pass files to a model whose first output is input0 + 2 * input1."""

    def archives(*contents):
        paths = [tmp_path / f"{index}.npz" for index in range(len(contents))]
        for path, each in zip(paths, contents):
            path.write_bytes(each)
        model = programs.arithmetic(["first", "second"]).save(tmp_path / "m.pte")
        return "--method", "second", model, *paths

    return archives


@pytest.mark.parametrize(
    "contents",
    [
        [written(np.savez, A, B)],
        [written(np.savez_compressed, A.astype(">f4", "F"), B)],
        [written(np.savez, input1=B, notes=np.array("words"), input0=A)],
        [written(np.savez, A, input1=B)],
        [written(np.savez, z=A, y=B)],
        [NPY_A, written(np.savez, B)],
        [written(np.savez_compressed, x=A), written(np.savez, input0=B, input1=B)],
        [zipped({"readme.txt": b"hello", **PAIR}, zipfile.ZIP_DEFLATED, comment=b"by hand")],
    ],
    ids=range(8),
)
def test_npz_files_as_people_save_them(archives, contents):
    np.testing.assert_array_equal(run(*archives(*contents))[1], A + 2 * B)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_file_with_64_bit_sizes(archives, monkeypatch, save):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    text, got = run(*archives(written(save, A, B)))
    np.testing.assert_array_equal(got, A + 2 * B)
    assert "array 'arr_1'" in text


@pytest.mark.parametrize(
    ("contents", "text"),
    [
        (written(np.savez, A), "no array for input 'input1': it holds 'arr_0'"),
        (written(np.savez, x=A), "no array for input 'input0'"),
        (written(np.savez, input1=B, inptu0=A), "inputs are 'input0', 'input1'"),
        (written(np.savez), "no .npy file"),
        (NPY_A, "got 1 input"),
        (zipped(PAIR)[:-30], "cut short"),
        (zipped(PAIR).replace(B.tobytes(), A.tobytes()), "input1.npy' is damaged"),
        (zipped(PAIR, zipfile.ZIP_BZIP2), "method 12"),
        (zipped({**PAIR, "input1.npy": NPY_B[:-1]}), "23 bytes cannot hold"),
    ],
    ids=range(9),
)
def test_a_bad_npz_file_is_refused(archives, contents, text):
    assert text in refusal("run", *archives(contents))


@pytest.mark.parametrize(
    ("array", "line"),
    [
        (np.array(2**62 + 1), "int64[]: 4611686018427387905"),
        (np.array([True, False]), "bool[2]: [true, false]"),
        (np.array([1 - 2j], np.complex64), "complex64[1]: [1-2j]"),
        (np.array([0.5, -6e-8, 65504], np.float16), "float16[3]: [0.5, -5.96046e-08, 65504]"),
        (np.r_[0:13, np.nan], "float64[14]: [0, 1, 2, 3, ...], min 0, max 12, mean 6, 1 NaN"),
    ],
)
def test_outputs_are_summarised(through, array, line):
    assert pteron("run", *through(array)).splitlines()[-1] == f"output0 {line}"


def test_with_no_inputs_run_feeds_zeros_and_says_so(tmp_path):
    text, got = run(programs.running_total().save(tmp_path / "m.pte"))
    assert got.tolist() == [1, 2]
    assert "zeros" in text


def test_method_data_and_every_output(tmp_path):
    program = programs.arithmetic()
    m = program.method("weights")
    x, w = m.input(np.float32, (2, 3)), m.external("w", np.float32, (2, 3))
    m.output(m.call("aten::mul.out", x, w, out=m.like(x)), 7)
    (tmp_path / "w.ptd").write_bytes(ptd({"w": A}))
    np.save(x_path := tmp_path / "größe 1.npy", A)
    model, out = program.save(tmp_path / "m.pte"), tmp_path / "new" / "folder"
    pteron("run", "--method=weights", model, "--data", tmp_path / "w.ptd", x_path, "--out", out)
    np.testing.assert_array_equal(np.load(out / "output0.npy"), A * A)
    np.testing.assert_array_equal(np.load(out / "output1.npy"), np.array(7), strict=True)


@pytest.fixture
def rank(through, tmp_path):
    def rank(scores, contents, command=pteron):
        (tmp_path / "labels.txt").write_bytes(contents)
        words = through(np.array(scores, np.float32))
        return command("run", *words, "--labels", tmp_path / "labels.txt")

    return rank


@pytest.mark.parametrize(
    "text",
    [
        "a\nb c\ngrüße\n",
        "a\nb c\ngrüße",
        "a\r\nb c\r\ngrüße\r\n",
        "a\rb c\rgrüße\r",
        "\ufeffa\nb c\ngrüße\n",
        "a \nb c\t\ngrüße\n\n\n",
    ],
)
def test_labels_as_people_save_them(rank, text):
    assert top_labels(rank([[1, 3, 2]], text.encode())) == ["b c", "grüße", "a"]


def test_the_top_five_put_ties_in_order_and_nan_last(rank):
    text = rank([np.nan, 2, 9, 2, -np.inf, 5, -1], b"a\nb\nc\nd\ne\nf\ng")
    assert top_labels(text) == list("cfbdg")
    assert "1. c (class 2): 9\n" in text


def test_each_row_of_a_batch_has_its_top(rank):
    assert top_labels(rank(np.reshape([1, 2, 4, 3], (2, 2, 1, 1)), b"a\nb")) == list("baab")


@pytest.mark.parametrize(
    ("classes", "lines", "want"),
    [(1000, 1001, ["1", "1000"]), (1001, 1000, ["background", "999"]), (1001, 1001, ["0", "1000"])],
)
def test_imagenets_background_class_may_be_on_either_side(rank, classes, lines, want):
    scores = np.r_[2, np.zeros(classes - 2), 1]
    assert top_labels(rank(scores, "\n".join(map(str, range(lines))).encode()))[:2] == want


@pytest.mark.parametrize(
    ("contents", "text"),
    [
        (b"a\nb\n", "has 2 labels"),
        (b"\n", "is empty"),
        ("a\nb\nc".encode("utf-16"), "not UTF-8"),
        (MISTAKES["Git LFS pointer"], "Git LFS"),
    ],
)
def test_labels_that_do_not_suit_are_refused(rank, contents, text):
    assert text in rank([1, 2, 3], contents, refusal)


def test_names_are_printed_as_plain_text(rank, tmp_path):
    assert top_labels(rank([2, 1], b"\x1b[2Ja\xc2\x9b\nb\xff\xc0\x80")) == ["?[2Ja?", "b???"]
    assert top_labels(rank([2, 1], "a\u202eb\nc\u2028d".encode())) == ["a?b", "c?d"]
    assert top_labels(rank([2, 1], "a\u200e\u200fb\nc\u061cd".encode())) == ["a??b", "c?d"]
    name = 'a"\\\x1b[2J\n\x9bé'
    model = programs.identity(np.float32, (1,), method=name).save(tmp_path / "m.pte")
    assert json.loads(pteron("bench", "--json", "--runs=1", model))["method"] == name
    assert refusal("run", model, DEMO_PICTURE, DEMO_PICTURE).isprintable()


def test_a_bundled_programs_cases_are_checked(tmp_path):
    right, wrong = ([A, A], [2 * A, A * A]), ([A, A], [3 * A, A * A + 0.1 * (A == 4)])
    cases = {"forward": [right, right], "other": [wrong]}
    (path := tmp_path / "m.bpte").write_bytes(bundle(programs.arithmetic(list(cases)), cases))
    assert pteron("run", path, "--method", "forward").count("passed") == 2
    assert "1 of the 3 bundled test cases failed" in refusal("run", path)
    np.save(tmp_path / "a.npy", A)
    np.testing.assert_array_equal(run(path, *[tmp_path / "a.npy"] * 2)[1], 2 * A)


def test_bench_gives_its_figures():
    figures = json.loads(pteron("bench", "--json", "--runs", 20, "--threads", 1, DEMO_MODEL))
    assert (figures["runs"], figures["threads"], figures["device"]) == (20, 1, "cpu")
    assert 0 < figures["median_ms"] <= figures["p99_ms"]
    assert min(figures["load_ms"], figures["first_ms"]) > 0
    assert 10_000 < figures["peak_bytes"] < 100_000_000
    assert "random" in figures["inputs"][0]["origin"]
    assert "random" in pteron("bench", "--runs", 1, DEMO_MODEL)


def test_a_profile_has_each_step_of_the_plan(tmp_path):
    words = "bench", "--runs", 5, "--threads", 1, DEMO_MODEL, "--profile"
    steps = json.loads(pteron(*words, "--json", "--trace", tmp_path / "trace.json"))["steps"]
    session = package.load(DEMO_MODEL).session(threads=1)
    session.prepare()
    plan = [(step.kernel, step.source) for step in session.steps()]
    assert [(step["kernel"], step["source"]) for step in steps] == plan
    assert steps[-1]["result"] == "float32[1, 8]"
    most = max(steps, key=lambda step: step["operations"])
    assert most["gflops"] == pytest.approx(most["operations"] / most["ms"] / 1e6, 1e-3)
    assert most["operations"] >= 2 * 20 * 20 * 32 * 16 * 9  # The demo's second convolution.

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [(each["name"], each["args"]["source"]) for each in slices] == plan
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-3 for a, b in itertools.pairwise(slices))

    lines = pteron(*words).splitlines()
    assert all(any(k in line and line.endswith(s) for line in lines) for k, s in plan)
    assert "cannot write" in refusal(*words, "--trace", tmp_path)


@pytest.mark.parametrize(("dtype", "low"), [(np.float32, -1), (np.float16, -1), (np.int64, 0)])
def test_benchs_random_values_are_seeded(tmp_path, dtype, low):
    model = programs.identity(dtype, (1000,)).save(tmp_path / "m.pte")
    for name in "ab":
        pteron("bench", "--runs", 1, model, "--out", tmp_path / name)
    first, second = (np.load(tmp_path / name / "output0.npy") for name in "ab")
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose([first.min(), first.max()], [low, 1], atol=0.02)


def test_devices_lists_what_python_does():
    names = [device.name for device in package.devices()]
    assert [line.split()[0] for line in pteron("devices").splitlines()] == names
    assert [device["name"] for device in json.loads(pteron("devices", "--json"))] == names
