"""What the command makes of a file's own quantization, normalisation, labels and sample rate."""

import wave

import numpy as np
import pytest
from PIL import Image

from command import pteron, refusal, run, top_labels
from writers import tflite

PIXELS = np.random.default_rng(0).integers(0, 256, (1, 6, 8, 3), np.uint8)


@pytest.fixture
def identity(tmp_path):
    def identity(dtype, shape, takes=(), gives=(), files=None, **fields):
        x, y = (tflite.Tensor(dtype, shape, name=name, **fields) for name in "xy")
        flip_nothing = tflite.Operator("REVERSE_V2", [x, tflite.constant([0])], [y])
        subgraph = tflite.Subgraph([flip_nothing], inputs=[x])
        contents = tflite.write(subgraph, metadata=tflite.metadata(takes, gives), files=files)
        (tmp_path / "m.tflite").write_bytes(contents)
        return tmp_path / "m.tflite"

    return identity


@pytest.fixture
def picture(tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def test_the_files_normalisation_applies_unless_one_is_given(identity, picture):
    model = identity("float32", PIXELS.shape, [tflite.normalized([10, 20, 30], [2, 2, 4])])
    text, got = run(model, picture)
    np.testing.assert_allclose(got, (PIXELS - [10, 20, 30]) / [2, 2, 4], atol=1e-5)
    assert "the file's own" in text
    np.testing.assert_allclose(run(model, picture, "--std", "1")[1], PIXELS / 255, atol=1e-6)


def test_a_normalised_picture_is_quantized_and_saturates(identity, picture):
    model = identity("int8", PIXELS.shape, [tflite.normalized([100], [8])], scale=1 / 16, zero=-5)
    want = ((PIXELS - 100.0) * 2 - 5).clip(-128, 127).astype(np.int8)
    np.testing.assert_array_equal(run(model, picture)[1], want, strict=True)


def test_a_quantized_input_with_no_normalisation_gets_the_pixels(identity, picture):
    model = identity("uint8", PIXELS.shape, scale=0.02, zero=99)
    np.testing.assert_array_equal(run(model, picture)[1], PIXELS)


def test_a_resizable_input_takes_the_pictures_own_size(identity, picture):
    model = identity("uint8", (1, 1, 1, 3), open_axes=[1, 2])
    np.testing.assert_array_equal(run(model, picture)[1], PIXELS)


def test_quantized_outputs_are_shown_as_real_values_under_the_files_labels(identity, tmp_path):
    labels = {"gives": [tflite.labelled("l.txt")], "files": {"l.txt": "a\nb\nc\n"}}
    model = identity("int8", (1, 3), scale=0.5, zero=-2, **labels)
    np.save(tmp_path / "x.npy", stored := np.array([[-4, 5, -2]], np.int8))
    text, got = run(model, tmp_path / "x.npy")
    np.testing.assert_array_equal(got, stored)
    assert "y int8[1, 3]: [-1, 3.5, 0] (real values" in text
    assert "1. b (class 1): 3.5\n" in text
    (tmp_path / "mine.txt").write_text("p\nq\nr")
    text = pteron("run", model, tmp_path / "x.npy", "--labels", tmp_path / "mine.txt")
    assert top_labels(text) == list("qrp")
    assert "[0, 0, 0]" in pteron("run", model)


def test_a_stated_sample_rate_means_samples_at_that_rate(identity, tmp_path):
    with wave.open(str(path := tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(np.array([16384, -32768], "<i2").tobytes())
    model = identity("int8", (1, 4), [tflite.sampled_at(8000)], scale=1 / 64, zero=3)
    assert run(model, path)[1].tolist() == [[35, -61, 3, 3]]
    model = identity("float32", (1, 4), [tflite.sampled_at(16000)])
    assert "8000 Hz, and the model wants 16000" in refusal("run", model, path)
