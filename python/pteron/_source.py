"""Where a model's bytes are: at a path, or in memory."""

import ctypes
import os
from collections.abc import Mapping
from typing import Any

from ._error import Error, Status
from ._native import CReader, StrPath, encode

Bytes = bytes | bytearray | memoryview
Source = StrPath | Bytes | Mapping[str, Bytes]


class Located:
    """A source as the library takes it: `path`, or else `image`, which must outlive the model."""

    def __init__(self, source: Source) -> None:
        self.image = bytes(source) if isinstance(source, Bytes) else None
        self.path: bytes | None = None
        if isinstance(source, Mapping):
            source = self._write_folder(source)
        if isinstance(source, str | os.PathLike):
            self.path = encode(source)
            self._absolute = os.path.abspath(source)
        elif self.image is None:
            raise Error(f"got a value of type {type(source).__name__}, want a path or bytes")

    def _write_folder(self, files: Mapping[str, Bytes]) -> str:
        import tempfile

        self._folder = tempfile.TemporaryDirectory(prefix="pteron-")
        for name, contents in files.items():
            path = os.path.normpath(os.path.join(self._folder.name, name))
            if not path.startswith(self._folder.name + os.sep):
                raise Error(f"the file {name!r} would lie outside the model's folder")
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(contents)
        return self._folder.name

    def reader(self) -> Any:
        """A pointer to a pteron_reader of the image."""
        image = self.image or b""
        return ctypes.pointer(CReader(size=ctypes.sizeof(CReader), length=len(image), bytes=image))

    def contents(self) -> bytes | dict[str, bytes]:
        """The source in a form that needs no path."""
        if self.image is not None:
            return self.image
        try:
            return (
                _read_folder(self._absolute)
                if os.path.isdir(self._absolute)
                else _read(self._absolute)
            )
        except OSError as cause:
            raise Error(f"the model cannot be read again: {cause}", Status.IO_ERROR) from cause


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _read_folder(folder: str) -> dict[str, bytes]:
    """Like the library, it follows no link out of the folder."""
    inside = os.path.realpath(folder) + os.sep
    paths = (os.path.join(at, name) for at, _, names in os.walk(folder) for name in names)
    return {
        os.path.relpath(path, folder): _read(path)
        for path in paths
        if os.path.isfile(path) and os.path.realpath(path).startswith(inside)
    }
