"""A pytest plugin that keeps each small model that the tests load, as a fuzz target's input.

PYTHONPATH=fuzz pytest -p record --corpus build/corpus tests/python/test_xnnpack.py
"""

import hashlib
import importlib
import io
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest
from flatbuffers import flexbuffers

import pteron

SEPARATOR = b"\n--next file--\n"
MOST_BYTES = 16384
BACKENDS = (b"XnnpackBackend", b"VulkanBackend", b"MPSBackend", b"CoreMLBackend")

_INNER = "Data/com.apple.CoreML"
_FOLDERS = (
    ("model.mil", "coremldata.bin", "weights/weight.bin"),
    (f"{_INNER}/model.mlmodel", "Manifest.json", f"{_INNER}/weights/weight.bin"),
)


def keep(corpus: Path, target: str, *files: bytes) -> None:
    contents = SEPARATOR.join(files)
    if len(contents) <= MOST_BYTES:
        (corpus / target).mkdir(parents=True, exist_ok=True)
        name = hashlib.sha1(contents, usedforsecurity=False).hexdigest()
        (corpus / target / name).write_bytes(contents)


def keep_model(corpus: Path, path: Path, data: Iterable[Path] = ()) -> None:
    if path.is_dir():
        for names in _FOLDERS:
            if (path / names[0]).is_file():
                keep(corpus, "coreml", *(_contents(path / name) for name in names))
        return
    file, weights = _contents(path), [_contents(each) for each in data]
    if file[4:8] == b"TFL3":
        keep(corpus, "tflite", file)
    elif file.startswith(b"\x08"):
        keep(corpus, "coreml", file)
    elif file[8:12] == b"eh00" and not weights and any(name in file for name in BACKENDS):
        keep(corpus, "payload", file)
    else:
        keep(corpus, "pte", file, *weights)


def _contents(path: Path) -> bytes:
    """No more of a large file than shows that it is large."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(MOST_BYTES + 1)


def _wire_samples() -> Iterator[bytes]:
    from writers import coreml, flat

    leaf = flat.Table(flat.u32(7), "name", flat.vector(flat.f32, [1, 2]), flat.f64(0.5))
    yield flat.finish(flat.Table(leaf, [leaf, leaf], ["a", "b"], b"bytes"))
    yield bytes(flexbuffers.Dumps({"max_detections": 3, "list": [1, 2.5, True, [-300], "a"]}))
    yield coreml.message((1, 300), (2, coreml.message((1, b"\1\x80\1"), (3, "abcd"))), (2, b""))
    yield rb'{"size": 12, "a": [true, null, -1.5e3, {"b\/": "\u00e9\ud83d\ude00\n"}]}'
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name in ("other.txt", "labels.txt"):
            writer.writestr(zipfile.ZipInfo(name), "cat\ndog\n")
    yield archive.getvalue()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--corpus", type=Path, required=True, help="gets a folder for each target")


def pytest_sessionstart(session: pytest.Session) -> None:
    corpus, load = session.config.getoption("corpus"), pteron.load

    def recording_load(path: Any, data: Any = (), **options: Any) -> pteron.Model:
        if isinstance(path, str | os.PathLike) and isinstance(data, list | tuple):
            keep_model(corpus, Path(path), map(Path, data))
        return load(path, data, **options)

    pteron.load = recording_load
    for sample in _wire_samples():
        keep(corpus, "wire", sample)
    for sample in importlib.import_module("writers.inputs").samples():
        keep(corpus, "inputs", sample)
