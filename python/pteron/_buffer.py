"""Bytes in a device's memory."""

import ctypes
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from ._error import Error
from ._native import KIND_TENSOR, Handle, call, library
from ._tensor import Array, Memory, dtype_code, to_array

WriteMode = Literal["wait", "queued", "direct"]

_MODES: tuple[WriteMode, ...] = ("wait", "queued", "direct")


def _count(value: object, name: str) -> int:
    if not isinstance(value, int | np.integer) or int(value) not in range(2**63):
        raise Error(f"{name}: got {value!r}, want a number of bytes")
    return int(value)


class Buffer:
    """Bytes in a device's memory, to bind as an input or an output. Session.buffer makes one."""

    __module__ = "pteron"

    def __init__(self, device: ctypes.c_void_p, contents: int | Array) -> None:
        array = contents if isinstance(contents, np.ndarray) else None
        if array is None:
            size, data = _count(contents, "size"), None
        else:
            array = to_array(array, KIND_TENSOR, "the buffer's contents")
            size, data = array.nbytes, array.ctypes.data
        create, free = library.pteron_buffer_create, library.pteron_buffer_free
        self._handle = Handle(create, free, device, size, data)
        self._info = library.pteron_buffer_describe(self._handle).contents

    @property
    def size(self) -> int:
        """In bytes."""
        return int(self._info.size)

    @property
    def host(self) -> Array | None:
        """The bytes themselves, as uint8, or None where the host cannot reach them."""
        if not self._info.host:
            return None
        memory = Memory.from_address(self._info.host)
        memory.owner = self._handle
        return np.ndarray(self.size, np.uint8, memory)

    def write(self, data: Array, offset: int = 0, mode: WriteMode = "wait") -> None:
        """Replaces the bytes from `offset` on with the array's.

        "wait" and "queued" go through the device's queue, and "direct" through `host`. A queued
        write is done before any later run or read.
        """
        if mode not in _MODES:
            raise Error(f"mode: got {mode!r}, want one of {_MODES}")
        array = to_array(data, KIND_TENSOR, "the data")
        where = (_count(offset, "offset"), array.ctypes.data, array.nbytes)
        call(library.pteron_buffer_write, self._handle, *where, _MODES.index(mode))

    def read(self, dtype: DTypeLike = np.uint8, offset: int = 0, size: int | None = None) -> Array:
        """A flat copy of `size` bytes from `offset` on, or of all the rest."""
        element = np.dtype(dtype)
        if not dtype_code(element) or not element.isnative:
            raise Error(f"dtype: got {element}, want one that a model can take")
        start = _count(offset, "offset")
        length = max(self.size - start, 0) if size is None else _count(size, "size")
        data = np.empty(min(length, self.size), np.uint8)
        where = (start, ctypes.c_void_p(data.ctypes.data), length)
        call(library.pteron_buffer_read, self._handle, *where, dtype_code(element))
        return data.view(element)

    def __repr__(self) -> str:
        return f"<pteron.Buffer of {self.size} bytes>"
