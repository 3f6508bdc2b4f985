"""The command's tools: inspect, compare, run --expect and run --each."""

import json
import os
import pty
import re
import subprocess

import numpy as np
import pytest

import pteron as package
from command import BUILD, DEMO_LABELS, DEMO_MODEL, DEMO_PICTURE, execute, pteron, refusal
from writers import coreml, mps, programs, tflite, vulkan
from writers.pte import BOUNDED, Program

F32 = np.float32
A = np.arange(6, dtype=F32).reshape(2, 3)


@pytest.fixture
def save(tmp_path):
    """Saves a program, an array or bytes under a name."""

    def save(name, contents):
        if isinstance(contents, Program):
            return contents.save(tmp_path / name)
        if isinstance(contents, np.ndarray):
            np.save(tmp_path / name, contents)
        else:
            (tmp_path / name).write_bytes(contents)
        return tmp_path / name

    return save


def inspected(*words):
    return json.loads(pteron("inspect", "--json", "--threads", 1, *words))


def one_operator(name, x, y):
    return tflite.write(tflite.Subgraph([tflite.Operator(name, [x], [y])]))


# ---- inspect ----


def test_inspect_describes_the_demo():
    whole = inspected(DEMO_MODEL)
    (method,) = whole["methods"]
    assert (whole["format"], method["name"], method["error"]) == ("pte", "forward", None)
    assert method["inputs"][0]["shape"] == [1, 3, 40, 40]
    assert (method["delegates"], method["operators"]["Conv2d"]) == ({"XnnpackBackend": 1}, 5)
    assert 0.95 < method["weight_bytes"]["float32"] / DEMO_MODEL.stat().st_size < 1

    session = package.load(DEMO_MODEL).session(threads=1)
    session.prepare()
    assert [s["kernel"] for s in method["plan"]] == [s.kernel for s in session.steps()]
    assert method["memory"] == vars(session.measure())

    text = pteron("inspect", DEMO_MODEL)
    for words in "float32[1, 8]", "1 XnnpackBackend", "5 Conv2d", "activations", "(Softmax)":
        assert words in text


def test_inspect_counts_the_operators_of_each_format(save, tmp_path):
    def operators(path):
        (method,) = inspected(path)["methods"]
        return method["delegates"], method["operators"]

    assert operators(save("a", programs.arithmetic())) == (
        {},
        {"aten::add.out": 1, "aten::mul.out": 1},
    )
    assert operators(
        save("b", one_operator("ABS", tflite.given(A), tflite.Tensor(shape=A.shape)))
    ) == ({}, {"ABS": 1})
    graph = mps.one_node("Neg", {"input1": A, "output": A})[0]
    assert operators(save("c", graph.program())) == ({"MPSBackend": 1}, {"Neg": 1})
    graph = vulkan.Graph()
    graph.output(graph.call("aten.neg.default", graph.input(F32, A.shape), out=graph.like(A)))
    assert operators(save("d", graph.program())) == ({"VulkanBackend": 1}, {"aten.neg.default": 1})
    f = coreml.Function()
    x = f.input("x", F32, A.shape)
    f.outputs = [f.op("relu", x.type, x=f.op("relu", x.type, x=x))]
    assert operators(coreml.save(coreml.package(f), tmp_path / "e")) == ({}, {"relu": 2})


def test_inspect_says_which_method_would_not_run_and_why(save):
    program = programs.soft_cap()
    m = program.method('a"\x1b[2J')
    x = m.input(F32, (8, 2), dynamism=BOUNDED)
    m.output(m.call("aten::neg.out", x, out=m.like(x)))
    path = save("m.pte", program)
    refused, sound = inspected(path)["methods"]
    assert "my_ops::soft_cap" in refused["error"]
    assert (refused["memory"], refused["plan"]) == (None, [])
    assert (sound["name"], sound["error"], sound["inputs"][0]["bound"]) == (m.name, None, [8, 2])
    assert 0 in sound["inputs"][0]["dynamic_axes"]
    assert [each["name"] for each in inspected(path, "--method", m.name)["methods"]] == [m.name]
    text = pteron("inspect", path)
    assert re.search("cannot run .*my_ops::soft_cap", text)
    assert "axis 0 up to 8" in text
    assert "\x1b" not in text


def test_dot_draws_the_graph_before_and_after_fusion(save):
    program = Program()
    m = program.method('a"\\')
    y = m.call("aten::mm.out", m.input(F32, (4, 2)), m.constant(A), out=m.tensor(F32, (4, 3)))
    m.output(m.call("aten::sigmoid.out", y, out=m.like(y)))
    text = pteron("inspect", "--dot", save("m.pte", program))
    nodes = dict(re.findall(r'^ +(\w+) \[label="((?:[^"\\]|\\.)*)"\];$', text, re.MULTILINE))
    titles = {name: label.partition("\\n")[0] for name, label in nodes.items()}
    edges = [
        (a.rstrip("0123456789"), titles[a], titles[b])
        for a, b in re.findall(r"(\w+) -> (\w+);", text)
    ]
    assert len(nodes) == text.count("[label=")
    assert edges == [
        ("imported", "parameter", "matmul"),
        ("imported", "matmul", "map: sigmoid"),
        ("imported", "map: sigmoid", "output"),
        ("optimized", "parameter", "matmul: sigmoid"),
        ("optimized", "matmul: sigmoid", "output"),
    ]


# ---- compare and --expect ----


def scaled(factor, dtype=F32, shape=(2, 3)):
    program = Program()
    m = program.method()
    x = m.input(dtype, shape)
    m.output(m.call("aten::mul.Scalar_out", x, factor, out=m.like(x)))
    return program


def test_compare_reports_each_outputs_error(save):
    first, near, far = (save(f"{f}.pte", scaled(f)) for f in (1.0, 1.0001, 1.01))
    assert "relative L2 error 0.0001: matches" in pteron("compare", near, first)
    done = execute(BUILD / "pteron", "compare", far, first, save("a.npy", A), code=1)
    assert "largest error 0.05, relative L2 error 0.01: 5 of 6 differ; element 1" in done.stdout
    assert "1 of the 1 outputs" in done.stderr
    pteron("compare", far, first, "--rtol", 0.011, "--atol", 0)
    pteron("compare", far, first, "--rtol", 0, "--atol", 0.011)
    refusal("compare", near, first, "--rtol", 0)


def test_compare_feeds_the_same_values_whatever_the_format_and_dtype(save):
    whole = save("whole.pte", programs.identity(F32, (1, 2, 3)))
    x = tflite.given(A.astype(np.int8), scale=0.05, zero=3)
    quantized = save("q.tflite", one_operator("DEQUANTIZE", x, tflite.Tensor(shape=A.shape)))
    assert "largest error 0," in pteron("compare", quantized, whole)
    assert "matches" in pteron("compare", whole, save("half.pte", scaled(1.0, np.float16)))
    assert "fitted to each" in refusal(
        "compare", whole, save("other.pte", scaled(1.0, F32, (3, 2)))
    )
    assert "has 2" in refusal("compare", whole, save("two.pte", programs.arithmetic()))


def test_expect_takes_an_archive_or_a_file_for_each_output(save, tmp_path):
    words = "run", save("m.pte", programs.arithmetic()), *[save("a.npy", A)] * 2
    np.savez(both := tmp_path / "both.npz", output1=A * A, output0=2.0 * A.astype(float))
    assert pteron(*words, "--expect", both).count("matches") == 2
    right, wrong = save("right.npy", 2 * A), save("wrong.npy", A * A + (A == 4) / 4)
    assert "1 of the 2 outputs differ" in refusal(*words, "--expect", right, "--expect", wrong)
    pteron(*words, "--expect", right, "--expect", wrong, "--atol", 0.25)
    assert "repeat --expect" in refusal(*words, "--expect", right)
    assert "want a .npy" in refusal(*words, "--expect", DEMO_LABELS)


@pytest.mark.parametrize(
    ("got", "want", "matches"),
    [
        (F32([np.nan, np.inf, 1]), F32([np.nan, np.inf, 1]), True),
        (F32([np.nan, 1]), F32([1, 1]), False),
        (F32([1, 1]), F32([np.inf, 1]), False),
        (np.int64([2**62]), np.int64([2**62 + 1]), False),
        (np.int32([5000]), np.int64([5001]), False),
        (np.int32([5000]), np.int64([5000]), True),
        (A, A.reshape(3, 2), False),
    ],
)
def test_what_counts_as_a_match(save, got, want, matches):
    words = save("m.pte", programs.identity(got.dtype, got.shape)), save("x.npy", got)
    execute(BUILD / "pteron", "run", *words, "--expect", save("y.npy", want), code=int(not matches))


# ---- --each ----


def test_each_goes_on_past_a_bad_file(save, tmp_path):
    cut = save("cut.png", DEMO_PICTURE.read_bytes()[:500])
    paths = [
        str(p) for p in (DEMO_PICTURE, cut, tmp_path / "absent", save("a.npy", A), DEMO_PICTURE)
    ]
    words = BUILD / "pteron", "run", DEMO_MODEL, "--labels", DEMO_LABELS, "--each"
    listed = save("list", "\r\n\r\n".join(paths).encode())
    done = execute(*words, listed, "--jsonl", code=1)
    first, *bad, last = lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["inputs"] for line in lines] == [[path] for path in paths]
    assert first == last
    (scores,) = first["outputs"]
    assert (scores["top"][0]["label"], scores["top"][0]["score"]) == ("star", max(scores["values"]))
    for line, cause in zip(bad, ["cut short", "No such file", "float32[2, 3]"], strict=True):
        assert cause in line["error"]
    assert done.stderr == f"pteron: 3 of the 5 lines of '{listed}' were refused\n"

    done = execute(*words, listed, code=1)
    assert done.stdout.count("1. star") == 2
    assert "line 3: the picture" in done.stderr


def test_each_line_has_its_inputs_its_folder_and_the_initial_state(save, tmp_path):
    x, y = save("a b.npy", A), save("nan.npy", A * F32(np.nan))
    model, listed = (
        save("m.pte", programs.arithmetic()),
        save("list", f"{x}\t{x}\n{x}\t{y}".encode()),
    )
    first, second = map(json.loads, pteron("run", model, "--each", listed, "--jsonl").splitlines())
    assert first["outputs"][1]["values"] == (A * A).ravel().tolist()
    assert second["outputs"][0]["values"] == [None] * 6

    model, x = save("total.pte", programs.running_total()), save("x.npy", F32([10, 20]))
    text = pteron(
        "run", model, "--each", save("list", f"{x}\n{x}".encode()), "--jsonl", "--out", tmp_path
    )
    for number, line in enumerate(map(json.loads, text.splitlines()), start=1):
        assert line["folder"] == f"{tmp_path}/{number}"
        assert np.load(f"{line['folder']}/output0.npy").tolist() == [11, 22]
    assert number == 2


def test_a_terminal_gets_a_progress_bar(save):
    ours, theirs = pty.openpty()
    listed = save("list", f"{DEMO_PICTURE}\n{DEMO_PICTURE}".encode())
    words = [BUILD / "pteron", "run", DEMO_MODEL, "--each", listed, "--jsonl"]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=theirs, check=True)
    os.write(theirs, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"1 of 2" in shown
    assert len(done.stdout.splitlines()) == 2


@pytest.mark.parametrize(
    "words",
    [
        ["compare", "a"],
        ["inspect", "a", "b"],
        ["inspect", "a", "--json", "--dot"],
        ["run", "a", "b", "--each", "list"],
        ["run", "a", "--each", "list", "--expect", "b"],
        ["compare", "a", "b", "--rtol", "-1"],
    ],
)
def test_wrong_usage(words):
    refusal(*words, code=2)
