"""The limits that SECURITY.md states, very large files, and files that are not models."""

import io
import pickle
import struct
import zipfile

import numpy as np
import pytest

import pteron
from writers import coreml, flat, long_graphs, programs, pte, tflite
from writers.running import assert_close, floats, refusal, start

F32 = np.float32


def portable(shape):
    return programs.identity(F32, shape).to_bytes()


def litert(shape):
    x = tflite.Tensor(shape=shape)
    return tflite.write(
        tflite.Subgraph([tflite.Operator("ABS", [x], [tflite.Tensor()])], None, [x])
    )


def specification(shape):
    f = coreml.Function()
    x = f.input("x", F32, shape)
    f.outputs = [f.op("abs", x.type, x=x)]
    return coreml.package(f)["Data/com.apple.CoreML/model.mlmodel"]


@pytest.mark.parametrize("write", [portable, litert, specification])
def test_a_tensor_may_have_eight_axes(write):
    x = np.abs(floats(*[2] * 8))
    assert_close(start(write(x.shape)).run(x)[0], x)
    assert " 8" in refusal(write([1] * 9))


@pytest.mark.parametrize("write", [portable, litert, specification])
def test_a_tensor_of_over_a_terabyte_is_refused(write):
    assert f"limit of {1 << 40} bytes" in refusal(write((1 << 19, 1 + (1 << 19))))


def filled(shape, value=2.0):
    """A tensor that a few bytes describe, and the operator that makes it."""
    y = tflite.Tensor()
    return y, tflite.Operator(
        "BROADCAST_TO", [tflite.constant([value]), tflite.constant(shape)], [y]
    )


def test_a_constant_that_would_fold_to_over_16_gib_is_refused():
    x, make = filled([1 << 16, 1 + (1 << 16)])
    sums = tflite.Operator("CUMSUM", [x, tflite.constant(0)], [tflite.Tensor()])
    contents = tflite.write(tflite.Subgraph([make, sums]))
    assert f"limit of {1 << 34} bytes for folding" in refusal(contents)


@pytest.mark.parametrize(("size", "steps"), [(100, []), (300, ["matmul"])])
def test_folding_that_would_take_long_is_left_to_the_run(size, steps):
    x, make = filled([size, size])
    product = tflite.Operator("BATCH_MATMUL", [x, x], [tflite.Tensor()])
    session = start(tflite.write(tflite.Subgraph([make, product])))
    assert_close(session.run()[0], np.full((size, size), 4.0 * size))
    assert [step.op for step in session.steps() if step.op != "copy"] == steps


def with_more_nodes(flatbuffer, *path):
    """Lengthens the list that the fields of `path` lead to, by way of the first of any other."""

    def number(at, form="<I"):
        return struct.unpack_from(form, flatbuffer, at)[0]

    first = 0
    for field in path:
        table = first + number(first)
        at = table + number(table - number(table, "<i") + 4 + 2 * field, "<H")
        first = at + number(at) + 4
    count = (1 << 22) + 1
    return (
        flatbuffer[: first - 4] + struct.pack("<I", count) + flatbuffer[first:] + bytes(4 * count)
    )


@pytest.mark.parametrize(
    ("backend", "identifier"),
    [("XnnpackBackend", b"XN01"), ("VulkanBackend", b"VK00"), ("MPSBackend", b"MP00")],
)
def test_a_payload_with_too_many_nodes_is_refused_before_any_is_read(backend, identifier):
    program = pte.Program()
    payload = with_more_nodes(flat.finish(flat.Table("0", [flat.Table()]), identifier), 1)
    program.method().delegate(backend, payload, [])
    assert f"more than the limit of {1 << 22}" in refusal(program)


def test_a_method_with_too_many_nodes_is_refused_before_any_is_read():
    assert f"more than the limit of {1 << 22}" in refusal(with_more_nodes(portable([1]), 1, 5, 2))
    assert f"over {1 << 20}" in refusal(with_more_nodes(litert([1]), 2, 3))


def test_a_core_ml_program_that_expands_to_too_many_operations_is_refused():
    """A loop's condition is lowered twice, so each loop within one doubles the count."""
    truth = coreml.tensor(bool)
    condition = coreml.Block()
    condition.outputs = [condition.parameter("go", truth)]
    for _ in range(1 << 9):
        condition.ops("const", [])
    body = coreml.Block(parameters=condition.parameters, outputs=condition.outputs)
    for _ in range(12):
        outer = coreml.Block(parameters=body.parameters)
        outer.outputs = [outer.op("while_loop", truth, blocks=[condition, body], loop_vars=False)]
        condition = outer
    f = coreml.Function()
    f.outputs = [f.input("x", F32, (1,))]
    f.op("while_loop", truth, blocks=[condition, body], loop_vars=False)
    contents = coreml.package(f)["Data/com.apple.CoreML/model.mlmodel"]
    assert f"more than {1 << 22} operations" in refusal(contents)


def nested_branches(depth):
    program = pte.Program()
    m = program.method()
    x, condition = m.input(F32, (2,)), m.input(bool, (1,))
    m.move(x, y := m.like(x))

    def nest(level):
        with m.when(condition):
            m.move(m.call("aten::neg.out", y, out=m.like(x)), y)
            if level < depth:
                nest(level + 1)

    nest(1)
    m.output(y)
    return program


def test_branches_may_nest_32_deep():
    assert_close(start(nested_branches(32)).run(floats(2), np.array([True]))[0], floats(2))
    assert "32" in refusal(nested_branches(33))


@pytest.mark.parametrize("name", long_graphs.WRITERS)
def test_the_benchmarks_long_graphs_prepare(name, tmp_path):
    session = pteron.load(long_graphs.save(name, 260, tmp_path / "model")).session(threads=1)
    session.prepare()
    assert session.steps() or name == "pte_views"


# ---- Files of over 4 GB, of which all but a few pages are a hole ----

ROWS, WIDTH = 1_200_000, 1001
TABLE_BYTES = ROWS * WIDTH * 4
LAST_ROW = floats(1, WIDTH)


def save_table(path, contents):
    """`contents` end in one row, which stands for the table, and hold its size in 64 bits."""
    before = contents[: contents.index(LAST_ROW.tobytes())]
    sizes = (struct.pack("<Q", size) for size in (LAST_ROW.nbytes, TABLE_BYTES))
    with path.open("wb") as file:
        file.write(before.replace(*sizes))
        file.seek(TABLE_BYTES - LAST_ROW.nbytes, io.SEEK_CUR)
        file.write(LAST_ROW.tobytes())
    return path


def large_pte(folder):
    program = pte.Program()
    m = program.method()
    stand_in = m.constant(LAST_ROW)
    table = m.tensor(F32, (ROWS, WIDTH), arena=None, data_index=stand_in.data_index)
    rows = m.input(np.int32, (2,))
    m.output(m.call("aten::index_select.out", table, 0, rows, out=m.tensor(F32, (2, WIDTH))))
    return save_table(folder / "large.pte", program.to_bytes())


def large_tflite(folder):
    table = tflite.Tensor(shape=(ROWS, WIDTH), data=LAST_ROW.tobytes())
    gather = tflite.Operator("GATHER", [table, tflite.given([0, 0])], [tflite.Tensor()])
    contents = tflite.write(tflite.Subgraph([gather]), buffers_from=2048)
    return save_table(folder / "large.tflite", contents)


def large_coreml(folder):
    f = coreml.Function()
    table = f.const(coreml.Blob(coreml.Literal(coreml.tensor(F32, ROWS, WIDTH), LAST_ROW)))
    rows = f.input("rows", np.int32, (2,))
    f.outputs = [f.op("gather", coreml.tensor(F32, 2, WIDTH), x=table, indices=rows, axis=0)]
    weights = coreml.save(coreml.compiled(f), folder) / "weights" / "weight.bin"
    save_table(weights, weights.read_bytes())
    return folder


@pytest.mark.parametrize("save", [large_pte, large_tflite, large_coreml])
def test_a_file_of_over_4_gb_runs(save, tmp_path):
    session = pteron.load(save(tmp_path)).session(threads=1)
    (rows,) = session.run(np.array([ROWS - 1, 5], np.int32))
    assert_close(rows, np.concatenate([LAST_ROW, 0 * LAST_ROW]))


# ---- Other files ----


def zipped(*names):
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        for name in names:
            archive.writestr(name, b"contents")
    return contents.getvalue()


TORCH_MAGIC = 0x1950A86A20F9469CFC6C
OTHER_FILES = [
    ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n"),
    ("web page", b"<!DOCTYPE html>\n<title>Not found</title>"),
    ("web page", b"\xef\xbb\xbf\n\n  <!-- Sign in -->\n<HTML lang=en>"),
    ("ONNX", coreml.message((1, 8), (2, "tf2onnx"), (3, "1.16"), (7, bytes(5000)))),
    ("ONNX", coreml.message((1, 10), (2, ""), (7, bytes(5000)))),
    ("ONNX", coreml.message((1, 3), (7, bytes(5000)))),
    ("GGUF", b"GGUF" + struct.pack("<IQQ", 3, 1, 1)),
    ("is a PyTorch checkpoint", zipped("archive/data.pkl", "archive/version")),
    ("is a PyTorch checkpoint", pickle.dumps(TORCH_MAGIC, 2)),
    ("is a PyTorch checkpoint", pickle.dumps(TORCH_MAGIC, 4)),
    ("safetensors", struct.pack("<Q", 8) + b'{"w":{}}'),
    ("Core ML model; unpack", zipped("a.mlpackage/Manifest.json")),
    ("zip archive", zipped("notes.txt")),
]


@pytest.mark.parametrize(("name", "contents"), OTHER_FILES, ids=[name for name, _ in OTHER_FILES])
def test_other_files_are_named_for_what_they_are(name, contents):
    assert name in refusal(contents)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("caf\xe9 \u732b \U0001f600".encode(), "caf\xe9 \u732b \U0001f600"),
        (b"\x1b[2J\r\n\x07\x7f", "?[2J????"),
        ("\x9b2J".encode(), "??2J"),  # One character that terminals take for ESC and [.
        ("a\u202eb\u2028".encode(), "a???b???"),
        (b"\x9b\xff\xc3(", "???("),
        (b"\xc0\x9b\xe0\x80\x9b", "?????"),  # ESC, in more bytes than it needs.
        (b"\xed\xa0\x80\xf4\x90\x80\x80", "???????"),
        (b"cut \xe7\x8c", "cut ??"),
    ],
)
def test_an_error_shows_a_files_names_as_plain_text(name, shown):
    program = pte.Program()
    stand_in = "N" * len(name) + "Backend"
    program.method().delegate(stand_in, b"payload", [])
    contents = program.to_bytes().replace(stand_in.encode(), name + b"Backend")
    assert f"'{shown}Backend'" in refusal(contents)
