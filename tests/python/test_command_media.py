"""How the command fits pictures and sounds to a model's input."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from command import refusal, run
from writers import programs
from writers.inputs import (
    DEEP_GREY,
    PCM16,
    PICTURE,
    PICTURES,
    PIXELS,
    SAMPLES,
    SOUNDS,
    turned,
    wav,
    written,
)
from writers.pte import BOUNDED

IMAGENET = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


@pytest.fixture
def identity(tmp_path):
    return lambda *given, **more: programs.identity(*given, **more).save(tmp_path / "m.pte")


@pytest.fixture
def saved(tmp_path):
    def saved(picture, name="picture.png", **options):
        picture.save(tmp_path / name, **options)
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    ("dtype", "want", "said"),
    [
        (np.float32, IMAGENET.transpose(2, 0, 1)[None], "NCHW RGB, mean 0.485,0.456,0.406"),
        (np.float16, IMAGENET.transpose(2, 0, 1), "CHW RGB, mean 0.485,0.456,0.406"),
        (np.float32, PIXELS[None] / 127.5 - 1, "NHWC RGB, mean 0.5,0.5,0.5"),
        (np.uint8, PIXELS[None], "pixels as they are"),
        (np.int32, PIXELS, "pixels as they are"),
        (np.int8, PIXELS[None] - 128.0, "pixels minus 128"),
    ],
)
def test_a_pictures_values_follow_the_input(identity, saved, dtype, want, said):
    text, got = run(identity(dtype, want.shape), saved(PICTURE))
    np.testing.assert_allclose(got, want.astype(dtype), atol=1e-6)
    assert said in text


@pytest.mark.parametrize("shape", [(1, 1, 6, 8), (1, 6, 8, 1), (1, 6, 8), (6, 8)])
def test_a_grey_input_gets_luma_from_0_to_1(identity, saved, shape):
    _, got = run(identity(np.float32, shape), saved(PICTURE))
    np.testing.assert_allclose(got.reshape(6, 8) * 255, PICTURE.convert("L"), atol=2)


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        (["--mean", "0.1,0.2,0.3", "--std", "0.5"], (PIXELS / 255 - [0.1, 0.2, 0.3]) / 0.5),
        (["--std", "1/255"], PIXELS),
        (["--mean", "127.5/255"], PIXELS / 255 - 0.5),
    ],
)
def test_mean_and_std_are_for_pixels_from_0_to_1(identity, saved, flags, want):
    _, got = run(identity(np.float32, (6, 8, 3)), saved(PICTURE), *flags)
    np.testing.assert_allclose(got, want, atol=1e-6)


@pytest.mark.parametrize(
    ("size", "box"),
    [
        ((200, 90), (40, 0, 160, 90)),
        ((52, 101), (0, 31, 52, 70)),
        ((5, 3), (0.5, 0, 4.5, 3)),
        ((1, 1), (0, 0.125, 1, 0.875)),
    ],
)
def test_resizing_is_pillows_antialiased_bilinear_of_the_centre(identity, saved, size, box):
    picture = Image.fromarray(np.random.default_rng(1).integers(0, 256, size[::-1], np.uint8))
    text, got = run(identity(np.float32, (12, 16)), saved(picture))
    want = picture.convert("F").resize((16, 12), Image.Resampling.BILINEAR, box)
    np.testing.assert_allclose(got * 255, want, atol=1e-3)
    assert "resized to 16x12" in text


@pytest.fixture
def pixels(identity, tmp_path):
    """What a file gives an input of pixels, under a name that says nothing of its kind."""

    def pixels(contents, shape=PIXELS.shape, is_refused=False):
        (path := tmp_path / "mon été 写真").write_bytes(contents)
        words = identity(np.uint8, shape), path
        return refusal("run", *words) if is_refused else run(*words)[1]

    return pixels


@pytest.mark.parametrize("kind", PICTURES)
def test_pictures_as_people_save_them(pixels, kind):
    with Image.open(io.BytesIO(PICTURES[kind])) as opened:
        want = np.asarray(opened.convert("RGBA"), int)[..., :3]
    np.testing.assert_allclose(
        pixels(PICTURES[kind]), want, atol=0 if opened.format == "PNG" else 3
    )


def test_a_png_of_16_bits_gives_what_that_of_8_does(pixels):
    np.testing.assert_array_equal(pixels(DEEP_GREY, (6, 8)), PIXELS[..., 0])


@pytest.mark.parametrize("kind", ["jpeg", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright(pixels, orientation, kind):
    with Image.open(io.BytesIO(contents := turned(orientation, kind))) as opened:
        want = np.asarray(ImageOps.exif_transpose(opened), int)
    np.testing.assert_allclose(pixels(contents, want.shape), want, atol=3)


PNG, JPEG = PICTURES["RGB png"], PICTURES["RGB jpeg"]
UNREADABLE = {
    "checksum": PNG[:100] + bytes([PNG[100] ^ 1]) + PNG[101:],
    "arithmetically coded": JPEG.replace(b"\xff\xc0", b"\xff\xc9"),
    "12 bits": JPEG.replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"),
    **{kind: written(PICTURE.save, kind) for kind in ("WebP", "GIF", "TIFF", "BMP")},
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_a_picture_that_cannot_be_read_is_refused_with_its_cause(pixels, cause):
    assert cause in pixels(UNREADABLE[cause], is_refused=True)


@pytest.mark.parametrize(
    ("dtype", "shape", "flags", "text"),
    [
        (np.float32, (1, 48), [], "not one picture"),
        (np.float32, (2, 3, 6, 8), [], "not one picture"),
        (np.float32, (1, 6, 8, 4), [], "not one picture"),
        (np.uint8, (6, 8, 3), ["--mean", "0.5"], "not quantized"),
        (np.float32, (6, 8), ["--mean", "0,0,1"], "one number"),
    ],
)
def test_an_input_that_a_picture_does_not_suit(identity, saved, dtype, shape, flags, text):
    assert text in refusal("run", identity(dtype, shape), saved(PICTURE), *flags)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_picture_that_is_cut_short_is_refused(identity, saved, name):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    path = saved(Image.fromarray(noise), name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "cut short" in refusal("run", identity(np.uint8, (6, 8, 3)), path)


@pytest.mark.parametrize("find", [bytes.index, bytes.rindex])
def test_a_jpeg_with_too_many_codes_is_refused(identity, saved, find):
    path = saved(PICTURE, "a.jpg", progressive=True)
    contents = path.read_bytes()
    counts = find(contents, b"\xff\xc4") + 5
    path.write_bytes(contents[:counts] + b"\xfe" * 16 + contents[counts + 16 :])
    assert "4064 codes" in refusal("run", identity(np.uint8, (6, 8, 3)), path)


@pytest.fixture
def sound(tmp_path):
    def sound(contents=None):
        (tmp_path / "a.wav").write_bytes(contents or wav(PCM16))
        return tmp_path / "a.wav"

    return sound


@pytest.mark.parametrize("kind", SOUNDS)
def test_sounds_as_people_save_them(identity, sound, kind):
    text, got = run(identity(np.float32, (1, 8000, 1)), sound(SOUNDS[kind]))
    np.testing.assert_array_equal(got.ravel(), np.r_[SAMPLES, np.zeros(7900)])
    assert "100 samples at 16000 Hz" in text
    assert "padded with silence to 8000" in text


def test_a_sound_is_fitted_to_the_input(identity, sound):
    text, got = run(identity(np.int16, (1, 60)), sound())
    np.testing.assert_array_equal(got, [PCM16[:60]])
    assert "cut to 60" in text
    np.testing.assert_array_equal(run(identity(np.float32, (100,)), sound())[1], SAMPLES)
    resizable = identity(np.float32, (1, 500), dynamism=BOUNDED)
    np.testing.assert_array_equal(run(resizable, sound())[1], [SAMPLES])


@pytest.mark.parametrize("shape", [(1, 49, 10, 1), (1, 1960), (1, 80, 3000)])
def test_a_model_that_takes_features_is_not_given_samples(identity, sound, shape):
    assert "features" in refusal("run", identity(np.float32, shape), sound())


@pytest.mark.parametrize(
    ("contents", "text"),
    [
        (wav(PCM16)[:-10], "cut short"),
        (wav(PCM16)[:24], "no 'fmt ' chunk"),
        (wav(PCM16, channels=0), "no channel count"),
        (wav(PCM16, 8, encoding=7), "encoding 7"),
        (wav(PCM16[:0]), "no samples"),
    ],
    ids=range(5),
)
def test_a_bad_sound_is_refused(identity, sound, contents, text):
    assert text in refusal("run", identity(np.float32, (8000,)), sound(contents))
