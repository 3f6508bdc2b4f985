"""The files that the command reads for itself, as people save them."""

import io
import struct
import wave
import zipfile

import numpy as np
from PIL import ExifTags, Image

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
PICTURE = Image.fromarray(PIXELS)


def written(save, *arguments, **options):
    """The bytes that `save` writes to the stream that it takes first."""
    stream = io.BytesIO()
    save(stream, *arguments, **options)
    return stream.getvalue()


def zipped(members, method=zipfile.ZIP_STORED, comment=b""):
    def save(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            archive.comment = comment
            for name, contents in members.items():
                archive.writestr(zipfile.ZipInfo(name), contents, method)

    return written(save)


def turned(orientation, kind):
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif.update({ExifTags.Base.Make: "Acme", ExifTags.Base.Orientation: orientation})
    return written(PICTURE.save, kind, subsampling=0, exif=exif)


PICTURES = {
    **{
        f"{mode} png": written(PICTURE.convert(mode).save, "png")
        for mode in ("RGB", "RGBA", "P", "L", "LA", "1")
    },
    "small palette": written(PICTURE.quantize(4).save, "png", bits=2, transparency=1),
    **{
        f"{mode} jpeg": written(PICTURE.convert(mode).save, "jpeg", subsampling=0)
        for mode in ("RGB", "L", "CMYK")
    },
    "progressive": written(PICTURE.save, "jpeg", subsampling=0, progressive=True),
    "subsampled": written(PICTURE.save, "jpeg", restart_marker_blocks=1),
}
DEEP_GREY = written(Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save, "png")

SAMPLES = np.random.default_rng(0).integers(-128, 128, 100) / 128
PCM16 = (SAMPLES * 2**15).astype("<i2")


def chunk(name, contents, size=None):
    padding = b"\0" * (len(contents) % 2)
    return name + struct.pack("<I", size or len(contents)) + contents + padding


def wav(data, bits=16, encoding=1, channels=1, extra=b"", size=None):
    """`extra` follows the plain format fields."""
    frame = channels * bits // 8
    fields = struct.pack("<HHIIHH", encoding, channels, 16000, 16000 * frame, frame, bits) + extra
    chunks = chunk(b"LIST", b"odd") + chunk(b"fmt ", fields) + chunk(b"data", data.tobytes(), size)
    return chunk(b"RIFF", b"WAVE" + chunks)


def by_wave(stream, data, width, channels=1):
    with wave.open(stream, "wb") as sound:
        sound.setparams((channels, width, 16000, 0, "NONE", ""))
        sound.writeframes(data.tobytes())


SOUNDS = {
    "8 bits": written(by_wave, (SAMPLES * 128 + 128).astype("u1"), 1),
    "16 bits": written(by_wave, PCM16, 2),
    "16 bits, stereo": written(by_wave, PCM16.repeat(2), 2, channels=2),
    "extra chunks": wav(PCM16) + chunk(b"id3 ", b"tag"),
    "24 bits": written(
        by_wave, (SAMPLES * 2**23).astype("<i4").view("u1").reshape(-1, 4)[:, :3], 3
    ),
    "32 bits": written(by_wave, (SAMPLES * 2**31).astype("<i4"), 4),
    "float": wav(SAMPLES.astype("<f4"), 32, encoding=3),
    "double": wav(SAMPLES.astype("<f8"), 64, encoding=3),
    "stereo": wav(np.c_[SAMPLES + 0.25, SAMPLES - 0.25].astype("<f4"), 32, encoding=3, channels=2),
    "extensible": wav(PCM16, encoding=0xFFFE, extra=struct.pack("<HHIH14x", 22, 16, 4, 1)),
    "streamed": wav(PCM16, size=0xFFFFFFFF),
}


def samples():
    """One or more of every kind, for a fuzzer to start from."""
    array = np.arange(6).reshape(2, 3)
    yield from (
        *PICTURES.values(),
        DEEP_GREY,
        turned(6, "jpeg"),
        turned(3, "png"),
        *SOUNDS.values(),
    )
    for version, dtype, order in (1, "<f4", "C"), (2, ">c8", "F"), (3, "?", "F"):
        yield written(np.lib.format.write_array, array.astype(dtype, order), (version, 0))
    yield written(np.savez, array, array, array)
    yield written(np.savez_compressed, grey=array, samples=np.arange(300) % 17)
    yield "\ufeffcat\r\ndog \n\ngrüße".encode()
