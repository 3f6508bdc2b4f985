"""Models from bytes, pickles, resizing, pictures, closing and reprs."""

import gc
import io
import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import command
import pteron
from command import DEMO_MODEL, DEMO_PICTURE
from pteron import Status
from writers import formats, programs, tflite
from writers.pte import BOUNDED, Program, ptd
from writers.running import assert_close, fails, floats, load

A = floats(2, 3)


def with_external_weights():
    program = Program()
    m = program.method()
    x = m.input(np.float32, (2, 3))
    m.output(m.call("aten::add.out", x, m.external("w", np.float32, (2, 3)), 1, out=m.like(x)))
    return program.to_bytes()


def test_bytes_stand_for_files_and_are_kept():
    contents = bytearray(with_external_weights())
    session = pteron.load(contents, [ptd({"w": A})]).session()
    contents[:] = bytes(len(contents))
    gc.collect()
    assert_array_equal(session.run(A)[0], A + A)
    with fails(Status.BAD_MODEL, "empty"):
        pteron.load(b"")
    with fails(Status.BAD_ARGUMENT, "outside"):
        pteron.load({"../model.mil": b""})


@pytest.mark.parametrize("writer", formats.WRITERS)
def test_a_pickle_needs_no_file(tmp_path, writer):
    (folder := tmp_path / "gone").mkdir()
    stored = pickle.dumps(pteron.load(writer(folder / "model")))
    shutil.rmtree(folder)
    again = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert_close(again.session().run(formats.X)[0], formats.Y)
    assert b"pteron._" not in stored


def test_a_pickle_keeps_weights_and_options(tmp_path):
    (tmp_path / "w.ptd").write_bytes(ptd({"w": A}))
    model = pteron.load(with_external_weights(), [tmp_path / "w.ptd"])
    assert_array_equal(pickle.loads(pickle.dumps(model)).session().run(A)[0], A + A)
    (tmp_path / "w.ptd").unlink()
    with fails(Status.IO_ERROR, "w.ptd"):
        pickle.dumps(model)
    with fails(Status.BAD_ARGUMENT, "pickle its model"):
        pickle.dumps(model.session())
    carried = pteron.load(programs.negation((2,)).to_bytes(), carry={"input0": "output0"})
    assert pickle.loads(pickle.dumps(carried)).inputs() == []


def test_a_tflite_files_fixed_axes_can_be_resized(tmp_path):
    path, x = formats.lite(tmp_path / "m.tflite"), floats(7, 8)
    model = pteron.load(path, shapes={("main", "input0"): x.shape})
    assert (model.inputs()[0].shape, model.outputs()[0].dynamic_axes) == ((7, 8), (0, 1))
    assert_close(model.session().run(x)[0], x @ formats.W.T)
    for shapes, text in [
        ({"absent": (1,)}, "no input 'absent'"),
        ({("other", "input0"): (1,)}, "no input 'input0'"),
        ({"input0": (-1, 8)}, "impossible"),
    ]:
        with fails(Status.BAD_ARGUMENT, text):
            pteron.load(path, shapes=shapes)
    with fails(Status.UNSUPPORTED, ".tflite"):
        pteron.load(DEMO_MODEL, shapes={"input0": (2, 3, 40, 40)})


def test_any_dlpack_tensor_is_an_input():
    class Foreign:
        __dlpack__, __dlpack_device__ = A.__dlpack__, A.__dlpack_device__

    assert_array_equal(load(programs.negation((2, 3))).session().run(Foreign())[0], -A)


def test_closing():
    with load(programs.negation((2, 3))) as model:
        session = model.session()
    with session:
        assert_array_equal(session.run(A)[0], -A)
    session.close()
    session.cancel()
    for use in session.steps, session.reset, session.run, model.session, model.inputs:
        with fails(Status.BAD_ARGUMENT, "is closed"):
            use()
    assert (repr(model), repr(session)) == ("<pteron.Model, closed>", "<pteron.Session, closed>")


def test_reprs_show_what_a_model_takes():
    model = load(programs.negation((8,), dynamism=BOUNDED))
    wanted = (
        "<pteron.Model pte\n  forward: [<'input0': float32[..8]>] -> [<'output0': float32[..8]>]>"
    )
    assert repr(model) == wanted
    assert repr(model.session(threads=3)) == "<pteron.Session on cpu in f32, 3 threads>"


def test_the_environment_sets_the_default_thread_count(monkeypatch):
    model = pteron.load(DEMO_MODEL)
    monkeypatch.setenv("PTERON_THREADS", "5")
    assert model.session(cache_dir="five").device.threads == 5
    assert model.session(threads=1).device.threads == 1
    monkeypatch.setenv("PTERON_THREADS", "5x")
    with fails(Status.BAD_ARGUMENT, "PTERON_THREADS is '5x'"):
        model.session(cache_dir="wrong")


# ---- Pictures ----


def echo(dtype, shape, **coding):
    x, y = tflite.given(np.zeros(shape, dtype), **coding), tflite.Tensor(dtype, shape, **coding)
    reshape = tflite.Operator("RESHAPE", [x, tflite.constant(list(shape))], [y])
    return tflite.write(tflite.Subgraph([reshape]))


@pytest.mark.parametrize(
    ("contents", "numbers", "level"),
    [
        (programs.identity("float32", (1, 3, 20, 30)).to_bytes(), {}, 1e-4),
        (programs.identity("float32", (3, 90, 70)).to_bytes(), {"mean": 0.1, "std": 0.4}, 1e-4),
        (programs.identity("float32", (28, 28)).to_bytes(), {}, 2 / 255),
        (echo("float32", (1, 16, 16, 3)), {}, 1e-4),
        (echo("uint8", (1, 16, 16, 3)), {}, 1),
        (echo("int8", (1, 16, 16, 3), scale=0.5, zero=3), {}, 1),
        (echo("int8", (1, 16, 16, 3), scale=0.01, zero=-20), {"std": 1}, 1),
    ],
    ids=range(7),
)
def test_a_picture_is_fitted_as_the_command_fits_it(tmp_path, contents, numbers, level):
    """The two decoders weigh colours into grey a little differently, and round ties either way."""
    pixels = np.random.default_rng(0).integers(0, 256, (50, 64, 3), np.uint8)
    Image.fromarray(pixels).save(picture := tmp_path / "p.png")
    (path := tmp_path / "model").write_bytes(contents)
    _, wanted = command.run(path, picture, *(f"--{name}={n}" for name, n in numbers.items()))
    for source in picture, io.BytesIO(picture.read_bytes()), Image.fromarray(pixels), pixels:
        got = pteron.load(path).picture(source, **numbers)
        assert got.dtype == wanted.dtype
        assert_allclose(got.astype(float), wanted.astype(float), 0, level, strict=True)


def test_a_picture_that_cannot_be_used_is_refused():
    with fails(Status.BAD_INPUT, "cannot be read"):
        pteron.load(DEMO_MODEL).picture(DEMO_MODEL)
    with fails(Status.BAD_INPUT, "float32[5], which is not one picture"):
        load(programs.negation((5,))).picture(DEMO_PICTURE)
    with fails(Status.BAD_ARGUMENT, "1 or 3 numbers"):
        pteron.load(DEMO_MODEL).picture(DEMO_PICTURE, mean=(1, 2))
    with fails(Status.BAD_ARGUMENT, "from 0 to 1"):
        pteron.load(DEMO_MODEL).picture(DEMO_PICTURE, mean=127.5)
